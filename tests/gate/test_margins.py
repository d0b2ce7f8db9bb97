"""The gate at its margins: runs that only just block, and histories that it would be easy to lose."""

from dataclasses import replace

import pytest

from evalgate.gate.verdict import decide, exit_code
from evalgate.record.run import Baseline, CaseHistory, Selection, Shard
from evalgate.record.trial import Spend
from evalgate.regression.histories import inherit
from support.chain import (
    STEADY,
    blamed,
    by_name,
    first_release_history,
    handed_down,
    main_with,
    messages,
    play,
    steady_main,
)
from support.records import QUARANTINED, case, check, decided

TEN = "1" * 10


def slipping(cases):
    """That many steady cases miss once, and pass on the rerun."""
    return STEADY | {f"steady_{number}": "01" for number in range(cases)}


def test_a_heavy_miss_counts_by_its_weight():
    run = decided(case("a", check(), check("fail", weight=3.0)), thresholds={"containment": 0.3})
    assert (run.verdict, run.metrics["containment"].score) == ("fail", 0.25)


def test_weights_far_apart_neither_overflow_nor_hide_a_miss():
    checks = [check(weight=1e-300), check("fail", weight=1e308), check("fail", weight=1e308)]
    assert decided(case("a", *checks), thresholds={"containment": 0.3}).metrics["containment"].score == 0


def test_gates_that_hold_exit_0_whatever_misses_in_quarantine():
    held = case("b", check("fail"), quarantine=QUARANTINED)
    assert exit_code(decided(case("a", check(gate=True), check(gate=True, weight=0)), held)) == 0


def test_min_score_alone_is_no_metric():
    assert decided(case("a", check(soft=True), check(check="min_score", metric="min_score"))).verdict == "error"


@pytest.mark.parametrize(
    ("agent", "judge", "verdict"), [(None, None, "pass"), (None, 0.6, "error"), (0.6, None, "error")]
)
def test_an_unknown_cost_neither_breaks_the_cap_nor_hides_a_known_one(agent, judge, verdict):
    spent = case("a", check(), agent_spend=Spend(cost_usd=agent), judge_spend=Spend(cost_usd=judge))
    assert decided(spent, policy={"max_cost_usd": 0.5}).verdict == verdict


@pytest.mark.parametrize(
    ("soft", "status"), [(check("error"), "error"), (check("skipped"), "skipped"), (check("skipped", 0.0), "skipped")]
)
def test_a_soft_check_that_gave_no_result_is_no_pass(soft, status):
    assert replace(soft, soft=True).effect == status


@pytest.mark.parametrize("shard", [None, Shard(index=1, total=2)])
def test_a_metric_with_an_error_is_never_shown_as_passed(shard):
    run = decided(case("a", check("error")), thresholds={"containment": 0}, selection=Selection(shard=shard))
    assert run.metrics["containment"].status == "error"


def test_a_regression_and_its_warnings_reach_the_verdict():
    run = decided(case("a", check(), outcomes="0" * 8, baseline=CaseHistory(fingerprint="", outcomes=TEN)))
    run.baseline = Baseline(id="r0", metrics={"containment": 0.5})
    decide(run)
    assert (run.verdict, run.metrics["containment"].baseline) == ("fail", 0.5)
    run.policy.accept = run.policy.no_judge = True
    decide(run)
    assert [notice.message.split()[0] for notice in run.notices if notice.level == "warning"] == ["The", "Accepted:"]


def test_the_same_miss_is_a_regression_among_few_cases_and_a_doubt_among_many():
    """Among many cases, one that is a little flaky is expected to have a bad run now and then."""

    def among(steady):
        names = [f"steady_{number}" for number in range(steady)]
        main = main_with(dict.fromkeys(names, TEN) | {"a": "11110"})
        return play(dict.fromkeys(names, "1") | {"a": "0"}, main, max_trials=8)

    assert blamed(among(5)) == ["a"]
    assert (blamed(among(100)), messages(among(100).notices).split(":")[0]) == ([], "Undecided")


