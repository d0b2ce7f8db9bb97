"""One step, through the real entrypoint.py: its outputs, its secrets, and each way in which it goes wrong."""

import json
import signal
import time
import zipfile
from io import BytesIO

import pytest

from evalgate.github.client import GitHub
from evalgate.github.comment import Comment
from support.github_runner import ON_THE_HOST
from support.project import ECHO_AGENT

SUITE = {
    "evalgate.yaml": "evals: {agent: 'agent:answer'}",
    "agent.py": ECHO_AGENT,
    "evals/cases.yaml": "- {name: greets, run: {prompt: hello}, expect: {contains: hello}}\n",
}
WRONG = {"agent.py": "def answer(prompt):\n    return 'bye'\n"}
JUDGED = {"evals/cases.yaml": SUITE["evals/cases.yaml"].replace("contains: hello", "contains: hello, judge: Is kind.")}


@pytest.fixture(autouse=True)
def push(repo):
    return repo.push(SUITE)


@pytest.fixture
def opened(server, repo):
    """Opens a pull request that has the comment of an earlier, green run."""

    def opened(changes=None, **options):
        pull, run = repo.open(changes, **options)
        github = GitHub(server.url, "acme/shop", server.token)
        Comment(github, pull.number, "evalgate.yaml", "evals").post("Earlier, all was well")
        return pull.comments[0], run

    return opened


def test_a_red_run_is_uploaded_and_described(repo, act):
    step = act(repo.push(WRONG), retention_days="7")
    (artifact,) = repo.artifacts
    assert step.result == (1, "fail")
    assert {"run.json", "trials.jsonl", "junit.xml", "summary.md", "report.html"} < set(artifact.files)
    assert json.loads(artifact.files["run.json"]) == step.run
    assert step.outputs["run-dir"] == f".evalgate/runs/{step.run['id']}"
    assert json.loads(step.outputs["metrics"]) == {"containment": {"score": 0, "threshold": None}}
    assert step.outputs["artifact-url"].endswith(f"/acme/shop/actions/runs/{artifact.run.id}/artifacts/{artifact.id}")
    assert step.outputs["artifact-url"] in step.summary
    assert "artifact-name" not in step.outputs
    created = act.server.asked("CreateArtifact")[0].json
    assert (created["version"], created["mime_type"], "expires_at" in created) == (7, "application/zip", True)
    assert "<failure" in step.junit
    assert "::error file=evals/cases.yaml" in step.log


def test_report_only_keeps_the_verdict_and_no_comment_means_none(repo, act):
    pull, run = repo.open(WRONG)
    assert act(run, report_only="true", comment="false").result == (0, "fail")
    assert pull.comments == []


def test_on_the_host_a_later_step_is_given_a_free_name(repo, act, push):
    repo.store(push, "evalgate-evals.base", b"")
    step = act(push, ON_THE_HOST)
    assert (step.result, step.outputs["artifact-name"]) == ((0, "pass"), "evalgate-evals.base.2")
    assert not act.server.asked("CreateArtifact")


def test_enterprise_server_gets_a_warning(repo, act, push):
    step = act(push, {"GITHUB_SERVER_URL": "https://github.acme.example"})
    assert (step.result, repo.artifacts) == ((0, "pass"), [])
    assert "artifact-name" not in step.outputs
    assert any(line.startswith("::warning") and "run-dir" in line for line in step.log.splitlines())


def test_a_failed_upload_fails_the_step_everywhere(server, act, opened):
    comment, run = opened()
    server.fail("CreateArtifact", 403, {"msg": "insufficient usage"})
    step = act(run, report_only="true")
    assert (step.result, step.run["verdict"]) == ((3, "error"), "error")
    assert all("insufficient usage" in text for text in (step.log, step.summary, step.junit, comment["body"]))


@pytest.mark.parametrize(("changes", "result"), [({}, (0, "pass")), (WRONG, (1, "fail"))])
def test_with_upload_warn_a_failed_upload_leaves_the_verdict_alone(server, act, opened, changes, result):
    comment, run = opened(changes)
    server.fail("CreateArtifact", 403, {"msg": "insufficient usage"})
    step = act(run, upload="warn")
    assert step.result == result
    assert all("insufficient usage" in text for text in (step.log, step.summary, comment["body"]))


@pytest.mark.parametrize("env", [{}, ON_THE_HOST])
def test_with_upload_false_nothing_is_sent(server, act, push, env):
    step = act(push, env, upload="False")
    assert (step.result, server.asked("CreateArtifact"), "artifact-name" in step.outputs) == ((0, "pass"), [], False)
    assert "not stored as a baseline" in step.summary


@pytest.mark.parametrize(
    ("changes", "inputs", "message"),
    [
        ({"evalgate.yaml": "evals: {agnet: x}"}, {}, "agnet"),
        ({}, {"accept": "maybe"}, "expected true or false"),
    ],
)
def test_exit_2_reads_as_a_failure_and_replaces_a_green_comment(act, opened, changes, inputs, message):
    comment, run = opened(changes)
    step = act(run, **inputs)
    assert step.result == (2, "error")
    assert all(message in text for text in (step.log, step.junit, comment["body"]))
    assert "<error" in step.junit


@pytest.mark.parametrize(("path", "message"), [("git/trees", "base revision"), ("actions/artifacts", "actions: read")])
def test_what_cannot_be_compared_is_an_error(server, act, opened, path, message):
    comment, run = opened()
    server.fail(path, 403)
    step = act(run)
    assert step.result == (3, "error")
    assert all(message in text for text in (step.log, step.junit, comment["body"]))


