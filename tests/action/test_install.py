"""The real uv, offline, on wheels that the tests write."""

import os
import re
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import pytest

from evalgate.action.install import EXTRAS, install_project, needed_extras
from evalgate.common.errors import UsageError
from evalgate.suite.config import load_config
from support.github_runner import ENTRYPOINT
from support.project import REPO
from support.wheels import write_wheel

CASES = [{"name": "echo", "run": {"prompt": "hi"}, "expect": {"contains": "hi"}}]
PYPROJECT = '[project]\nname = "My_Shop"\nversion = "1"\ndependencies = ["greeting"]\n'
HTTP = {"http": "http://127.0.0.1:9"}


@pytest.fixture
def wheels(tmp_path):
    folder = tmp_path / "wheels"
    folder.mkdir()
    for name in ("greeting", "extra", "pip", "setuptools", "wheel"):
        write_wheel(folder, name, "1")
    return folder


@pytest.fixture
def environ(project, wheels, tmp_path, monkeypatch):
    """As in the container."""
    monkeypatch.chdir(project.path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "uv.toml").write_text(f"no-index = true\noffline = true\nfind-links = [{str(wheels)!r}]\n")
    project.suite(CASES)
    return {
        **project.env,
        "PATH": os.pathsep.join([str(Path(sys._base_executable).parent), os.defpath]),
        "EVALGATE_CONTAINER": "1",
        "GITHUB_WORKSPACE": str(project.path),
        "UV_CONFIG_FILE": str(tmp_path / "uv.toml"),
        "UV_CACHE_DIR": str(tmp_path / "cache"),
    }


@pytest.fixture
def install(project, environ):
    def install(command=None, folder=".", **variables):
        config = project.write(f"{folder}/evalgate.yaml", (project.path / "evalgate.yaml").read_bytes())
        return install_project(load_config(config), command, {**environ, **variables})

    return install


def installed(variables):
    """Each package that the agent would find, with its version."""
    listing = "import importlib.metadata as m; print(*(f'{d.name}=={d.version}' for d in m.distributions()))"
    return set(subprocess.check_output([variables["EVALGATE_PYTHON"], "-I", "-c", listing], text=True).split())


def lock(project, environ):
    subprocess.run([sys.executable, "-m", "uv", "lock", "--quiet"], cwd=project.path, env=environ, check=True)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, set()),
        ({"requirements.txt": "greeting"}, {"greeting==1"}),
        ({"requirements.txt": "\ufeffgreeting\r\n"}, {"greeting==1"}),
        ({"requirements.txt": "# nothing yet"}, set()),
        ({"pyproject.toml": PYPROJECT}, {"greeting==1"}),
        ({"pyproject.toml": PYPROJECT, "requirements.txt": "extra"}, {"greeting==1", "extra==1"}),
        ({"pyproject.toml": "[tool.ruff]", "requirements.txt": "extra"}, {"extra==1"}),
        (
            {"pyproject.toml": f"{PYPROJECT}[build-system]\nrequires = ['x']\n[tool.uv]\npackage = false"},
            {"greeting==1"},
        ),
    ],
)
def test_the_agent_gets_what_the_project_lists_and_nothing_of_ours(project, install, files, expected):
    for name, text in files.items():
        project.write(name, text)
    before = set(project.path.rglob("*"))

    assert installed(install()) == expected
    assert set(project.path.rglob("*")) == before


def test_a_package_is_installed_itself(project, install, wheels):
    write_wheel(wheels, "shop", "1")
    backend = f"""
        import shutil

        def build_editable(folder, *_):
            shutil.copy({str(wheels / "shop-1-py3-none-any.whl")!r}, folder)
            return "shop-1-py3-none-any.whl"
    """
    project.write("backend.py", backend)
    project.write("pyproject.toml", "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']")

    assert installed(install()) == {"shop==1"}


def test_a_lock_file_holds_its_versions(project, install, environ, wheels):
    project.write("pyproject.toml", PYPROJECT)
    lock(project, environ)
    write_wheel(wheels, "greeting", "2")

    assert installed(install()) == {"greeting==1"}
    assert not (project.path / ".venv").exists()


@pytest.mark.parametrize(("folder", "expected"), [("member", "greeting==1"), ("stranger", "greeting==2")])
def test_a_workspace_lock_holds_for_its_members_only(project, install, environ, wheels, folder, expected):
    project.write("pyproject.toml", "[tool.uv.workspace]\nmembers = ['member']")
    project.write("member/pyproject.toml", PYPROJECT)
    project.write("stranger/pyproject.toml", PYPROJECT.replace("My_Shop", "stranger"))
    lock(project, environ)
    write_wheel(wheels, "greeting", "2")

    assert installed(install(folder=folder)) == {expected}


def test_the_nearest_list_counts_and_none_above_the_workspace(project, install):
    project.write("requirements.txt", "extra")
    project.write("service/requirements.txt", "greeting")

    assert installed(install(folder="service/evals")) == {"greeting==1"}
    assert installed(install(folder="other", GITHUB_WORKSPACE=str(project.path / "other"))) == set()


