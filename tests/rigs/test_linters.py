"""actionlint, zizmor and check-jsonschema on both actions and on every workflow that we run, write or show."""

import re
import shutil
import subprocess

import pytest

from evalgate.cli.init import PLACEHOLDER
from evalgate.scaffold.init import first_files, survey
from support.project import REPO, Project
from support.recipes import workflows_in

ACTIONS = ["action.yml", "host/action.yml"]
PROJECT_FILES = ["requirements.txt", "Pipfile", "Pipfile.lock"], ["package.json"], ["go.mod"]


def documented_workflows():
    for page in [REPO / "README.md", *REPO.glob("docs/**/*.md")]:
        for number, workflow in enumerate(workflows_in(page.read_text())):
            yield f"{page.stem}-{number}.yml", workflow


def workflows_from_init(tmp_path):
    monorepo = Project(tmp_path)
    monorepo.commit()
    for number, names in enumerate(PROJECT_FILES):
        [folder] = {monorepo.write(f"app{number}/{name}", "").parent for name in names}
        yield from first_files(survey(folder), PLACEHOLDER).items()
    yield from first_files(survey(tmp_path), PLACEHOLDER).items()


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The actions, with all those workflows beside them."""
    repository = Project(tmp_path_factory.mktemp("repository"))
    repository.commit()
    shutil.copytree(REPO / ".github", repository.path / ".github")
    for name in [*ACTIONS, "Dockerfile"]:
        repository.write(name, (REPO / name).read_bytes())
    written = [(path.name, text) for path, text in workflows_from_init(tmp_path_factory.mktemp("init"))]
    written = [(name, text) for name, text in written if name.endswith(".yml")]
    documented = list(documented_workflows())
    assert (len(written), len(documented) >= 4) == (8, True)
    for name, text in written + documented:
        repository.write(f".github/workflows/{name}", text)
    return repository.path


def lint(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_actionlint(repository, tmp_path):
    """It knows the inputs of local actions only, so the workflows are pointed at ours."""
    shutil.copytree(repository, tmp_path, dirs_exist_ok=True)
    for workflow in tmp_path.glob(".github/workflows/*"):
        workflow.write_text(re.sub(r"your-org/evalgate-action/?(host)?@v1", r"./\1", workflow.read_text()))

    lint(tmp_path, "actionlint")


def test_zizmor(repository):
    lint(repository, "zizmor", "--offline", "--strict-collection", "--format", "plain", ".")


def test_the_schemas(repository):
    workflows = repository.glob(".github/workflows/*")

    lint(repository, "check-jsonschema", "--builtin-schema", "vendor.github-actions", *ACTIONS)
    lint(repository, "check-jsonschema", "--builtin-schema", "vendor.github-workflows", *workflows)


def test_shellcheck():
    lint(REPO, "shellcheck", ".ci/run", "tests/rigs/setup.sh")
