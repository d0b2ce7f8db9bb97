"""The two action.yml files, the code behind them and the pinned requirements agree."""

import re
import tomllib
from dataclasses import fields

import yaml
from packaging.requirements import Requirement

from evalgate.action.inputs import Inputs
from support.project import REPO

DOCKER, HOST = (yaml.safe_load((REPO / name).read_text()) for name in ("action.yml", "host/action.yml"))


def defaults(action):
    return {name: declared.get("default", "") for name, declared in action["inputs"].items()}


def test_both_actions_have_the_same_optional_inputs():
    assert defaults(DOCKER) == defaults(HOST)
    assert not any(declared.get("required") for action in (DOCKER, HOST) for declared in action["inputs"].values())


def test_the_inputs_and_their_defaults_are_those_that_the_code_reads():
    given = {f"INPUT_{name.upper()}": value for name, value in defaults(DOCKER).items()}

    assert set(DOCKER["inputs"]) == {field.name.replace("_", "-") for field in fields(Inputs)} - {"problems"}
    assert Inputs.read(given) == Inputs(github_token="${{ github.token }}")


def test_the_host_action_hands_every_input_on():
    [gate] = (step for step in HOST["runs"]["steps"] if step["id"] == "gate")

    for name in HOST["inputs"]:
        assert gate["env"][f"INPUT_{name.upper().replace('-', '_')}"] == f"${{{{ inputs.{name} }}}}"


def test_both_actions_have_the_same_outputs():
    assert (
        list(DOCKER["outputs"]) == list(HOST["outputs"]) == ["verdict", "run-dir", "junit", "metrics", "artifact-url"]
    )
    for name, output in HOST["outputs"].items():
        assert output["description"] == DOCKER["outputs"][name]["description"]
        assert f"steps.gate.outputs.{name} " in output["value"]


def test_every_dependency_is_pinned_to_a_version_that_the_package_accepts():
    pins = dict(re.findall(r"^([\w-]+)==(\S+)", (REPO / "requirements.txt").read_text(), re.MULTILINE))
    needed = map(Requirement, tomllib.loads((REPO / "pyproject.toml").read_text())["project"]["dependencies"])

    unmet = [str(need) for need in needed if need.name not in pins or pins[need.name] not in need.specifier]

    assert not unmet, "run `make requirements`"
