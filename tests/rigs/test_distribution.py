"""Installed outside the checkout, from a built wheel and from a git URL, evalgate runs."""

import subprocess
import sys

import pytest

from support.project import REPO, Project, clean_environment
from support.sources import copy_sources


def wheel(sources):
    """By way of the source distribution, as `uv build` goes."""
    subprocess.run(["uv", "build", "--quiet"], cwd=sources, check=True)
    [built] = sources.glob("dist/*.whl")
    return built


def git_url(sources):
    Project(sources).commit()
    return f"git+{sources.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_a_first_run_is_green(package, project, tmp_path):
    source, venv = package(copy_sources(tmp_path / "sources")), tmp_path / "venv"
    subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, venv], check=True)
    subprocess.run(["uv", "pip", "install", "--python", venv, "-c", REPO / "requirements.txt", source], check=True)
    environ = clean_environment(VIRTUAL_ENV=str(venv))

    for command in (["init"], ["run", "--out", "run"]):
        subprocess.run([venv / "bin/evalgate", *command], cwd=project.path, env=environ, check=True)

    assert "finds_an_order" in (project.path / "run/report.html").read_text()
