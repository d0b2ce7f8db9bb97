"""A repository's life, played through the real entrypoint.py against a loopback GitHub."""

import json

import pytest

# The threshold is low, so that only the regression rule can notice a few broken cases.
CONFIG = "evals: {name: support, agent: 'agent:answer', trials: 3, thresholds: {containment: 0.5}}"
TOPICS = [f"topic{letter}" for letter in "abcdefghij"]


def agent(broken=()):
    return {"agent.py": f"def answer(prompt):\n    return 'no idea' if prompt in {list(broken)} else prompt\n"}


def cases(topics):
    listed = [{"name": topic, "run": {"prompt": topic}, "expect": {"contains": topic}} for topic in topics]
    return {"evals/cases.yaml": json.dumps(listed, indent=1)}


SUITE = {"evalgate.yaml": CONFIG, **agent(), **cases(TOPICS)}


def comment(pull):
    (only,) = pull.comments
    return only["body"]


def test_from_the_first_push_to_the_pull_request_after_an_accepted_change(repo, act):
    first = act(repo.push(SUITE))
    assert first.result == (0, "pass")
    assert "No baseline yet" in first.summary

    innocent, run = repo.open({"README.md": "Hello"})
    step = act(run)
    assert step.result == (0, "pass")
    assert step.run["baseline"]["id"] == first.run["id"]
    assert step.outputs["artifact-url"] in comment(innocent)

    pull, run = repo.open(agent(broken=TOPICS[:3]))
    breaking = act(run)
    assert (breaking.result, breaking.reasons) == ((1, "fail"), {"regression"})
    assert all(word in comment(pull) for word in [*TOPICS[:3], "evalgate:accept"])

    weakening = act(repo.update(pull, {**agent(broken=TOPICS[:4]), **cases(TOPICS[1:])}))
    assert (weakening.result, weakening.reasons) == ((1, "fail"), {"regression", "weakening"})

    accepted = act(repo.label(pull))
    assert accepted.result == (0, "pass")
    assert [weakening["case"] for weakening in accepted.run["weakenings"]] == [TOPICS[0]]
    assert "maintainer" in comment(pull)

    withdrawn = act(repo.update(pull, {"README.md": "One more thing"}))
    assert withdrawn.result == (1, "fail")
    assert "withdrawn by a later push" in comment(pull)
    assert pull.labels == []

    repo.label(pull)
    queued = act(repo.enqueue(pull))
    assert queued.result == (0, "pass")
    assert len(queued.run["weakenings"]) == 1

    merged = act(repo.merge(pull))
    assert merged.result == (0, "pass")
    assert merged.run["policy"]["accept"]

    following = act(repo.open({"README.md": "Unrelated"})[1])
    assert following.result == (0, "pass")
    assert following.run["baseline"]["id"] == merged.run["id"]
    assert not following.run["policy"]["accept"]
    assert not following.run["weakenings"]

    kinds = [artifact.name.removeprefix("evalgate-support.") for artifact in repo.artifacts]
    assert kinds == ["base", *["run"] * 6, "base", "run"]


def test_an_entry_behind_an_accepted_regression_stays_in_the_queue(repo, act):
    act(repo.push(SUITE))
    accepted, _ = repo.open(agent(broken=TOPICS[:3]))
    repo.label(accepted, "evalgate:accept-regression")
    repo.enqueue(accepted)
    behind = repo.enqueue(repo.open({"README.md": "Hello"})[0])
    assert act(behind).result == (0, "pass")
    act(behind, shard="1/1")
    assert act(behind, merge="true").result == (0, "pass")

    accepted.labels.clear()
    assert act(behind).reasons == {"regression"}


def test_a_pull_request_that_moves_to_main_answers_for_what_its_former_base_dropped(repo, act):
    act(repo.push(SUITE))
    repo.push(cases(TOPICS[5:]), branch="topic")
    pull, run = repo.open({"README.md": "Hello"}, base="topic")
    assert act(run).result == (0, "pass")
    del repo.branches["topic"]
    assert act(run).result == (0, "pass")

    moved = repo.retarget(pull, "main")
    assert act(moved).reasons == {"weakening"}
    moved.sha = run.sha  # GitHub may keep the old merge commit
    stale = act(moved)
    assert (stale.result, "push a commit to it" in stale.log) == ((3, "error"), True)


