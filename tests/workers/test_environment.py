import ast
import sys
from pathlib import Path

import pytest

from evalgate.common.errors import UsageError
from evalgate.workers import Workers, child, child_environment
from evalgate.workers.process import default_interpreter
from support.workers import call, on_a_loop


def test_children_do_not_inherit_what_belongs_to_the_runner():
    private = ["INPUT_GITHUB-TOKEN", "ACTIONS_RUNTIME_TOKEN", "GITHUB_TOKEN", "GITHUB_OUTPUT", "GITHUB_ENV"]
    private += ["GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY"]
    kept = {"GITHUB_SHA": "abc", "OPENAI_API_KEY": "key"}
    environ = {**dict.fromkeys(private, "x"), **kept, "EVALGATE_PURPOSE": "live"}
    assert child_environment(environ) == {**kept, "EVALGATE_PURPOSE": "eval"}


@pytest.mark.parametrize(
    ("environ", "present", "expected"),
    [
        ({"EVALGATE_PYTHON": "chosen", "VIRTUAL_ENV": "active"}, ["active"], "chosen"),
        ({"VIRTUAL_ENV": "active"}, ["active", "app/.venv"], "active/bin/python"),
        ({"VIRTUAL_ENV": "deleted"}, ["app/.venv", ".venv"], "app/.venv/bin/python"),
        ({"CONDA_PREFIX": "conda", "CONDA_DEFAULT_ENV": "ml"}, ["conda", ".venv"], "conda/bin/python"),
        ({"CONDA_PREFIX": "conda", "CONDA_DEFAULT_ENV": "base"}, ["conda", ".venv"], ".venv/bin/python"),
        ({"EVALGATE_PYTHON": "", "VIRTUAL_ENV": ""}, [], "python3"),
    ],
)
def test_the_default_interpreter_is_the_projects_own(project, monkeypatch, environ, present, expected):
    monkeypatch.chdir(project.path)
    for folder in present:
        project.write(f"{folder}/bin/python", "")
    assert default_interpreter(Path("app"), environ).removeprefix(f"{Path.cwd()}/") == expected


def test_an_environment_made_on_another_machine_is_passed_over(project, monkeypatch):
    monkeypatch.chdir(project.path)
    (project.path / ".venv/bin").mkdir(parents=True)
    (project.path / ".venv/bin/python").symlink_to(project.path / "not/in/this/container")
    assert default_interpreter(project.path, {}) == "python3"


@pytest.mark.parametrize(
    ("interpreter", "message"),
    [
        ("python2.1", "not on PATH"),
        ("env/python", "no such file"),
        ("./plain", "not executable"),
        ("./shim", "expected Python 3.9 or later, but it exited with code 127; it printed:\nnot installed"),
        ("./foreign", "would not run it"),
    ],
)
@pytest.mark.parametrize("container", ["", "1"])
@on_a_loop
async def test_an_interpreter_that_cannot_start_is_bad_usage(project, interpreter, message, container):
    project.write("plain", "")
    project.write("shim", "#!/bin/sh\necho not installed; exit 127").chmod(0o755)
    project.write("foreign", b"\0\0").chmod(0o755)
    async with Workers(project.path, interpreter, {**project.env, "EVALGATE_CONTAINER": container}) as workers:
        with pytest.raises(UsageError, match=message) as raised:
            await workers.preload(["agent:answer"])
    assert ("your-org/evalgate-action/host@v1" in str(raised.value)) == bool(container)


@on_a_loop
async def test_an_interpreter_may_be_a_script_that_prints(project):
    project.write("agent.py", "def answer(text): return text")
    project.write("bin/python", f'#!/bin/sh\nprintf activating; exec "{sys.executable}" "$@"').chmod(0o755)
    async with Workers(project.path, "bin/python", project.env) as workers:
        assert await call(workers, "answer", "hi") == "hi"


@on_a_loop
async def test_nothing_starts_until_it_is_needed(project):
    async with Workers(project.path, "absent", project.env) as workers, workers.session() as session:
        await workers.preload([])
        assert session.id != workers.session().id


@pytest.mark.parametrize("file", sorted(Path(child.__file__).parent.glob("*.py")), ids=lambda file: file.name)
def test_the_worker_needs_only_python_3_9(file):
    nodes = list(ast.walk(ast.parse(file.read_text(), feature_version=(3, 9))))
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    assert {module.partition(".")[0] for module in modules} <= sys.stdlib_module_names