def test_what_the_host_left_behind_is_ignored(project, install):
    project.write("requirements.txt", "greeting")
    project.write(".venv/pyvenv.cfg", "home = /opt/hostedtoolcache/bin")
    (project.path / ".venv/bin").mkdir()
    (project.path / ".venv/bin/python").symlink_to("/opt/hostedtoolcache/bin/python")
    leaked = dict.fromkeys(("pythonLocation", "PYTHONHOME", "UV_PYTHON", "CONDA_PREFIX"), "/opt/hostedtoolcache")
    inside = dict.fromkeys(("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "UV_CACHE_DIR"), str(project.path / ".venv"))
    before = set(project.path.rglob("*"))

    variables = install(**leaked, **inside, UV_SYSTEM_PYTHON="1")

    assert installed(variables) == {"greeting==1"}
    assert set(project.path.rglob("*")) == before


def test_the_install_input_runs_in_the_new_environment_in_place_of_the_files(project, install):
    project.write("service/requirements.txt", "greeting")
    project.write("service/evals.txt", "extra")

    packages = installed(install("uv pip install -r evals.txt", folder="service"))

    assert {"extra==1", "pip==1"} <= packages
    assert "greeting==1" not in packages


def test_each_job_has_the_same_path_and_each_step_a_new_environment(install):
    first, second = install("uv pip install extra"), install("true")
    assert "extra==1" not in installed(second)
    for step in (first, second):
        shutil.rmtree(Path(step["VIRTUAL_ENV"]).parent)

    assert install("true") == first


def test_on_the_host_the_environment_is_in_the_runners_folder(install, tmp_path):
    (tmp_path / "runner").mkdir()

    variables = install("true", EVALGATE_CONTAINER="", RUNNER_TEMP=str(tmp_path / "runner"))

    assert Path(variables["EVALGATE_PYTHON"]).is_relative_to(tmp_path / "runner")


@pytest.mark.parametrize(
    ("config", "case", "needed"),
    [
        ({"agent": HTTP}, {}, False),
        ({"agent": {**HTTP, "start": ["uvicorn", "app:app"]}}, {}, True),
        ({"agent": {"command": ["python", "agent.py"]}}, {}, True),
        ({"agent": HTTP, "fixture": "agent:answer"}, {}, True),
        ({"agent": HTTP, "judge": {"provider": {"python": "agent:answer"}}}, {}, True),
        ({"agent": HTTP}, {"fixture": "agent:answer"}, True),
        ({"agent": HTTP}, {"expect": {"python": "agent:answer"}}, True),
    ],
)
def test_nothing_is_installed_unless_some_python_runs(project, install, config, case, needed):
    project.suite([{**CASES[0], **case}], **config)

    assert bool(install()) == needed


@pytest.mark.parametrize(
    ("config", "expect", "extras"),
    [
        ({}, {"judge": "It is polite."}, []),
        ({"judge": {"provider": "vertex"}}, {"similar_to": "hi"}, ["vertex", "embeddings"]),
        ({"embeddings": {"model": "m", "base_url": "http://127.0.0.1:9"}}, {"similar_to": "hi"}, []),
    ],
)
def test_only_the_extras_that_the_suite_uses_are_needed(project, config, expect, extras):
    project.suite([{**CASES[0], "expect": expect}], **config)

    assert needed_extras(load_config(project.path / "evalgate.yaml")) == extras


def test_the_extras_are_the_packages_own():
    declared = tomllib.loads((REPO / "pyproject.toml").read_text())["project"]["optional-dependencies"]

    assert {extra: declared[extra] for extra in EXTRAS} == {extra: [needed] for extra, needed in EXTRAS.items()}


def test_a_failed_install_shows_why_and_names_the_host_action(project, install):
    project.write("requirements.txt", "absent")

    with pytest.raises(UsageError, match=r"(?s)requirements\.txt` exited with code 1.*absent.*evalgate-action/host"):
        install()


def test_every_line_of_the_install_input_must_succeed(install):
    with pytest.raises(UsageError, match="the `install` input exited with code 1"):
        install("false | cat\ntrue")


def test_broken_toml_is_named(project, install):
    project.write("pyproject.toml", "[project\n")

    with pytest.raises(UsageError, match=r"pyproject\.toml:1:1: expected TOML.*line 1"):
        install()


def test_an_installer_gets_no_token_or_command_file(project, install):
    install("env > seen", **dict.fromkeys(("INPUT_GITHUB_TOKEN", "ACTIONS_RUNTIME_TOKEN", "GITHUB_ENV"), "kept-back"))

    assert "kept-back" not in (project.path / "seen").read_text()


def start_action(environ, command):
    variables = {"GITHUB_ACTIONS": "true", "GITHUB_EVENT_NAME": "push", "TMPDIR": tempfile.gettempdir()}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(ENTRYPOINT, env={**environ, **variables, "INPUT_INSTALL": command}, **output)


def test_what_an_installer_prints_is_no_command_and_no_secret(environ):
    command = r"printf '::add-mask::a\n ::warning::b\rx\r::warning::c ##[warning]d %s\n' $SHOP_TOKEN; false"

    action = start_action({**environ, "SHOP_TOKEN": "fake-0123456789"}, command)
    log, _ = action.communicate()

    assert action.returncode == 2
    assert "d ***" in log
    assert "fake-0123456789" not in log
    # Only a line that is no command already is searched for the older `##[name]` form.
    not_ours = [line for line in log.splitlines() if not line.startswith("::error")]
    assert not [line for line in not_ours if re.match(r"\s*::(add-mask::a|warning::[bc])", line) or "##[" in line]


@pytest.mark.parametrize("cancel", [signal.SIGINT, signal.SIGTERM])
def test_a_cancelled_install_ends_its_installer(project, environ, cancel):
    os.mkfifo(project.path / "alive")
    with os.fdopen(os.open(project.path / "alive", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe:
        action = start_action(environ, "(echo started; sleep 600) > alive")
        select.select([pipe], [], [], 60)
        assert pipe.read() == b"started\n"

        action.send_signal(cancel)
        log, _ = action.communicate(timeout=60)

        select.select([pipe], [], [], 10)
        assert pipe.read() == b"", "the installer still holds the pipe"
    assert action.returncode == 130, log
