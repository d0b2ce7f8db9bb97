import json

import jsonschema
import pytest
import yaml

from evalgate.checks import CHECKS
from evalgate.suite.schema import json_schema
from support.project import REPO


@pytest.fixture(scope="module")
def validator():
    jsonschema.Draft202012Validator.check_schema(schema := json_schema())
    return jsonschema.Draft202012Validator(schema)


def test_the_command_prints_a_schema_that_describes_every_check(project):
    described = json.loads(project.evalgate("schema").stdout)["$defs"]["Expect"]["properties"]
    assert all(described[key]["description"] for key in CHECKS)


@pytest.mark.parametrize(
    "file", sorted(REPO.glob("examples/*/eval*.yaml")) + sorted(REPO.glob("examples/*/evals/*.yaml")), ids=str
)
def test_the_examples_fit_it(validator, file):
    validator.validate(yaml.safe_load(file.read_text()))


@pytest.mark.parametrize(
    ("expect", "valid"),
    [
        ({"contains": 7, "judge": ["a", "b"], "tools_used": ["a", {"name": "b", "times": 1}], "json": {"a": 1}}, True),
        ([{"no_extra_calls": True, "gate": True}, {"no_extra_calls": ["a"]}], True),
        ({"any_of": [{"raises": "E"}, {"tools_not_used": {"name": "a", "args": {"n": {"$gt": 1}}}}]}, True),
        ({"python": ["a:b", {"function": "a:b", "with": {"n": 1}}], "not_matches": "a", "scope": "all"}, True),
        ({"any_of": [{"contain": "a"}]}, False),
        ({"python": {"function": "a:b", "wth": {}}}, False),
        ({"contain": "a"}, False),
        ({"tools_used": {"nme": "a"}}, False),
    ],
)
def test_it_agrees_with_the_loader(validator, expect, valid):
    assert validator.is_valid([{"name": "a", "run": {"prompt": "x"}, "expect": expect}]) == valid


def test_only_a_played_user_s_run_needs_no_prompt(validator):
    case = {"name": "a", "run": {"folder": "shop"}}
    assert validator.is_valid([{**case, "user": {"goal": "g", "max_turns": 3}, "except": "a"}])
    assert not validator.is_valid([case])
    assert not validator.is_valid([{"name": "a", "turns": [{"run": {"folder": "shop"}}]}])
