from pathlib import Path

import pytest
import yaml

from evalgate.action.job import Inputs
from evalgate.record.run import Shard
from support.project import REPO


def read(**inputs):
    return Inputs.read({f"INPUT_{name.upper()}": text for name, text in inputs.items()})


@pytest.mark.parametrize("action", ["action.yml", "host/action.yml"])
def test_every_declared_input_is_read_and_has_its_declared_default(action):
    declared = yaml.safe_load((REPO / action).read_text())["inputs"]
    assert {name.replace("-", "_") for name in declared} == set(vars(Inputs())) - {"problems"}
    defaults = {name: spec.get("default", "") for name, spec in declared.items() if name != "github-token"}
    assert read(**defaults) == Inputs()


def test_hyphens_and_underscores_are_alike():
    assert read(**{"report-only": "TRUE"}) == read(report_only=" true\n") == Inputs(report_only=True)


def test_values():
    assert read(config="./a/e.yaml", tags="smoke, slow\nbilling,", shard="2/4", retention_days="0") == Inputs(
        config=Path("a/e.yaml"), tags=["smoke", "slow", "billing"], shard=Shard(index=2, total=4)
    )
    assert [read(merge=text).merge for text in ("True", "false", "shards/*")] == [True, False, "shards/*"]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"accept": "yes"}, 'input `accept`: expected true or false, got "yes"'),
        ({"shard": "0/2"}, "input `shard`: expected a shard as I/N"),
        ({"tags": ","}, "input `tags`: expected names"),
        ({"retention_days": "-1"}, "input `retention-days`: expected a whole number"),
        ({"shard": "1/2", "merge": "true"}, "expected the input `shard` or `merge`, got both"),
        ({"configs": "a.yaml"}, "unknown input `configs`; did you mean `config`?"),
    ],
)
def test_a_bad_input_is_a_problem(inputs, message):
    (problem,) = read(**inputs).problems
    assert problem.message.startswith(message)


def test_the_jobs_own_variables_are_left_alone():
    assert read(dir="data") == Inputs()
