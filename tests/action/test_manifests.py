"""The two action.yml files, the code behind them and the pinned requirements agree."""

import os
import re
import subprocess
import tomllib
from dataclasses import fields

import pytest
import yaml
from packaging.requirements import Requirement

from evalgate.action.job import Inputs
from support.github_server import read_outputs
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


def test_the_host_action_pins_the_actions_that_it_uses_to_commits():
    used = [step["uses"] for step in HOST["runs"]["steps"] if "uses" in step]

    assert [bool(re.search("@[0-9a-f]{40}$", action)) for action in used] == [True] * 3


def run_step(steps, name, folder, **variables):
    """Run a step's script as the runner does, and return its outputs."""
    [script] = (step["run"] for step in steps if step.get("id") == name)
    output = folder / "output"
    environ = {"PATH": f"{folder}/bin:{os.environ['PATH']}", "GITHUB_OUTPUT": output, **variables}
    subprocess.run(["bash", "-e", "-o", "pipefail", "-c", script], env=environ, cwd=folder, check=True)
    return read_outputs(output)


def program(folder, name, script):
    path = folder / "bin" / name
    path.parent.mkdir()
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("of_the_job", ["", "/job/lib:"])
def test_a_python_outside_the_hosted_tool_cache_is_shown_its_library(tmp_path, of_the_job):
    python = program(tmp_path, "python", f'test "$LD_LIBRARY_PATH" = "{of_the_job}{tmp_path}/lib"')
    steps, job = HOST["runs"]["steps"], {"RUNNER_OS": "Linux", "LD_LIBRARY_PATH": of_the_job.rstrip(":")}

    installed = run_step(steps, "install", tmp_path, BASE_PYTHON=python, VENV_PYTHON=python, **job)
    run_step(steps, "gate", tmp_path, GATE_PYTHON=python, GATE_LIBRARY_PATH=installed["library-path"], **job)

    assert installed["library-path"] == f"{of_the_job}{tmp_path}/lib"


def test_a_release_names_the_digest_of_what_was_pushed(tmp_path):
    pushed = "ghcr.io/acme/evalgate@sha256:1"
    metadata = '{"containerimage.config.digest": "sha256:0", "containerimage.digest": "sha256:1"}'
    program(
        tmp_path, "docker", f"while [ $# -gt 0 ]; do [ $1 != --metadata-file ] || echo '{metadata}' > $2; shift; done"
    )
    steps = yaml.safe_load((REPO / ".github/workflows/release.yml").read_text())["jobs"]["release"]["steps"]
    github = {"GITHUB_REPOSITORY": "Acme/evalgate", "GITHUB_REF_NAME": "v1.2.3", "RUNNER_TEMP": tmp_path}

    outputs = run_step(steps, "publish", tmp_path, **github)

    assert outputs == {"image": pushed}