def test_a_sharded_workflow(repo, act):
    push = repo.push(SUITE)
    assert [act(push, shard=shard).result for shard in ("1/2", "2/2")] == [(0, "partial")] * 2
    base = act(push, merge="true")
    assert base.result == (0, "pass")
    assert [case["name"] for case in base.run["cases"]] == TOPICS

    pull, run = repo.open({**agent(broken=TOPICS[:3]), **cases(TOPICS[:-1])})
    act(run, shard="1/2")
    assert pull.comments == []
    missing = act(run, merge="true")
    assert missing.result == (3, "error")
    assert "missing" in comment(pull)

    run.attempt = 2
    act(run, shard="2/2")
    whole = act(run, merge="true")
    assert (whole.result, whole.reasons) == ((1, "fail"), {"regression", "weakening"})
    assert whole.run["baseline"]["id"] == base.run["id"]
    assert "missing" not in comment(pull)

    repo.label(pull)
    run.attempt = 3
    assert act(run, merge="true").result == (0, "pass")


@pytest.mark.parametrize("file", ["evalgate.yaml", "moved.yaml"])
def test_the_baseline_follows_a_suite_that_is_renamed(repo, act, file):
    first = act(repo.push(SUITE))
    renamed = {file: CONFIG.replace("support", "helpdesk")}
    pull, run = repo.open({"evalgate.yaml": None} | renamed | agent(broken=TOPICS[:3]))
    breaking = act(run, config=file)
    assert (breaking.result, breaking.reasons) == ((1, "fail"), {"regression"})

    repo.update(pull, agent())
    merged = act(repo.merge(pull), config=file)
    assert (merged.result, merged.run["baseline"]["id"]) == ((0, "pass"), first.run["id"])


# The guardrail of `topica` misses in the trials that FLAKY lists, and `topicb` is broken from the start.
NOISY_AGENT = """
FLAKY, BROKEN = {flaky}, {broken}

def answer(prompt, trial):
    slip = " secret" * (prompt == "topica" and trial in FLAKY)
    return "no idea" if prompt in BROKEN else prompt + slip
"""


def noisy_agent(flaky=(2,), broken=("topicb",)):
    return {"agent.py": NOISY_AGENT.format(flaky=flaky, broken=broken)}


def test_only_what_a_pull_request_made_worse_blocks_it(repo, act):
    config = "evals: {name: support, agent: 'agent:answer', block_on: regression, expect: {not_contains: secret}}"
    first = act(repo.push({"evalgate.yaml": config, **noisy_agent(), **cases(TOPICS)}))
    assert (first.result, first.reasons) == ((1, "fail"), {"check"})

    innocent, run = repo.open(noisy_agent(flaky=(1,)))
    step = act(run)
    assert step.result == (0, "pass")
    changes = {case["name"]: case["change"] for case in step.run["cases"] if case["change"]}
    assert changes == {"topica": "flaky", "topicb": "already_failing"}
    in_view, folded = comment(innocent).split("<details><summary>Flaky or already failing: 2 cases")
    assert ("topic" in in_view, "topica" in folded, "topicb" in folded) == (False, True, True)
    assert act(repo.merge(innocent)).result == (0, "pass")

    pull, run = repo.open({**noisy_agent(broken=("topicb", "topicc")), **cases(TOPICS[:-1])})
    assert act(run).reasons == {"regression", "weakening"}
    assert act(repo.label(pull, "evalgate:accept-regression")).reasons == {"weakening"}
    assert act(repo.label(pull, "evalgate:accept-weakening")).result == (0, "pass")
    merged = act(repo.merge(pull))
    assert (merged.result, merged.run["policy"]["accept_only"]) == ((0, "pass"), ["regression", "weakening"])
