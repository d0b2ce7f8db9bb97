"""A label decides a finished run again, through the real entrypoint.py."""

import json
from pathlib import Path

import pytest

from evalgate.history.summary import summarise
from evalgate.record.folder import parse_run
from support.github_runner import ON_THE_HOST
from support.wheels import write_wheel

# No two of its answers are alike, and `dice` misses by chance.
AGENT = """
import os, random

def answer(prompt):
    with open(os.environ["CALLS"], "a") as calls:
        print(prompt, file=calls)
    if os.path.exists(os.environ["CALLS"] + ".outage"):
        raise OSError("overloaded")
    said = "no idea" if prompt in {broken} else prompt
    roll = random.random()
    usage = {{"input_tokens": 7, "output_tokens": 3}}
    return {{"output": f"{{said}} {{roll}} {{'heads' * (roll < 0.5)}}", "usage": usage, "cost_usd": 0.01}}
"""
CONFIG = "evals: {agent: 'agent:answer', trials: 3, retries: 0, thresholds: {containment: 0.1}}"
CASES = [
    {"name": name, "run": {"prompt": name}, "expect": [{"contains": name}, {"contains": "heads", "soft": True}]}
    for name in ("parcel", "refund", "login")
]
BREAK = {"agent.py": AGENT.format(broken=["parcel"])}


@pytest.fixture
def calls(tmp_path):
    return tmp_path / "calls"


@pytest.fixture
def gate(repo, act, calls):
    """As `act`, after a base run. A step also says whether it `called` the agent."""

    def gate(run, env=None, **inputs):
        calls.unlink(missing_ok=True)
        step = act(run, {"CALLS": str(calls), **(env or {})}, **inputs)
        step.called = calls.exists()
        return step

    files = {"evalgate.yaml": CONFIG, "evals/cases.yaml": json.dumps(CASES), "agent.py": AGENT.format(broken=[])}
    base = gate(repo.push(files))
    assert base.result == (0, "pass"), base.log
    return gate


def trials(artifact):
    return sorted(artifact.files["trials.jsonl"].splitlines())


def cost(artifact):
    return summarise(parse_run(artifact.files["run.json"], "the artifact"))["cost_usd"]


def test_labels_change_the_decision_and_never_the_results(repo, gate, tmp_path):
    for name in ("pip", "setuptools", "wheel"):
        write_wheel(tmp_path, name, "1")
    (tmp_path / "uv.toml").write_text(f"no-index = true\noffline = true\nfind-links = [{str(tmp_path)!r}]\n")
    uv = {"UV_CONFIG_FILE": str(tmp_path / "uv.toml"), "UV_CACHE_DIR": str(tmp_path / "cache")}
    install = {"install": 'echo installed >> "$CALLS"', "env": {**uv, "HOSTNAME": "one"}}
    pull, run = repo.open(BREAK)
    first = gate(run, **install)
    assert (first.result, first.reasons) == ((1, "fail"), {"regression"}), first.log
    original, install["env"] = repo.artifacts[-1], {**uv, "HOSTNAME": "another"}

    for change, name, result in [
        (repo.label, "docs", (1, "fail")),
        (repo.label, "evalgate:accept", (0, "pass")),
        (repo.unlabel, "evalgate:accept", (1, "fail")),
    ]:
        run = change(pull, name)
        step, artifact, is_green = gate(run, **install), repo.artifacts[-1], result[0] == 0
        assert (step.result, step.called) == (result, False), step.log
        assert (artifact.run, trials(artifact)) == (run, trials(original))
        assert artifact.files.keys() == original.files.keys()
        assert json.loads(artifact.files["run.json"])["verdict"] == result[1]
        assert step.outputs["metrics"] == first.outputs["metrics"]
        [comment] = (each["body"] for each in pull.comments)
        assert (comment.count("decided again"), step.outputs["artifact-url"] in comment) == (1, True)
        assert ("Accepted: " in comment, "maintainer" in comment) == (is_green,) * 2
        assert ("<failure" in step.junit, "::error" in step.log) == (not is_green,) * 2
        assert (cost(original) > 0, cost(artifact)) == (True, 0)
    assert step.run["cases"] == first.run["cases"]


