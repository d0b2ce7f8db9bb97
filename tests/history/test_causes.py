import json

import pytest
from starlette.testclient import TestClient

from evalgate.history.web import application
from evalgate.record.run import Metric, Policy, Reason, Selection
from support.pages import page_data
from support.past_runs import case, run, store

SMOKE = Selection(tags=["smoke"])


def get(path):
    return TestClient(application("localhost"), base_url="http://localhost").get(path)


def standing():
    found = get("/api/standing").json()
    assert page_data(get("/").text)["standing"]["headline"] == found["headline"]
    return found


def base(number, cases, *reasons, **fields):
    """With `reasons`, it is red for those alone."""
    red = {"verdict": "fail", "reasons": list(reasons)} if reasons else {}
    store(run(number, cases, policy=Policy(base=True), **red | fields))


def over(measure):
    return Reason(kind="limit", message=f"It is high, over `limits: {{{measure}: 1}}`.")


@pytest.mark.parametrize(
    ("runs", "headline", "good", "failing"),
    [
        ("11 0", "main is red, since c2", "c1", "a"),
        ("11 0 0 01", "main is red, since c2", "c1", "a"),
        ("11 1 0 01", "main is red, since c3", "c2", "a"),
        ("11 01 1", "main is green", "c3", ""),
        ("11 00 1", "main is red, since c2", "c1", "b"),
        ("11 10 0", "main is red, since c2", "c1", "ab"),
        ("11 0 1 10", "main is red, since c4", "c1", "b"),
        ("11 1 00", "main is red, since c3", "c1", "ab"),
        ("1 0 0", "main is red on part of the suite, since c2", "c1", "a"),
        ("11 EE 1", "main could not be checked", "c3", ""),
        ("11 EE 0", "main is red, since c3", "c1", "a"),
        ("11 E 1", "main is green", "c3", ""),
    ],
)
def test_a_branch_stands_by_the_newest_result_of_each_case(runs, headline, good, failing):
    """Each run has the outcomes of `a` and `b`, or is a smoke run of `a`."""
    for number, outcomes in enumerate(runs.split(), start=1):
        base(number, dict(zip("ab", outcomes, strict=False)), selection=SMOKE if len(outcomes) == 1 else Selection())
    found = standing()
    assert (found["headline"], found["last_good"]["commit"]) == (headline, good)
    assert [each["case"] for each in found["failing"]] == list(failing)
    assert bool(found["reasons"]) == (found["verdict"] != "pass")
    for name in "ab"[: max(map(len, runs.split()))]:
        assert (get(f"/api/cases/{name}").json()["status"] == "fail") == (name in failing)


def test_a_smoke_run_mends_a_case_that_it_renames():
    base(1, {"a": "0", "b": "1"})
    base(2, [case("new", "1", baseline_name="a")], selection=SMOKE)
    base(3, {"new": "1"}, selection=SMOKE)
    assert standing()["headline"] == "main is green"


def test_with_no_whole_run_only_the_same_selection_shows_that_a_case_is_gone():
    base(1, {"a": "0"}, selection=SMOKE)
    base(2, {"b": "1"}, selection=Selection(tags=["other"]))
    assert standing()["verdict"] == "fail"
    base(3, {"b": "1"}, selection=SMOKE)
    assert standing()["verdict"] == "pass"


@pytest.mark.parametrize(("selection", "verdict"), [(SMOKE, "pass"), (Selection(), "fail")])
def test_a_limit_is_cleared_only_by_a_run_of_the_cases_that_were_over_it(selection, verdict):
    base(1, {"a": "1"})
    base(2, {"a": "1"}, over("cost_usd"), selection=selection)
    base(3, {"a": "1"}, selection=SMOKE)
    assert standing()["verdict"] == verdict
    base(4, {"a": "1"}, over("cost_usd"))
    assert standing()["first_bad"]["commit"] == ("c4" if verdict == "pass" else "c2")


@pytest.mark.parametrize("first", [over("tokens"), Reason(kind="regression", message="It pays.", cases=["a"])])
@pytest.mark.parametrize("second", [over("cost_usd"), Reason(kind="regression", message="It pays.", cases=["b"])])
def test_each_reason_is_followed_back_by_itself(first, second):
    for number, reasons in enumerate([[], [first], [first, second], [second]], start=1):
        base(number, {"a": "1", "b": "1"}, *reasons)
    assert standing()["command"] == "git log --oneline c2..c3"


@pytest.mark.parametrize("last", ["011", "010"])
def test_a_raised_threshold_is_blamed_once_the_old_one_is_reached_again(last):
    steps = [("011", 0.6), ("001", 0.6), ("001", 0.9), ("011", 0.9), (last, 0.9)]
    for number, (outcomes, threshold) in enumerate(steps, start=1):
        cases, score = dict(zip("abc", outcomes, strict=True)), outcomes.count("1") / 3
        missed = [name for name in cases if cases[name] == "0"]
        reasons = [Reason(kind="threshold", message="`containment` scored less.", cases=missed)] * (score < threshold)
        metrics = {"containment": Metric(score=score, threshold=threshold)}
        base(number, cases, reasons=reasons, metrics=metrics, verdict="fail" if reasons else "pass")
    assert standing()["command"] == "git log --oneline c2..c3"


def test_a_mended_case_is_not_blamed_though_it_blocked_later_than_it_missed():
    base(1, {"a": "0", "b": "1"}, verdict="pass")
    for number, (a, b) in enumerate(["01", "00", "10"], start=2):
        cases = {"a": a, "b": b}
        missed = [name for name in cases if cases[name] == "0"]
        base(number, cases, Reason(kind="regression", message="It regressed.", cases=missed))
    assert standing()["first_bad"]["commit"] == "c3"


def test_an_old_miss_that_was_made_to_block_is_a_cause():
    base(1, {"old": "0", "b": "1"}, verdict="pass")
    base(2, {"old": "0", "b": "1"})
    base(3, {"old": "0", "b": "0"})
    assert standing()["first_bad"]["commit"] == "c2"


@pytest.mark.parametrize(
    "steps",
    [
        [{"limits": {"cost_usd": 9, "tokens": 9}}, {"limits": {"cost_usd": 9, "tokens": 1}}]
        + [{"limits": {"cost_usd": 1, "tokens": tokens}} for tokens in (1, 9)],
        [{"thresholds": {"containment": a, "format": b}} for a, b in [(0, 0), (0, 1), (1, 1), (1, 0)]],
    ],
)
def test_the_gate_s_own_messages_tell_its_limits_and_thresholds_apart(project, steps):
    reply = {"output": "no", "cost_usd": 2, "usage": {"input_tokens": 1, "output_tokens": 1}}
    agent = f"def answer(prompt):\n    return {reply}\n"
    wanted = "yes" if "thresholds" in steps[0] else "no"
    cases = [
        {"name": metric, "run": {"prompt": metric}, "expect": {"contains": wanted, "metric": metric}}
        for metric in ("containment", "format")
    ]
    commits = []
    for settings in steps:
        commits.append(project.suite(cases, agent, **settings).commit())
        assert project.evalgate("run", "--base").code == (len(commits) > 1)
    assert json.loads(project.evalgate("history", "--json").stdout)["standing"]["first_bad"]["commit"] == commits[2]
