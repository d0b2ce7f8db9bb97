from copy import deepcopy
from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate.gate.verdict import decide, exit_code
from evalgate.record.run import Quarantine, Selection, Shard
from evalgate.record.trial import Spend
from support import records
from support.records import QUARANTINED, WEAKENING, case, check, decided

GOOD = case("good", check())
LENIENT = {"containment": 0.1}


def kinds(run):
    return [reason.kind for reason in run.reasons]


def share_passing(passes, total, threshold):
    cases = [case(f"c{n}", check("pass" if n < passes else "fail")) for n in range(total)]
    return decided(*cases, thresholds={"containment": threshold})


@pytest.mark.parametrize(
    ("passes", "total", "threshold", "verdict"),
    [(55, 100, 0.55, "pass"), (199, 250, 0.8, "fail"), (4, 5, 0.8, "pass"), (0, 3, 0, "pass"), (999, 1000, 1, "fail")],
)
def test_a_metric_is_held_to_its_threshold(passes, total, threshold, verdict):
    assert share_passing(passes, total, threshold).verdict == verdict


def test_float_error_passes_and_the_least_real_shortfall_does_not():
    assert decided(case("a", check("fail", 0.7 - 0.4)), thresholds={"containment": 0.3}).verdict == "pass"
    assert decided(case("a", check("fail", 0.3 - 1e-9)), thresholds={"containment": 0.3}).verdict == "fail"


def test_a_missed_threshold_names_its_cases_and_its_line():
    run = share_passing(199, 250, 0.8)
    [reason] = run.reasons
    assert reason.message.startswith("`containment` scored 0.796, under its threshold of 0.8; 51 cases missed: c199,")
    assert (reason.kind, len(reason.cases), reason.file, reason.line) == ("threshold", 51, "evalgate.yaml", 3)
    assert [each.name for each in run.cases if each.blocking] == reason.cases


def test_a_threshold_holds_even_when_every_check_reaches_its_own_bar():
    assert kinds(decided(case("a", check("pass", 0.75)), thresholds={"containment": 0.8})) == ["threshold"]


def test_each_threshold_is_looked_at():
    run = decided(case("a", check(), check("fail", metric="tone")), thresholds={"containment": 1, "tone": 0.5})
    assert kinds(run) == ["threshold"]


def test_a_metric_is_the_mean_of_each_case_s_weighted_mean():
    run = decided(case("a", check(weight=3.0), check("fail")), case("b", check("fail", 0.5)), thresholds=LENIENT)
    assert run.metrics["containment"].score == (0.75 + 0.5) / 2


def test_without_a_threshold_every_check_must_pass():
    run = decided(GOOD, case("b", check("fail", 0.99)), thresholds={"tool_use": 0})
    assert (run.verdict, kinds(run), run.reasons[0].cases) == ("fail", ["check"], ["b"])
    assert (run.metrics["containment"].status, run.metrics["tool_use"].score) == ("fail", None)


@pytest.mark.parametrize(
    "miss", [check("fail", gate=True), check("skipped", 0.0, gate=True), check("fail", gate=True, weight=0)]
)
def test_a_gate_or_min_score_blocks_whatever_the_thresholds(miss):
    assert kinds(decided(GOOD, case("b", check(), miss), thresholds=LENIENT)) == ["gate"]


def test_checks_that_stop_cut_off_score_0():
    run = decided(case("a", check(), check("skipped", 0.0)))
    assert (run.verdict, run.metrics["containment"].score) == ("fail", 0.5)


def test_a_soft_miss_is_shown_and_counts_for_nothing():
    soft = [check("fail", soft=True), check("unknown", soft=True), check("fail", 0.25, "tone", soft=True)]
    run = decided(case("a", check(), *soft), thresholds={"containment": 1, "tone": 1})
    assert (run.verdict, run.cases[0].status, run.metrics["containment"].score) == ("pass", "pass", 1)
    assert (run.metrics["tone"].score, run.metrics["tone"].soft) == (0.25, True)


@pytest.mark.parametrize(
    ("troubled", "kind"),
    [
        (case("b", check("error")), "error"),
        (case("b", check("error", soft=True)), "error"),
        (case("b", check("error"), quarantine=QUARANTINED), "error"),
        (case("b", check(), error="the teardown failed"), "error"),
        (case("b", check(), unfinished=1), "error"),
        (case("b", check("unknown")), "unknown"),
        (case("b", check("unknown"), quarantine=QUARANTINED), "unknown"),
    ],
)
@pytest.mark.parametrize("shard", [None, Shard(index=1, total=2)])
def test_an_error_is_never_averaged_away_or_excused(troubled, kind, shard):
    policy = {"report_only": True, "accept": True}
    run = decided(GOOD, troubled, thresholds={"containment": 0}, policy=policy, selection=Selection(shard=shard))
    assert (run.verdict, kinds(run), exit_code(run)) == ("error", [kind], 3)


