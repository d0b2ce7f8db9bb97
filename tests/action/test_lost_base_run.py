"""An accepted change is merged, and its base run is killed or meets an outage."""

import json

import pytest

CONFIG = "evals: {name: support, agent: 'agent:answer', block_on: regression, retries: 0}"
TOPICS = ["parcel", "invoice", "warranty", "address"]
CASES = [{"name": topic, "run": {"prompt": topic}, "expect": {"contains": topic}} for topic in TOPICS]
AGENT = """
import os

def answer(prompt):
    if prompt in os.environ.get("DOWN", ""):
        raise OSError("overloaded")
    return "no idea" if prompt in {} else prompt
"""
README = {"README.md": "Hello"}
OUTAGE = {"DOWN": " ".join(TOPICS)}
NO_BASE_RUN = "main has an accepted change with no base run yet for parcel"


def agent(*broken):
    return {"agent.py": AGENT.format(list(broken))}


def blamed(step):
    return [name for reason in step.run["reasons"] for name in reason["cases"]]


@pytest.fixture
def accept(repo, act):
    act(repo.push({"evalgate.yaml": CONFIG, "evals/cases.yaml": json.dumps(CASES), **agent()}))

    def accept(**how):
        pull, _ = repo.open(agent("parcel"), **how)
        assert act(repo.label(pull)).result == (0, "pass")
        return pull

    return accept


@pytest.mark.parametrize("course", ["killed", "outage"])
def test_only_a_pull_requests_own_break_blocks_it_and_the_next_base_run_accepts(repo, act, accept, course):
    merged = repo.merge(accept())
    if course == "outage":
        assert act(merged, OUTAGE).result == (3, "error")

    innocent, run = repo.open(README)
    assert act(run).result == (0, "pass")
    assert "The baseline is the accepted run" in innocent.comments[0]["body"]
    breaking = act(repo.open(agent("parcel", "invoice"))[1])
    assert (breaking.code, blamed(breaking), "no base run yet for" in breaking.summary) == (1, ["invoice"], False)

    following = act(repo.merge(innocent))
    assert (following.result, "Accepted: 1 case regressed" in following.summary) == ((0, "pass"), True)
    assert blamed(act(repo.push(agent("parcel", "invoice")))) == ["invoice"]


@pytest.mark.parametrize("course", ["killed", "outage"])
def test_once_main_has_moved_on_the_comment_says_what_to_do(repo, act, accept, course):
    merged = repo.merge(accept())
    if course == "outage":
        act(merged, OUTAGE)
    mended = repo.push(agent())
    pull, run = repo.open(agent("parcel"))
    assert act(run).result == (1, "fail")
    assert all(words in pull.comments[0]["body"] for words in (NO_BASE_RUN, "Run main again"))

    act(mended)
    again = act(run)
    assert (again.result, NO_BASE_RUN in again.summary) == ((1, "fail"), False)


@pytest.mark.parametrize("flaw", ["a fork's", "of other files"])
def test_an_accepted_run_that_cannot_speak_for_main_is_no_baseline(repo, act, accept, flaw):
    pull = accept(fork=flaw == "a fork's")
    if flaw == "of other files":
        repo.push({"prompt.txt": "Be brief."})
    repo.merge(pull)
    step = act(repo.open(README)[1])
    assert (step.result, NO_BASE_RUN in step.summary) == ((1, "fail"), True)


def test_a_label_that_was_taken_off_before_the_merge_excuses_nothing(repo, act, accept):
    pull = accept()
    pull.labels.clear()
    repo.merge(pull)
    step = act(repo.open(README)[1])
    assert (step.result, NO_BASE_RUN in step.summary) == ((1, "fail"), False)


def test_the_acceptance_waits_only_for_the_cases_that_met_errors(repo, act, accept):
    act(repo.merge(accept()), {"DOWN": "parcel"})
    act(repo.trigger("schedule"), OUTAGE)
    following = act(repo.push(agent("parcel", "invoice")))
    assert (blamed(following), "Accepted: 1 case regressed: parcel" in following.summary) == (["invoice"], True)


def test_an_entry_of_the_queue_and_its_shards_go_by_the_accepted_run(repo, act, accept):
    act(repo.merge(accept()), OUTAGE)
    queued = repo.enqueue(repo.open(agent("parcel", "invoice"))[0])
    act(queued, shard="1/1")
    assert blamed(act(queued, merge="true")) == ["invoice"]
