from dataclasses import replace

import pytest

from evalgate.history.database import reading
from evalgate.history.past import Past
from evalgate.history.queries import History, Scope
from evalgate.history.standing import branch_standing, spending_text
from evalgate.record.run import Baseline, Policy, Reason, Selection, Shard
from evalgate.record.traffic import CaseTraffic, RunTraffic
from evalgate.record.trial import Spend
from support.past_runs import START, case, run, store

BASE = Policy(base=True)


def standing(**scope):
    with reading() as database:
        return branch_standing(Past.of(History(database), Scope(**scope)))


def after(*outcomes):
    for number, outcome in enumerate(outcomes, start=1):
        store(run(number, {"a": outcome}))


@pytest.mark.parametrize(
    ("conditions", "fields"),
    [
        ({"branch": "mend"}, {}),
        ({"branch": None}, {}),
        ({"pull_request": 7}, {}),  # from a branch that is called main too
        ({}, {"kind": "failed"}),
        ({}, {"kind": "variant"}),
    ],
)
def test_no_other_run_shows_a_red_main_as_green(conditions, fields):
    after("1", "0")
    for number in (3, 4, 5):
        store(run(number, {"a": "1"}, conditions, **fields))
    assert (standing()["headline"], standing()["run"]["id"]) == ("main is red, since c2", "r2")


@pytest.mark.parametrize(
    ("passed", "fields"),
    [
        (case("b", "1"), {"selection": Selection(names=["b"])}),
        (case("b", "1"), {"selection": Selection(skip_tags=["slow"])}),
        (replace(case("a", "1"), outcomes=""), {"policy": Policy(no_judge=True)}),
    ],
)
def test_nor_does_a_run_that_left_out_what_fails(passed, fields):
    after("1", "0")
    for number in (3, 4, 5):
        store(run(number, [passed], **fields))
    assert (standing()["headline"], standing()["run"]["id"]) == ("main is red, since c2", "r2")


@pytest.mark.parametrize("order", [(1, 2, 3), (3, 2, 1)])
def test_an_old_commits_workflow_run_again_does_not_either(order):
    runs = {1: ("c1", "1"), 2: ("c2", "0"), 3: ("c1", "1")}
    for number in order:
        commit, outcome = runs[number]
        store(run(number, {"a": outcome}, {"commit": commit, "repository": "https://github.com/a/b"}, policy=BASE))
    assert standing()["headline"] == "main is red, since c2"


def test_the_base_branch_is_the_one_with_base_runs_whatever_its_name():
    store(run(1, {"a": "0"}, {"branch": "develop"}, policy=BASE))
    store(run(2, {"a": "1"}))
    assert (standing()["headline"], standing(branch="main")["headline"]) == ("develop is red", "main is green")


@pytest.mark.parametrize("policy", [BASE, Policy()])
def test_a_renamed_base_branch_takes_over_with_its_first_run(policy):
    for number in (1, 2, 3):
        store(run(number, {"a": "1"}, {"branch": "master"}, policy=policy))
    store(run(4, {"a": "0"}, policy=policy))
    assert standing()["headline"] == ("main is red, since c4" if policy.base else "main is red")
    store(run(5, {"a": "1"}, {"branch": "topic"}, policy=policy))
    assert standing()["branch"] == "main"


