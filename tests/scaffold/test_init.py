import json
import subprocess
import sys

import pytest
import yaml
from click.testing import CliRunner

from evalgate.cli.init import command
from evalgate.common.errors import RunError, UsageError

DOCKER_ACTION = "your-org/evalgate-action@v1"
HOST_ACTION = "your-org/evalgate-action/host@v1"


@pytest.fixture
def init(project, monkeypatch):
    def init(*args, folder="."):
        (project.path / folder).mkdir(parents=True, exist_ok=True)
        monkeypatch.chdir(project.path / folder)
        return CliRunner().invoke(command, args, catch_exceptions=False).output

    return init


def workflow(project, name="evalgate"):
    return yaml.load((project.path / f".github/workflows/{name}.yml").read_text("utf-8"), yaml.BaseLoader)


def steps(project, name="evalgate"):
    return workflow(project, name)["jobs"][name]["steps"]


def contents(project):
    return {path: path.read_bytes() for path in project.path.rglob("*") if path.is_file()}


def test_init_then_run_is_green_with_no_key(project):
    assert project.evalgate("init").code == 0

    result = project.run()

    assert result.code == 0, result.text
    assert result.statuses == {"finds_an_order": "pass", "invents_no_order": "pass", "asks_which_order": "pass"}


def test_the_sample_cases_catch_a_broken_sample_agent(project, init):
    init()
    agent = project.path / "evals/sample_agent.py"
    agent.write_text(agent.read_text().replace("ORDERS.get(order_id[0])", 'ORDERS["A100"]'))

    result = project.run()

    assert (result.code, result.statuses["invents_no_order"]) == (1, "fail")


def test_the_workflow_has_the_events_and_the_least_permissions(project, init):
    init()

    written = workflow(project)

    assert written["on"] == {
        "pull_request": {"types": ["opened", "synchronize", "reopened", "edited", "labeled", "unlabeled"]},
        "merge_group": "",
        "push": {"branches": ["main"]},
    }
    assert written["permissions"] == {}
    job = written["jobs"]["evalgate"]
    assert job["permissions"] == {"contents": "read", "actions": "read", "pull-requests": "write"}
    assert "if" not in job


def test_a_weekly_run_has_the_same_steps_in_a_file_of_its_own(project, init):
    project.write("package.json", '{"dependencies": {"openai": "6"}}')

    init()

    assert set(workflow(project, "evalgate-weekly")["on"]) == {"schedule", "workflow_dispatch"}
    assert steps(project, "evalgate-weekly") == steps(project)


@pytest.mark.parametrize(
    ("files", "action", "install"),
    [
        ([], DOCKER_ACTION, None),
        (["pyproject.toml", "package.json"], DOCKER_ACTION, None),
        (["pyproject.toml", "poetry.lock"], DOCKER_ACTION, "uvx poetry install"),
        (["package.json"], HOST_ACTION, "npm install"),
        (["package.json", "package-lock.json"], HOST_ACTION, "npm ci"),
        (["go.mod"], HOST_ACTION, None),
        (["Shop.csproj"], HOST_ACTION, None),
    ],
)
def test_the_action_fits_the_language(project, init, files, action, install):
    for name in files:
        project.write(name, "")

    init()

    *before, gate = steps(project)
    assert gate["uses"] == action
    assert gate["with"].get("install", before[-1].get("run")) == install
    assert "config" not in gate["with"]


@pytest.mark.parametrize(
    ("file", "text", "variables"),
    [
        ("requirements.txt", "langchain-openai>=1\ngoogle-genai", ["OPENAI_API_KEY", "GEMINI_API_KEY"]),
        ("package.json", '{"dependencies": {"@ai-sdk/google": "3"}}', ["GOOGLE_GENERATIVE_AI_API_KEY"]),
        ("go.mod", "require github.com/openai/openai-go v1.0.0", ["OPENAI_API_KEY"]),
        ("evalgate.yaml", "evals: {agent: bot:answer, judge: {provider: openai}}", ["OPENAI_API_KEY"]),
        ("bot/agent.py", "import os, openai", ["OPENAI_API_KEY"]),
        ("agent.py", "def answer():\n    from langchain_openai import ChatOpenAI", ["OPENAI_API_KEY"]),
        ("agent.py", "from google import genai", ["GEMINI_API_KEY"]),
        ("agent.py", "from formats import to_openai  # import openai\nname = 'groq'", []),
        (".venv/lib/library.py", "import openai", []),
        ("requirements.txt", "anthropic  # not openai", []),
    ],
)
def test_the_workflow_passes_the_keys_of_the_providers_in_use(project, init, file, text, variables):
    project.write(file, text)

    output = init()

    assert steps(project)[-1].get("env", {}) == {name: "${{ secrets." + name + " }}" for name in variables}
    assert all(name in output for name in variables)


def test_with_a_config_only_the_imports_of_its_agent_count(project, init):
    project.suite([], "import llm\n")
    project.write("llm.py", "from openai import OpenAI\n")
    project.write("scratch.py", "import groq\n")

    init()

    assert [list(steps(project, name)[-1]["env"]) for name in ("evalgate", "evalgate-weekly")] == [
        ["OPENAI_API_KEY"]
    ] * 2


