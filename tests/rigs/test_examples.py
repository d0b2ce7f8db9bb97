"""The framework examples, each in an environment of its own. Needs uv, Node and the package registries."""

import shutil
import subprocess
from importlib.metadata import requires

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from support.project import REPO, Project

PYTHON = ["uv venv --quiet", "uv pip install --quiet --python .venv -r requirements.txt"]
INSTALL = {"langgraph": PYTHON, "pydantic_ai": PYTHON, "vercel_ai": ["npm install --silent --no-audit --no-fund"]}
REPORT_PYDANTIC = "import pydantic\nPath(__file__).with_name('pydantic.txt').write_text(pydantic.VERSION)\n"


@pytest.fixture
def example(tmp_path):
    def install(name):
        path = tmp_path / name
        shutil.copytree(REPO / "examples" / name, path, ignore=shutil.ignore_patterns(".venv", "node_modules"))
        for command in INSTALL[name]:
            subprocess.run(command.split(), cwd=path, check=True)
        return Project(path)

    return install


def misses_after(project, file, old, new):
    """Run green, make the edit that the example's README describes, and run red."""
    green = project.run()
    assert green.code == 0, green.text
    assert set(green.statuses.values()) == {"pass"}

    source = (project.path / file).read_text()
    assert old in source
    assert f"`{old}`" in (project.path / "README.md").read_text()
    project.write(file, source.replace(old, new))
    red = project.run()
    assert red.code == 1, red.text
    checks = ((name, check) for name, case in red.cases.items() for check in case["checks"])
    return {(name, check["check"]) for name, check in checks if check["status"] == "fail"}


def test_langgraph_on_a_pydantic_that_evalgate_could_not_use(example):
    project = example("langgraph")
    project.write("booking.py", (project.path / "booking.py").read_text() + REPORT_PYDANTIC)

    assert misses_after(project, "booking.py", "db.commit()", "") == {("books_the_day_that_was_discussed", "python")}
    ours = next(need for need in map(Requirement, requires("evalgate-action")) if need.name == "pydantic")
    theirs = Version((project.path / "pydantic.txt").read_text())
    assert theirs not in ours.specifier


def test_pydantic_ai(example):
    misses = misses_after(example("pydantic_ai"), "triage.py", "customer.lower()", "customer")

    assert misses == {("an_enterprise_outage_is_urgent", "json"), ("an_enterprise_outage_is_urgent", "tools_used")}


def test_vercel_ai(example):
    misses = misses_after(example("vercel_ai"), "agent.js", "stepCountIs(5)", "stepCountIs(1)")

    assert {("reports_the_forecast", "contains"), ("invents_no_forecast", "contains")} <= misses
