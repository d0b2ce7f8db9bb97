"""The Docker action: buildah builds the image and runs its entry point, with the runner's mounts and variables."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from support.azurite import azurite
from support.github_server import GitHubServer, read_outputs
from support.model_server import ModelServer
from support.project import REPO

ROOTFS = Path(os.environ.get("EVALGATE_RIGS", Path.home() / ".cache/evalgate-rigs"), "rootfs")
RUNNER_UID = 1001

# This machine's certificates, in case its package registry is a mirror with an authority of its own.
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
TRUST = ["--volume", f"{os.environ.get('SSL_CERT_FILE', CERTIFICATES)}:{CERTIFICATES}:ro"]

# What setup-python and setup-uv export. None of it exists in the container.
FROM_EARLIER_STEPS = {
    "pythonLocation": "/opt/hostedtoolcache/Python/3.13.0/x64",
    "UV_PYTHON": "3.99",
    "UV_CACHE_DIR": "/github/runner_temp/setup-uv-cache",
    "VIRTUAL_ENV": "/github/workspace/.venv",
}

# evalgate needs a newer click than this project, and pydantic too.
CLICK = "click==8.0.4"
PYPROJECT = f'[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["{CLICK}"]\n'
AGENT = """
    import click, importlib.util

    def answer(prompt):
        return f"click {click.__version__}, {'with' if importlib.util.find_spec('pydantic') else 'without'} pydantic"
"""


def cases(expected="click 8.0.4, without pydantic"):
    return [{"name": "versions", "run": {"prompt": "Which packages?"}, "expect": {"equals": expected}}]


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    store = tmp_path_factory.mktemp("buildah")
    command = ["buildah", "--root", store / "root", "--runroot", store / "run"]

    def buildah(*args, check=True):
        environ = {**os.environ, "BUILDAH_ISOLATION": "chroot"}
        done = subprocess.run([*command, *args], env=environ, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done

    yield buildah
    buildah("rm", "--all")
    buildah("rmi", "--all", "--force")


@pytest.fixture(scope="module")
def container(buildah):
    """The arguments that make `buildah run` start the image's entry point."""
    base = buildah("from", "scratch").stdout.strip()
    buildah("add", "--quiet", base, ROOTFS, "/")
    buildah("config", "--env", "PATH=/usr/local/bin:/usr/bin:/bin", "--env", f"SSL_CERT_FILE={CERTIFICATES}", base)
    buildah("commit", "--quiet", "--rm", base, "localhost/base")
    buildah("build", "--pull-never", *TRUST, "--build-arg", "BASE=localhost/base", "--tag", "localhost/evalgate", REPO)
    image = json.loads(buildah("inspect", "--type", "image", "localhost/evalgate").stdout)
    name = buildah("from", "--pull-never", "localhost/evalgate").stdout.strip()
    return [name, "--", *image["OCIv1"]["config"]["Entrypoint"]]


@pytest.fixture(scope="module")
def blob_url():
    with azurite() as sign:
        yield sign


@pytest.fixture
def github(blob_url):
    with GitHubServer(blob_url) as server:
        yield server


@dataclass
class Step:
    code: int
    log: str
    outputs: dict


@pytest.fixture
def action(buildah, container, github, project, tmp_path):
    def action(env=None, **inputs):
        """One step of a job that a push started."""
        temp = tmp_path / "runner"
        variables = github.environ(github.repo.push(), temp / "files")
        (temp / "home").mkdir()
        for path in (project.path, *project.path.rglob("*")):
            os.lchown(path, RUNNER_UID, RUNNER_UID)
        mounts = {
            "workspace": project.path,
            "home": temp / "home",
            "file_commands": temp / "files",
            "runner_temp": temp,
        }
        declared = yaml.safe_load((REPO / "action.yml").read_text())["inputs"]
        inputs = (
            {name: declared[name].get("default", "") for name in declared} | {"github-token": github.token} | inputs
        )
        variables = {
            **{name: value.replace(str(temp / "files"), "/github/file_commands") for name, value in variables.items()},
            **{f"INPUT_{name.upper()}": value for name, value in inputs.items()},
            "GITHUB_WORKSPACE": "/github/workspace",
            "HOME": "/github/home",
            "RUNNER_TEMP": "/github/runner_temp",
            **FROM_EARLIER_STEPS,
            **(env or {}),
        }
        options = [f"--volume={path}:/github/{name}" for name, path in mounts.items()]
        options += [f"--env={name}={value}" for name, value in variables.items()]
        done = buildah("run", "--workingdir", "/github/workspace", *TRUST, *options, *container, check=False)
        return Step(done.returncode, done.stdout + done.stderr, read_outputs(temp / "files/output"))

    return action