def test_pull_request_target_is_refused_before_anything_runs(repo, act):
    step = act(repo.open()[1], {"GITHUB_EVENT_NAME": "pull_request_target"})
    assert (step.result, act.server.requests) == ((2, "error"), [])
    assert "pull_request_target" in step.junit


def test_without_a_token_a_push_is_no_baseline_and_a_pull_request_is_refused(repo, act, push):
    assert act(push, github_token="").result == (0, "pass")
    assert repo.artifacts[0].name == "evalgate-evals.run"
    assert act(repo.open()[1], github_token="").result == (2, "error")


def test_a_fork_is_gated_without_a_comment(server, repo, act):
    server.fail("POST .*/comments", 403, {"message": "Resource not accessible by integration"})
    step = act(repo.open(fork=True)[1])
    assert step.result == (0, "pass")
    assert (
        "::warning title=evalgate::The comment was not posted: a pull request from a fork has a read-only token"
        in step.log
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"fork": True}, "from a fork"), ({"author": "dependabot[bot]"}, "from Dependabot"), ({}, "`anthropic-api-key`")],
)
def test_a_missing_key_is_explained(repo, act, options, cause):
    step = act(repo.open(JUDGED, **options)[1], anthropic_api_key="")
    assert (step.result, cause in step.log) == ((2, "error"), True)


def test_a_forks_agent_that_fails_is_told_about_secrets(repo, act):
    step = act(repo.open({"agent.py": "def answer(prompt):\n    raise KeyError('SHOP_KEY')\n"}, fork=True)[1])
    assert (step.result, "may lack a key" in step.summary) == ((3, "error"), True)


def test_a_run_of_an_older_commit_leaves_the_comment_alone(repo, act, opened):
    comment, older = opened(WRONG)
    repo.update(repo.pulls[1], SUITE)
    assert act(older).result == (1, "fail")
    assert "all was well" in comment["body"]


def test_the_agent_gets_the_key_but_no_token_and_neither_is_published(server, repo, act, tmp_path):
    key, seen = "sk-ant-0123456789", tmp_path / "seen"
    source = f"""
import os
def answer(prompt):
    open({str(seen)!r}, "w").write(repr(os.environ))
    return os.environ["ANTHROPIC_API_KEY"] + " {server.token}"
"""
    pull, run = repo.open({"agent.py": source})
    step = act(run, anthropic_api_key=key)
    secrets = [server.token, step.environ["ACTIONS_RUNTIME_TOKEN"]]
    assert step.result == (1, "fail")
    assert not any(word in seen.read_text() for word in [*secrets, "'ACTIONS_", "INPUT_", "GITHUB_OUTPUT"])
    assert key in seen.read_text()
    log = step.log.splitlines()
    assert set(log[:2]) == {f"::add-mask::{key}", f"::add-mask::{server.token}"}
    published = repr([log[2:], step.summary, pull.comments, repo.artifacts[0].files])
    assert not any(secret in published for secret in [key, *secrets])


def test_a_repository_checked_out_into_a_folder_is_still_guarded(repo, act):
    step = act.prepare(repo.open({"evals/cases.yaml": SUITE["evals/cases.yaml"].replace("hello", "he")})[1])
    checkout = step.workspace.rename(step.workspace.with_name("checkout"))
    (checkout / ".git").mkdir()
    step.workspace.mkdir()
    checkout.rename(step.workspace / "app")
    step.environ["INPUT_CONFIG"] = "app/evalgate.yaml"
    assert act.finish(step, act.start(step)).reasons == {"weakening"}


@pytest.mark.parametrize("cancel", [signal.SIGINT, signal.SIGTERM])
def test_a_cancelled_run_is_uploaded_but_is_no_baseline(repo, act, cancel):
    source = "import time\ndef answer(prompt):\n    open('started', 'w').close()\n    time.sleep(600)\n"
    step = act.prepare(repo.push({"agent.py": source}))
    process = act.start(step)
    while process.poll() is None and not (step.workspace / "started").exists():
        time.sleep(0.02)
    assert step.outputs["verdict"] == "error"
    process.send_signal(cancel)
    assert act.finish(step, process).result == (130, "error")
    (artifact,) = repo.artifacts
    assert (artifact.name, json.loads(artifact.files["run.json"])["interrupted"]) == ("evalgate-evals.run", True)


@pytest.mark.parametrize("merge", ["true", "shards/*"])
def test_a_merge_that_finds_no_shard_is_red(repo, act, push, merge):
    repo.store(push, "evalgate-other.shard-1-of-1", b"")
    step = act(push, merge=merge)
    assert (step.result, "found none" in step.junit) == ((3, "error"), True)


def test_a_merge_takes_each_shards_newest_attempt_and_refuses_a_double(repo, act, push):
    repo.store(push, "evalgate-evals.shard-1-of-1", b"the first attempt's")
    push.attempt = 2
    act(push, shard="1/1")
    again = repo.artifacts[-1]

    downloaded = act.prepare(repo.trigger("workflow_dispatch"), merge="shards")
    (downloaded.workspace / "evalgate.yaml").unlink()
    zipfile.ZipFile(BytesIO(again.zip)).extractall(downloaded.workspace / "shards" / again.name)
    zipfile.ZipFile(BytesIO(again.zip)).extractall(downloaded.workspace / "shards/evalgate-evals.shard-1-of-1")
    assert act.finish(downloaded, act.start(downloaded)).result == (0, "pass")

    assert act(push, merge="true").result == (0, "pass")
    repo.store(push, f"{again.name}.2", again.zip)
    assert act(push, merge="true").result == (3, "error")