def test_a_monorepo_gets_a_workflow_at_its_root_for_each_suite(project, init):
    project.write("pnpm-lock.yaml", "")
    project.write("apps/chat/package.json", "{}")
    project.write("services/Help desk #2/pyproject.toml", "")
    project.commit()

    init(folder="apps/chat")
    output = init(folder="services/Help desk #2")

    assert steps(project, "evalgate-apps-chat")[-2] == {"run": "corepack pnpm install"}
    gate = steps(project, "evalgate-services-help-desk-2")[-1]
    assert (gate["uses"], gate["with"]["config"]) == (DOCKER_ACTION, "services/Help desk #2/evalgate.yaml")
    assert (
        yaml.safe_load((project.path / gate["with"]["config"]).read_text())["evals"]["name"] == "services-help-desk-2"
    )
    assert "make `evalgate-services-help-desk-2` a required check" in output


def test_a_node_project_is_installed_where_its_lock_file_is(project, init):
    project.write("web/package.json", "{}")
    project.write("web/package-lock.json", "{}")
    project.commit()

    init(folder="web")

    assert steps(project, "evalgate-web")[-2] == {"run": "npm ci", "working-directory": "web"}


def test_pushes_to_the_default_branch_are_gated_whatever_branch_is_checked_out(project, init):
    project.commit()
    project.git("branch", "--move", "master")
    project.git("switch", "--create", "add-evals")

    init()

    assert workflow(project)["on"]["push"]["branches"] == ["master"]


def test_a_usual_branch_that_only_the_remote_has_comes_before_the_current_one(project, init):
    project.commit()
    project.git("update-ref", "refs/remotes/origin/develop", "HEAD")
    project.git("branch", "--move", "add-evals")

    init()

    assert workflow(project)["on"]["push"]["branches"] == ["develop"]


def test_the_remote_knows_the_default_branch_best(project, init):
    project.commit()
    project.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/release/1,0")

    init()

    assert workflow(project)["on"]["push"]["branches"] == ["release/1,0"]


def test_the_placeholder_is_pointed_out(init):
    assert "`your-org` is a placeholder" in init()


def test_the_action_can_be_named(project, init):
    project.write("go.mod", "")

    output = init("--action", "acme/gate@v1.2.0")

    assert steps(project)[-1]["uses"] == "acme/gate/host@v1.2.0"
    assert "placeholder" not in output


@pytest.mark.parametrize("action", ["acme/gate", "acme/gate/host@v1", "acme/gate@v1\n- run: x", ""])
def test_a_malformed_action_writes_nothing(project, init, action):
    with pytest.raises(UsageError, match="expected OWNER/REPO@REF"):
        init("--action", action)
    assert contents(project) == {}


def test_no_file_is_overwritten(project, init):
    project.write("evals/cases.yaml", "mine")
    project.write(".github/workflows/evalgate.yml", "mine too")
    before = contents(project)

    output = init()

    assert before.items() < contents(project).items()
    assert "Kept  evals/cases.yaml" in output
    assert "evalgate-weekly.yml the same steps as evalgate.yml" in output


def test_a_project_with_a_config_gets_only_the_workflows(project, init):
    config = project.write("bot/evalgate.yml", "evals: {agent: bot:answer}")
    project.commit()

    init(folder="bot")

    assert list(config.parent.iterdir()) == [config]
    assert steps(project, "evalgate-bot")[-1]["with"]["config"] == "bot/evalgate.yml"


def test_a_file_in_the_way_is_named(project, init):
    project.write("evals", "a file")

    with pytest.raises(RunError, match=r"cannot write evals/cases\.yaml"):
        init()


@pytest.mark.parametrize(
    ("url", "revision", "action"),
    [
        ("https://token@github.com/acme/gate.git", {"requested_revision": "v1"}, "acme/gate@v1"),
        ("ssh://git@github.acme.test/acme/gate", {}, "acme/gate@abc123"),
        ("https://gitlab.test/acme/gate", {}, "your-org/evalgate-action@v1"),
    ],
)
def test_the_action_is_the_one_that_evalgate_was_installed_from(project, tmp_path, url, revision, action):
    (record := tmp_path / "site/evalgate_action-1.dist-info").mkdir(parents=True)
    (record / "METADATA").write_text("Name: evalgate-action\n")
    (record / "direct_url.json").write_text(json.dumps({"url": url, "vcs_info": {"commit_id": "abc123", **revision}}))
    command, env = [sys.executable, "-m", "evalgate", "init"], {**project.env, "PYTHONPATH": str(record.parent)}
    printed = subprocess.run(command, cwd=project.path, env=env, capture_output=True, text=True, check=True).stdout
    assert f"uses: {action}\n" in (project.path / ".github/workflows/evalgate.yml").read_text()
    assert ("placeholder" in printed, "evalgate draft" in printed) == (action.startswith("your-org"), True)
