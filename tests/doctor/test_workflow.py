import pytest

from evalgate.doctor.workflow import examine_workflows
from evalgate.scaffold.init import first_files, survey
from evalgate.suite.config import load_config
from support.project import REPO
from support.recipes import workflows_in

WORKFLOW = ".github/workflows/evalgate.yml"
RECIPES = [text for page in ("guide/gate.md", "github.md") for text in workflows_in((REPO / "docs" / page).read_text())]


@pytest.fixture
def examine(project, monkeypatch):
    """Examines the workflow that `init` writes, after replacing some of its text."""
    monkeypatch.chdir(project.path)
    written = first_files(survey(project.path), "acme/gate@v1")[project.path / WORKFLOW]
    project.write("evalgate.yaml", "evals: {agent: 'agent:answer'}")

    def examine(old="", new="", text=written, needs=("ANTHROPIC_API_KEY",)):
        assert old in text
        project.write(WORKFLOW, text.replace(old, new))
        return examine_workflows(load_config(None), needs)

    return examine


def test_the_workflow_that_init_writes_is_sound(examine):
    assert [finding.level for finding in examine()] == ["ok"]


def test_so_is_the_weekly_run_beside_it(project, examine):
    weekly = WORKFLOW.replace(".yml", "-weekly.yml")
    project.write(weekly, first_files(survey(project.path), "acme/gate@v1")[project.path / weekly])
    assert [(finding.level, weekly in finding.message) for finding in examine()] == [("ok", True)]


@pytest.mark.parametrize("recipe", RECIPES, ids=range(len(RECIPES)))
def test_so_is_each_recipe(examine, recipe):
    assert [finding.level for finding in examine("your-org", "acme", recipe)] == ["ok"]


@pytest.mark.parametrize(
    ("old", "new", "level", "words"),
    [
        ("acme/gate", "your-org/evalgate-action", "problem", "is a placeholder"),
        ("[main]", "[master]", "problem", "No push to `main`"),
        ("[main]", "['**', '!main']", "problem", "No push to `main`"),
        ("branches: [main]", "tags: ['v*']", "problem", "No push to `main`"),
        ("branches: [main]", "branches-ignore: [m*]", "problem", "No push to `main`"),
        ("anthropic-api", "upload: false\n          anthropic-api", "problem", "No push to `main`"),
        ("  pull_request:\n", "  pull_request:\n    branches: [dev]\n", "problem", "on a pull request into `main`"),
        ("  merge_group:", "  merge_group:\n  pull_request_target:", "problem", "refuses `pull_request_target`"),
        ("synchronize, ", "", "problem", "Add synchronize"),
        ("actions: read", "actions: none", "problem", "`actions: read`"),
        ("contents: read", "checks: read", "problem", "`contents: read`"),
        ("actions/checkout", "actions/cache", "problem", "nothing checks the repository out"),
        ("anthropic-api", "report_only: true\n          anthropic-api", "problem", "did you mean `report-only`"),
        ("anthropic-api", "upload: maybe\n          anthropic-api", "problem", "expected true, warn or false"),
        ("anthropic-api", "shard: 1/2\n          anthropic-api", "problem", "no job merges them"),
        ("jobs:", "jobs: [", "problem", "expected YAML"),
        (" edited,", "", "warning", "Add `edited`"),
        (", labeled, unlabeled", "", "warning", "accept label starts no run"),
        (" ${{ github.event.label.name }}", "", "warning", "a label cancels"),
        ("  pull_request:\n", "  pull_request:\n    paths: [src/**]\n", "warning", "path filter"),
        ("  merge_group:\n", "", "warning", "merge queue"),
        ("  merge_group:", "  merge_group:\n  schedule: [{cron: 0 3 * * *}]", "warning", "60 idle days"),
        ("pull-requests: write", "pull-requests: read", "warning", "cannot comment"),
        ("permissions:", "outputs:", "warning", "default permissions"),
        ("    runs-on", "    if: github.actor != 'bot'\n    runs-on", "warning", "can be skipped"),
        ("    runs-on", "    needs: build\n    runs-on", "warning", "can be skipped"),
        ("anthropic-api", "config: other.yaml\n          anthropic-api", "warning", "No workflow runs evalgate.yaml"),
    ],
)
def test_each_mistake_is_one_finding(examine, old, new, level, words):
    [finding] = examine(old, new)
    assert (finding.level, words in f"{finding.message} {finding.advice}") == (level, True), finding


def test_a_key_that_the_step_is_not_given_is_named(examine):
    [finding] = examine(needs=["OPENAI_API_KEY"])
    assert "`OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}`" in finding.advice
    [finding] = examine("    runs-on", "    env: {OPENAI_API_KEY: x}\n    runs-on", needs=["OPENAI_API_KEY"])
    assert finding.level == "ok"


@pytest.mark.parametrize(
    "text", ["evalgate", "- evalgate", "jobs: {evalgate: }", "jobs: {evalgate: {steps: [run, [a], {with: 1}]}}"]
)
def test_yaml_that_is_no_workflow_runs_nothing(examine, text):
    assert ["No workflow runs" in finding.message for finding in examine(text=text)] == [True]