def test_errors_stay_in_the_mean_and_are_not_booked_as_a_missed_threshold():
    run = decided(GOOD, *(case(name, check("error")) for name in "bcd"), thresholds={"containment": 0.8})
    assert (run.metrics["containment"].score, run.metrics["containment"].errors, kinds(run)) == (0.25, 3, ["error"])


def test_an_error_wins_over_a_miss_and_both_are_reported():
    run = decided(case("a", check("fail"), check("error")))
    assert (exit_code(run), kinds(run)) == (3, ["error", "check"])


@pytest.mark.parametrize(
    "cases",
    [[], [case("a", check(soft=True))], [case("a", check("skipped"))], [case("a", check(), quarantine=QUARANTINED)]],
)
def test_a_run_that_checked_nothing_is_an_error(cases):
    assert decided(*cases, thresholds=LENIENT).verdict == "error"


def test_faults_and_interruption():
    assert exit_code(decided(GOOD, faults=["disk full"])) == 3
    interrupted = decided(GOOD, interrupted=True, policy={"report_only": True})
    assert (interrupted.verdict, exit_code(interrupted)) == ("error", 130)


@pytest.mark.parametrize(("cap", "verdict"), [(1.0, "pass"), (0.99, "error")])
def test_the_cost_cap_holds_for_agent_and_judge_together(cap, verdict):
    spent = replace(GOOD, agent_spend=Spend(calls=1, cost_usd=0.6), judge_spend=Spend(calls=1, cost_usd=0.4))
    assert decided(spent, policy={"max_cost_usd": cap}).verdict == verdict


def test_report_only_turns_1_into_0_and_leaves_the_verdict():
    failing = case("a", check("fail"))
    assert exit_code(decided(failing)) == 1
    run = decided(failing, policy={"report_only": True})
    assert (run.verdict, exit_code(run)) == ("fail", 0)


@pytest.mark.parametrize(
    ("day", "base", "verdict", "warned"),
    [(15, True, "pass", False), (14, False, "pass", True), (14, True, "fail", False)],
)
def test_quarantine_holds_until_its_date(day, base, verdict, warned):
    held = case("b", check("fail"), quarantine=Quarantine(until=date(2027, 1, day), reason="x"))
    run = decided(GOOD, held, policy={"base": base})
    assert (run.verdict, run.metrics["containment"].score) == (verdict, 1)
    assert any("quarantine" in notice.message for notice in run.notices) == warned


@pytest.mark.parametrize(
    ("policy", "verdict"), [({}, "fail"), ({"accept": True}, "pass"), ({"weakening": "warn"}, "pass")]
)
def test_a_weakening_blocks_until_it_is_accepted(policy, verdict):
    run = decided(GOOD, weakenings=[WEAKENING], policy=policy)
    assert run.verdict == verdict
    assert "1 change weakened the suite" in (run.reasons or run.notices)[0].message


def test_accept_waives_no_threshold():
    assert decided(case("a", check("fail")), thresholds=LENIENT, policy={"accept": True}).verdict == "fail"


@pytest.mark.parametrize(
    ("cases", "verdict"),
    [
        ([], "partial"),
        ([case("a", check("fail"))], "partial"),
        ([case("a", check("fail", gate=True))], "fail"),
        ([case("a", check("fail", metric="tone"))], "fail"),
    ],
)
def test_a_shard_decides_only_what_is_certain(cases, verdict):
    run = decided(
        *cases, thresholds=LENIENT, weakenings=[WEAKENING], selection=Selection(shard=Shard(index=1, total=2))
    )
    assert (run.verdict, exit_code(run)) == (verdict, int(verdict == "fail"))


@given(records.cases(), records.THRESHOLDS, st.sampled_from(["fail", "error", "unknown"]), st.data())
def test_adding_an_error_or_a_miss_never_turns_red_into_green(cases, thresholds, status, data):
    before = decided(*deepcopy(cases), thresholds=thresholds)
    index = data.draw(st.integers(0, len(cases) - 1))
    checks = list(cases[index].checks)
    position = data.draw(st.integers(0, len(checks)))  # past the end, the miss is a further check
    if position == len(checks):
        checks.append(check(status, metric=data.draw(records.METRICS)))
    elif checks[position].status == "pass":
        checks[position] = replace(checks[position], status=status, score=0.0 if status == "fail" else None)
    cases[index] = case(cases[index].name, *checks, quarantine=cases[index].quarantine)
    checked_nothing = "Nothing was checked" in "".join(reason.message for reason in before.reasons)
    assert before.verdict == "pass" or checked_nothing or decided(*cases, thresholds=thresholds).verdict != "pass"


@given(records.cases(), records.THRESHOLDS)
def test_deciding_again_changes_nothing(cases, thresholds):
    run = decided(*cases, thresholds=thresholds)
    decide(again := deepcopy(run))
    assert again == run