def test_shards_are_decided_again_but_for_one_that_met_an_error(repo, gate, calls):
    pull, run = repo.open(BREAK)
    gate(run, shard="1/2")
    (outage := Path(f"{calls}.outage")).touch()
    assert gate(run, shard="2/2").result == (3, "error")
    outage.unlink()

    run = repo.label(pull, "docs")
    assert [gate(run, shard=shard).called for shard in ("1/2", "2/2")] == [False, True]
    assert gate(run, merge="true").reasons == {"regression"}
    second, merged = repo.artifacts[-2:]
    assert cost(merged) == pytest.approx(cost(second))

    run = repo.label(pull)
    assert [gate(run, shard=shard).called for shard in ("1/2", "2/2")] == [False, False]
    assert gate(run, merge="true").result == (0, "pass")
    assert (trials(repo.artifacts[-1]), cost(repo.artifacts[-1])) == (trials(merged), 0)


def test_another_step_or_an_unfinished_run_is_not_taken(repo, gate, server):
    pull, run = repo.open(BREAK)
    gate(run)
    stored = list(repo.artifacts)

    def runs_afresh(env=None, attempt=1, **inputs):
        label = repo.label(pull, "docs")
        label.attempt = attempt
        step = gate(label, env, **inputs)
        repo.artifacts[:] = stored
        assert step.reasons == {"regression"}, step.log
        return step.called

    assert runs_afresh(live="true")
    assert runs_afresh({"MODEL": "large"})
    assert runs_afresh(anthropic_api_key="sk-ant-0123456789abcdef")
    assert runs_afresh(attempt=2)
    run.conclusion = "cancelled"
    assert runs_afresh()
    run.conclusion = "failure"
    server.fail(f"GET .*/artifacts/{stored[-1].id}/zip", 404, times=1)
    assert runs_afresh()
    assert not runs_afresh(ON_THE_HOST)


def test_a_new_baseline_or_base_means_a_new_run(repo, gate):
    pull, run = repo.open(BREAK)
    gate(run)
    gate(repo.trigger("schedule"))
    step = gate(repo.label(pull, "docs"))
    assert (step.called, "the baseline has changed" in step.summary) == (True, True)
    repo.push({"README.md": "Hello"})
    step = gate(repo.label(pull))
    assert (step.called, "the base branch has moved" in step.summary) == (True, True)


@pytest.mark.parametrize("who", [{"fork": True}, {"author": "dependabot[bot]"}])
def test_an_outsider_s_run_is_not_taken(repo, gate, who):
    pull, run = repo.open({"README.md": "Hello"}, **who)
    assert gate(run).result == (0, "pass")
    assert gate(repo.label(pull, "docs")).called


@pytest.mark.parametrize("source", ["another workflow", "another step", "another pull request", "another base"])
def test_a_green_run_from_elsewhere_is_not_taken(repo, gate, source):
    pull, run = repo.open(BREAK)
    gate(run)
    red = repo.artifacts[-1]
    green = json.loads(red.files["run.json"])
    green["cases"] = [case for case in green["cases"] if case["status"] == "pass"]
    if source == "another workflow":
        run = repo.label(pull, "other")
        run.workflow_id = 2
    elif source == "another pull request":
        run = repo.open(branch=pull.branch)[1]
        run.head_sha = pull.head
    elif source == "another base":
        repo.branches["mine"] = repo.branches["main"]
        run = repo.retarget(pull, "mine")
        repo.retarget(pull, "main")
    repo.store(run, f"{red.name}.2", {**red.files, "run.json": json.dumps(green)})
    step = gate(repo.label(pull, "docs"))
    assert (step.result, step.called) == ((1, "fail"), source != "another workflow")