@pytest.mark.parametrize(("slipped", "slid"), [(1, []), (2, ["steady_0", "steady_1"])])
def test_a_break_neither_hides_a_slide_nor_makes_one(slipped, slid):
    run = play(slipping(slipped) | {"a": "0"}, steady_main(a=TEN))
    assert blamed(run) == ["a", *slid]
    assert {each.name for each in run.cases if each.change == "regressed"} == {"a", *slid}


def test_cases_that_seldom_passed_can_still_slide():
    histories = {f"c{number}": "1111000000" for number in range(10)}
    assert blamed(play(dict.fromkeys(histories, "0"), main_with(histories))) == list(histories)


@pytest.mark.parametrize(("base", "accept"), [(True, False), (False, True)])
def test_signs_too_weak_to_block_cost_no_history_unless_main_accepts_them(base, accept):
    run = play(slipping(2), steady_main(), base=base, accept=accept)
    assert (run.reasons, handed_down(run)["steady_9"]) == ([], TEN + "1")


def test_a_branch_forgets_nothing():
    assert handed_down(play(slipping(5), steady_main()))["steady_9"] == TEN


def test_a_quarantined_case_is_no_evidence_of_a_slide_on_main():
    held = {f"steady_{number}": {"quarantine": QUARANTINED} for number in range(5)}
    assert handed_down(play(slipping(5), steady_main(), fields=held, base=True, accept=True))["steady_9"] == TEN + "1"


def test_accepting_a_new_break_restarts_that_history_alone():
    run = play(STEADY | {"a": "0"}, steady_main(a=TEN), base=True, accept=True)
    assert (handed_down(run)["a"], handed_down(run)["steady_9"]) == ("0" * 8, TEN + "1")


def test_a_break_on_main_stays_red_though_it_had_no_reruns():
    main = play(STEADY | {"a": "0"}, steady_main(a=TEN), trials=4, rerun=False, base=True)
    assert blamed(main) == blamed(play(STEADY | {"a": "0"}, main, base=True)) == ["a"]


def test_an_unfinished_case_is_not_mended():
    main = play(STEADY | {"a": "0"}, steady_main(a=TEN), base=True)
    run = play({"a": "1"}, main, base=True)
    run.cases[0].unfinished = 1
    decide(run)
    assert inherit(run)[1]["a"].broken


def test_a_broken_case_is_not_blamed_on_a_pull_request_whatever_its_history_holds():
    main = steady_main(a=TEN)
    main.unselected["a"] = first_release_history(TEN, broken=True)
    run = play(STEADY | {"a": "0"}, main, trials=8)
    assert (run.reasons, by_name(run)["a"].change) == ([], "already_failing")


def test_new_cases_do_not_water_down_a_break():
    run = play({f"new_{number}": "1" for number in range(99)} | {"a": "0"}, main_with({"a": "11110"}))
    assert blamed(run) == ["a"]


def test_a_new_case_that_fails_on_main_is_no_regression():
    run = play(STEADY | {"a": "0"}, steady_main(), base=True)
    assert (run.reasons, inherit(run)[1]["a"].broken) == ([], False)


def test_a_fix_that_eight_trials_confirm_replaces_the_failing_history():
    assert handed_down(play({"a": "1"}, main_with({"a": "0" * 10}), base=True))["a"] == "1" * 8


def test_eight_trials_that_fail_as_usual_keep_the_history():
    assert (
        handed_down(play({"a": "0"}, main_with({"a": "0000001111"}), trials=8, base=True))["a"]
        == "0000001111" + "0" * 8
    )


def test_a_slide_is_caught_with_one_trial_of_history():
    half = STEADY | {f"steady_{number}": "01010101"[number % 2 :] for number in range(19)}
    assert blamed(play(half, steady_main(1)))


def test_a_new_case_may_arrive_with_a_slide():
    assert handed_down(play(slipping(5) | {"new": "1"}, steady_main(), base=True))["new"] == "111"
