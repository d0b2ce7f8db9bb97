"""act runs the host action on this machine, offline. The stock actions that it cannot fetch have stand-ins."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.example import copy_example
from support.github_server import GitHubServer
from support.project import REPO, Project
from support.recipes import workflows_in
from support.sources import copy_sources

STAND_INS = {
    "setup-node": "v6",
    **dict(re.findall(r"uses: actions/(.+)@(\w+)", (REPO / "host/action.yml").read_text())),
}

# One job, so that evalgate is installed once. The second upload of the suite finds its name taken.
WORKFLOW = """
    on: push
    jobs:
      gate:
        runs-on: ubuntu-latest
        steps:
          - uses: actions/checkout@v7
          - run: command -v python3 > "$RIG_RESULTS/python-before"
          - id: green
            uses: your-org/evalgate-action/host@v1
          - id: lost
            continue-on-error: true
            uses: your-org/evalgate-action/host@v1
            env: {RIG_UPLOADS: /dev/null}
          - id: tolerated
            uses: your-org/evalgate-action/host@v1
            env: {RIG_UPLOADS: /dev/null}
            with: {upload: warn}
          - run: sed -i 's/within 30 days/within 90 days/' support/system_prompt.md
          - id: red
            continue-on-error: true
            uses: your-org/evalgate-action/host@v1
          - env: {STEPS: "${{ toJSON(steps) }}"}
            run: |
              echo "$STEPS" > "$RIG_RESULTS/steps.json"
              command -v python3 > "$RIG_RESULTS/python-after"
"""


def act(project, scratch, github, service=()):
    """Run the project's workflows for a push. Uploads go to `scratch/uploads`, unless steps get the `service`."""
    run = github.repo.push()
    github.repo.commits[project.commit()] = github.repo.commits[run.sha]
    runner = github.environ(run, scratch)
    (scratch / "uploads").mkdir()
    variables = {name: runner[name] for name in ("GITHUB_API_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID", *service)}
    variables |= {"RIG_PYTHON": sys._base_executable, "RIG_UPLOADS": scratch / "uploads", "RIG_RESULTS": scratch}
    actions = {f"actions/{name}@{tag}": Path(__file__).parent / "stand_ins" / name for name, tag in STAND_INS.items()}
    actions["your-org/evalgate-action@v1"] = copy_sources(scratch / "action")
    command = ["act", "push", "--eventpath", runner["GITHUB_EVENT_PATH"], "--platform", "ubuntu-latest=-self-hosted"]
    command += ["--action-offline-mode", "--container-daemon-socket", "-", "--no-cache-server"]
    command += ["--cache-server-addr", "127.0.0.1", "--artifact-server-addr", "127.0.0.1"]
    command += ["--action-cache-path", scratch / "act", "--secret", f"GITHUB_TOKEN={github.token}"]
    command += [f"--local-repository={name}={folder}" for name, folder in actions.items()]
    command += [f"--env={name}={value}" for name, value in variables.items()]
    # The package clients need this machine's certificates.
    environ = {name: value for name, value in os.environ.items() if name in ("SSL_CERT_FILE", "PIP_CERT")}
    environ |= {**project.env, "ACT_DISABLE_VERSION_CHECK": "1"}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(command, cwd=project.path, env=environ, stdin=subprocess.DEVNULL, timeout=400, **output)
    return done.returncode, done.stdout


def verdict_in(artifact):
    return json.loads(Path(artifact, "run.json").read_text())["verdict"]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("job")
    project = Project(scratch / "project")
    copy_example(project)
    project.write(".github/workflows/gate.yml", WORKFLOW)
    with GitHubServer() as github:
        code, log = act(project, scratch, github)
    assert code == 0, log
    return scratch


@pytest.fixture
def steps(job):
    return json.loads((job / "steps.json").read_text())


def test_the_example_is_green(steps):
    outputs = steps["green"]["outputs"]

    assert (steps["green"]["outcome"], outputs["verdict"]) == ("success", "pass")
    assert verdict_in(outputs["artifact-url"]) == "pass"
    assert json.loads(outputs["metrics"])["containment"] == {"score": 1, "threshold": 0.8}
    assert outputs["junit"].endswith(".xml")


def test_the_broken_example_is_red_and_is_uploaded_under_a_free_name(steps):
    outputs = steps["red"]["outputs"]

    assert (steps["red"]["outcome"], outputs["verdict"]) == ("failure", "fail")
    assert verdict_in(outputs["artifact-url"]) == "fail"
    assert outputs["artifact-url"].removeprefix(steps["green"]["outputs"]["artifact-url"] + ".").isdigit()


def test_a_pass_whose_upload_fails_is_an_error(steps):
    assert (steps["lost"]["outcome"], steps["lost"]["outputs"]["verdict"]) == ("failure", "error")


def test_with_upload_warn_it_stays_a_pass(steps):
    assert (steps["tolerated"]["outcome"], steps["tolerated"]["outputs"]["verdict"]) == ("success", "pass")


def test_the_job_keeps_its_python(job):
    assert (job / "python-after").read_text() == (job / "python-before").read_text()


def test_the_workflow_that_init_writes_for_node_is_green(project, tmp_path):
    project.write("package.json", "{}")
    project.write(".npmrc", "offline=true")
    project.evalgate("init")

    with GitHubServer() as github:
        code, log = act(project, tmp_path, github)

    assert code == 0, log
    assert [verdict_in(artifact) for artifact in tmp_path.glob("uploads/*")] == ["pass"]


@pytest.mark.parametrize("shard_is_lost", [False, True])
def test_the_recipe_for_shards_merges_and_cannot_be_skipped(project, tmp_path, shard_is_lost):
    copy_example(project)
    recipe = next(workflows_in((REPO / "docs/github.md").read_text().partition("## Shards")[2]))
    workflow = yaml.safe_load(recipe.replace("action@v1", "action/host@v1").replace("\non:", "\n'on':"))
    shards = workflow["jobs"]["shard"]
    shards["strategy"]["matrix"]["shard"] = [1, 2]
    shards["steps"][-1]["with"]["shard"] = "${{ matrix.shard }}/2"
    if shard_is_lost:
        shards["steps"].insert(0, {"run": "test ${{ matrix.shard }} = 1"})
    project.write(".github/workflows/gate.yml", json.dumps(workflow))

    with GitHubServer() as github:
        code, log = act(project, tmp_path, github, service=["ACTIONS_RESULTS_URL", "ACTIONS_RUNTIME_TOKEN"])

    [merge_job] = re.findall(r"\[evalgate/evalgate *\].*Job (\w+)", log)
    assert (code, merge_job) == ((1, "failed") if shard_is_lost else (0, "succeeded")), log
    assert ("missing: 2" if shard_is_lost else "10 passed") in log[log.index("[evalgate/evalgate") :]