@pytest.mark.parametrize(
    ("outcomes", "headline", "notes"),
    [
        ("1 E 0", "main is red, since c3", []),
        ("1 0 E 0", "main is red, since c2", []),
        ("1 0 E", "main could not be checked", ["Before that it was red, since c2."]),
        ("1 E E", "main could not be checked", ["Before that it was green, at c1."]),
        ("1 " + "0 " * 50, "main is red, since c2", []),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_outage_is_never_blamed(outcomes, headline, notes):
    after(*outcomes.split())
    assert (standing()["headline"], standing()["notes"]) == (headline, notes)


def test_uncommitted_edits_are_named_and_hide_no_red_commit():
    after("1")
    store(run(2, {"a": "0"}, {"commit": "c1", "edited": True}))
    assert standing()["headline"] == "main is red, since uncommitted edits to c1"
    store(run(3, {"a": "0"}))
    store(run(4, {"a": "1"}, {"commit": "c3", "edited": True}))
    assert standing()["headline"] == "main is green with uncommitted edits"
    assert standing()["notes"] == ["Without those edits it was red, at c3."]


def test_runs_of_part_of_the_suite_are_called_that():
    store(run(1, {"a": "1"}, selection=Selection(tags=["smoke"])))
    assert standing()["headline"] == "main is green on part of the suite"
    store(run(2, {"a": "1"}))
    store(run(3, {"a": "0"}, selection=Selection(tags=["smoke"])))
    assert standing()["headline"] == "main is red, since c3"
    assert standing()["notes"] == ["The whole suite last ran at c2. This also counts 1 later run of part of it."]


def test_each_failing_case_has_its_own_first_bad_commit_and_flakes_are_ranked():
    rows = {"early": "1 0 0 0", "late": "1 1 1 0", "shaky": "10 01 11 11", "rare": "11 11 11 10"}
    for number in range(4):
        store(run(number + 1, {name: outcomes.split()[number] for name, outcomes in rows.items()}))
    found = standing()
    causes = {each["case"]: (each["first_bad"]["commit"], each["flaky"]) for each in found["failing"]}
    assert causes == {"early": ("c2", False), "late": ("c4", False), "rare": ("c4", True)}
    assert [(each["case"], each["flake_rate"]) for each in found["flakiest"]] == [("shaky", 0.25), ("rare", 0.125)]


def test_a_runs_cost_is_that_of_everyone_that_was_paid_and_unknown_is_not_free():
    agent, judge = Spend(calls=1, tokens=100, cost_usd=0.5), Spend(calls=1, tokens=10, cost_usd=0.25)
    store(run(1, [case("a", "1", agent_spend=agent, judge_spend=judge)]))
    assert (standing()["cost_usd"], standing()["tokens"]) == (0.75, 110)
    store(run(2, [case("a", "1", agent_spend=Spend(calls=1, tokens=None, cost_usd=None), judge_spend=judge)]))
    assert (standing()["cost_usd"], standing()["tokens"]) == (None, None)


def test_what_replay_saved_on_other_branches_is_counted():
    store(run(1, [case("a", "1", agent_spend=Spend(calls=1, cost_usd=2.0))]))
    replayed = [case("a", "1", traffic=CaseTraffic(replayed=1, saved_usd=2.0))]
    store(run(2, replayed, {"branch": "docs"}, traffic=RunTraffic(mode="replay", recorded=START)))
    assert spending_text(standing()["spending"]) == "$2.00 in the last 2 runs of every branch, and replay saved $2.00"
    store(run(3, [case("a", "1", agent_spend=Spend(calls=1, cost_usd=None))]))
    assert spending_text(standing()["spending"]).startswith("at least $2.00")


def test_a_run_that_excuses_the_branch_s_own_failures_does_not_show_it_as_green():
    store(run(1, {"a": "0"}, policy=BASE))
    compared = {"policy": Policy(block_on="regression"), "baseline": Baseline(id="r1", branch="main")}
    store(run(2, [case("a", "0", change="already_failing")], verdict="pass", reasons=[], **compared))
    assert (standing()["headline"], standing()["run"]["id"]) == ("main is red", "r1")


@pytest.mark.parametrize(
    ("conditions", "fields"),
    [
        ({"commit": "c1"}, {}),
        ({}, {"policy": Policy(accept=True)}),
        ({"commit": "c2", "edited": True}, {}),
        ({"commit": "c2", "edited": True}, {"policy": BASE}),
        ({}, {"policy": BASE, "interrupted": True, "verdict": "error"}),
    ],
)
def test_only_finished_base_runs_of_committed_code_decide(conditions, fields):
    for number, outcome in ((1, "1"), (2, "0")):
        store(run(number, {"a": outcome}, policy=BASE))
    store(run(3, {"a": "1"}, conditions, **fields))
    assert standing()["headline"] == "main is red, since c2"
    assert standing()["notes"][0].startswith("This leaves out 1 later run")


@pytest.mark.parametrize("fields", [{"policy": Policy(accept=True)}, {"interrupted": True}, {"kind": "draft"}])
def test_with_no_base_run_an_accepted_or_unfinished_one_does_not_stand_in(fields):
    after("1", "0")
    store(run(3, {"a": "1"}, **fields))
    assert standing()["headline"] == "main is red, since c2"


def test_a_label_turns_its_pull_request_green_and_costs_nothing():
    ours, paid = (
        {"branch": "topic", "pull_request": 7, "head": "h"},
        [case("a", "0", agent_spend=Spend(calls=1, cost_usd=1))],
    )
    store(run(1, paid, ours))
    store(run(2, paid, ours, verdict="pass", policy=Policy(accept=True), own_spend={}))
    assert (standing(branch="topic")["headline"], standing()["spending"]["cost_usd"]) == ("topic is green", 1)


@pytest.mark.parametrize(("broken", "since"), [("0", "c2"), ("E", "c3")])
def test_a_run_with_an_error_is_blamed_if_the_cases_that_broke_failed_in_it(broken, since):
    store(run(1, {"a": "1", "b": "1", "tolerated": "0"}, verdict="pass"))
    store(run(2, {"a": broken, "b": "E", "tolerated": "0"}, verdict="error"))
    store(run(3, {"a": "0", "b": "1", "tolerated": "0"}))
    assert standing()["headline"] == f"main is red, since {since}"
    assert standing()["failing"][0]["first_bad"] == standing()["first_bad"]


def test_a_green_suite_does_not_hide_a_red_one():
    after("1", "0")
    store(run(3, {"b": "1"}, suite="billing"))
    assert standing()["other_suites"] == [{"suite": "support", "verdict": "fail", "headline": "main is red, since c2"}]


@pytest.mark.parametrize(
    ("conditions", "listed"),
    [
        ({}, []),
        ({"config": "shop.yaml"}, ["support"]),
        ({"directory": "shop"}, ["support"]),
        ({"branch": "topic"}, ["support"]),
        ({"commit": "c2"}, ["support"]),
    ],
)
def test_a_suite_is_not_listed_under_its_former_name(conditions, listed):
    after("1", "0")
    store(run(3, {"a": "1"}, conditions, suite="shop"))
    assert [each["suite"] for each in standing()["other_suites"]] == listed
    assert standing(suite="support")["headline"] == "main is red, since c2"


def test_every_kind_of_run_is_paid_for_once():
    paid = [case("a", "1", agent_spend=Spend(calls=1, cost_usd=1.0))]
    for number, kind in enumerate(["run", "compare", "variant", "draft", "failed", "grade"]):
        store(run(number, paid, kind=kind))
    store(run(9, paid, selection=Selection(shard=Shard(index=1, total=1))))
    assert standing()["spending"]["cost_usd"] == 5


def test_a_case_that_broke_wholly_is_flaky_no_longer():
    store(run(1, {"a": "1"}))
    store(run(2, {"a": "0110101"}, verdict="pass"))
    assert [(each["first_bad"], each["flaky"]) for each in standing()["failing"]] == [(None, True)]
    store(run(3, {"a": "00000000"}))
    found = standing()
    assert [(each["first_bad"], each["flaky"]) for each in found["failing"]] == [(found["first_bad"], False)]


@pytest.mark.parametrize(
    ("rows", "commits"),
    [
        ({"a": "1001", "b": "1100"}, "c2..c3"),
        ({"a": "1000", "b": "1100"}, "c1..c2"),
        ({"a": "10110", "b": "11000"}, "c2..c3"),
        ({"a": "10010", "b": "11100"}, "c3..c4"),
        ({"a": "001", "b": "100"}, "c1..c2"),
        ({"a": "1001", "new": "--00"}, "c2..c3"),
        ({"a": "10001", "b": "11E00"}, "c2..c4"),
    ],
)
def test_what_broke_it_is_the_oldest_cause_that_still_holds(rows, commits):
    for number, column in enumerate(zip(*rows.values(), strict=True), start=1):
        store(run(number, {name: outcome for name, outcome in zip(rows, column, strict=True) if outcome != "-"}))
    found = standing()
    assert found["command"] == f"git log --oneline {commits}"
    assert ("red too" in (found["caveat"] or "")) == (commits != "c1..c2" or rows["a"][0] == "0")


def test_a_miss_that_a_green_run_put_up_with_does_not_keep_the_blame_on_a_mended_commit():
    for number, (a, b) in enumerate(["11", "01", "00", "10"], start=1):
        store(run(number, {"old": "0", "a": a, "b": b}, verdict="pass" if number == 1 else "fail"))
    assert standing()["first_bad"]["commit"] == "c3"


@pytest.mark.parametrize(("kind", "named"), [("limit", []), ("regression", ["a"])])
def test_a_cause_that_is_no_miss_keeps_the_blame(kind, named):
    store(run(1, {"a": "1", "b": "1"}))
    reason = Reason(kind=kind, message="It does more.", cases=named)
    store(run(2, {"a": "1", "b": "1"}, verdict="fail", reasons=[reason]))
    store(run(3, {"a": "1", "b": "0"}, reasons=[reason, Reason(kind="check", message="b missed.", cases=["b"])]))
    assert standing()["first_bad"]["commit"] == "c2"


def test_base_runs_of_its_commits_count_whichever_branch_they_were_made_on():
    store(run(1, {"a": "1"}, {"branch": "merged"}, policy=BASE))
    store(run(2, {"a": "1"}, {"branch": "unmerged", "commit": "x", "previous": "c1"}, policy=BASE))
    store(run(3, {"a": "0"}, {"previous": "c1"}, policy=BASE))
    assert standing()["command"] == standing()["failing"][0]["command"] == "git log --oneline c1..c3"


@pytest.mark.parametrize(
    ("commands", "verdict"),
    [
        (["reset --hard GOOD"], "pass"),
        (["checkout --detach GOOD"], "fail"),
        (["reset --hard GOOD", "reset --hard BAD"], "fail"),
        (["update-ref refs/remotes/origin/main BAD", "reset --hard GOOD"], "fail"),
        (["reset --hard GOOD", "reflog expire --expire=all --all"], "fail"),  # as in a clone that is only behind
    ],
)
def test_a_reset_is_told_from_a_late_run_of_an_old_commit(project, commands, verdict):
    commits = {}
    for name in ("GOOD", "BAD"):
        project.write("prompt.md", name)
        commits[name] = project.commit()
    for number, name in enumerate(["GOOD", "BAD", "GOOD"]):
        store(run(number, {"a": str(int(name == "GOOD"))}, {"commit": commits[name]}, policy=BASE))
    for command in commands:
        project.git(*(commits.get(word, word) for word in command.split()))
    assert standing()["verdict"] == verdict