def assert_uploaded_whole(github, folder):
    [artifact] = github.repo.artifacts
    on_disk = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert {"run.json", "trials.jsonl", "junit.xml", "report.html"} <= set(on_disk)
    assert artifact.files == on_disk


@pytest.mark.parametrize("source", ["uv.lock", "pyproject.toml", "requirements.txt", "install"])
def test_a_project_with_a_dependency_of_its_own_is_green(action, github, project, tmp_path, source):
    project.suite(cases(), AGENT)
    if source == "uv.lock":
        project.write("pyproject.toml", PYPROJECT)
        subprocess.run(["uv", "sync", "--quiet"], cwd=project.path, check=True)  # and a .venv that is dead in there
    elif source == "pyproject.toml":
        project.write("pyproject.toml", f'{PYPROJECT}[build-system]\nrequires = ["setuptools"]\n')
        project.write("src/shop/__init__.py", AGENT)
        project.suite(cases(), agent="shop:answer")
    elif source == "requirements.txt":
        project.write("requirements.txt", CLICK)

    step = action(install=f"pip install {CLICK}" if source == "install" else "")

    assert (step.code, step.outputs["verdict"]) == (0, "pass"), step.log
    assert_uploaded_whole(github, project.path / step.outputs["run-dir"])
    assert {path.lstat().st_uid for path in project.path.rglob("*")} == {RUNNER_UID}
    assert {path.name for path in (tmp_path / "runner").rglob("*")} == {
        "home",
        "files",
        "event.json",
        "output",
        "summary",
    }


def test_a_miss_is_red_and_is_uploaded_too(action, github, project):
    project.suite(cases("click 9"), AGENT).write("requirements.txt", CLICK)

    step = action()

    assert (step.code, step.outputs["verdict"]) == (1, "fail"), step.log
    assert "::error file=evals/cases.yaml," in step.log
    assert step.outputs["artifact-url"].endswith(f"/artifacts/{github.repo.artifacts[0].id}")
    assert_uploaded_whole(github, project.path / step.outputs["run-dir"])


def test_a_node_agent_is_sent_to_the_host_action(action, project):
    project.suite(cases(), agent={"command": ["node", "agent.mjs"]})

    step = action()

    assert (step.code, step.outputs["verdict"]) == (2, "error"), step.log
    assert "your-org/evalgate-action/host@v1" in step.log
    assert {path.lstat().st_uid for path in project.path.rglob("*")} == {RUNNER_UID}


def test_an_extra_is_installed_for_the_suite_that_needs_it(action, project):
    """Only the `bedrock` extra can sign a request."""
    aws = {"AWS_ACCESS_KEY_ID": "fake-id", "AWS_SECRET_ACCESS_KEY": "fake-0123456789", "AWS_REGION": "eu-north-1"}
    with ModelServer() as server:
        judged = [{"name": "polite", "run": {"prompt": "Hello"}, "expect": {"judge": "It is polite."}}]
        project.suite(judged, judge={"provider": "bedrock", "base_url": server.url})

        step = action(env={**aws, "AWS_EC2_METADATA_DISABLED": "true"})

    assert (step.code, step.outputs["verdict"]) == (0, "pass"), step.log
    assert server.requests[0].headers["authorization"].startswith("AWS4-HMAC-SHA256 Credential=fake-id/")
