"""History for each check, and `block_on: regression` where a metric has no threshold."""

from functools import partial

import pytest

from evalgate.record.run import CaseHistory, Shard
from evalgate.regression.histories import inherit
from support.chain import STEADY, blamed, bought, by_name, checks, first_release_history, kinds, main_with, messages
from support.chain import play as play_any

play = partial(play_any, block_on="regression", thresholds={})


def main(trials=10, **scripts):
    return play(STEADY | scripts, trials=trials, base=True)


def test_without_a_baseline_every_miss_blocks():
    assert kinds(play(STEADY | {"a": "0"})) == kinds(play(STEADY | {"a": "0"}, base=True)) == ["check"]


@pytest.mark.parametrize("base", [False, True])
@pytest.mark.parametrize(("before", "now", "change"), [("1", "01", "flaky"), ("0", "0", "already_failing")])
def test_an_old_miss_is_listed_and_does_not_block(before, now, change, base):
    run = play(STEADY | {"a": now}, main(a=before), base=base)
    assert (run.verdict, by_name(run)["a"].change, run.metrics["right"].status) == ("pass", change, "pass")
    assert kinds(play(STEADY | {"a": now}, main(a=before), base=base, block_on="miss")) == ["check"]


def test_a_break_blocks_as_a_regression_alone():
    run = play(STEADY | {"a": "0"}, main(a="1"))
    assert (kinds(run), run.metrics["right"].status) == (["regression"], "fail")
    assert play(STEADY | {"a": "0"}, main(a="1"), accept_only=["regression"]).verdict == "pass"
    assert play(STEADY | {"a": "0"}, main(a="1"), accept_only=["weakening"]).verdict == "fail"


def test_a_miss_by_a_new_case_or_check_blocks():
    assert kinds(play(STEADY | {"a": "01010101"}, main())) == ["check"]
    run = play(STEADY | {"a": checks(right="0", tone="010")}, main(a="0"))
    assert messages(run.reasons) == "1 case missed a check without history in `tone`, which has no threshold: a."


@pytest.mark.parametrize("other", ["0", "01" * 5])
@pytest.mark.parametrize("block_on", ["miss", "regression"])
def test_a_check_that_already_misses_hides_no_break_in_another(other, block_on):
    baseline = main(a=checks(right=other, safe="1"))
    run = play(STEADY | {"a": checks(right="0", safe="0")}, baseline, block_on=block_on)
    assert blamed(run) == ["a"]
    assert by_name(run)["a"].comparison == "`safe` passed 0 of 8 now, 10 of 10 on main"


def test_a_new_case_that_passes_most_of_eight_trials_does_not_block_and_its_rate_is_shown():
    run = play(STEADY | {"a": "01011"}, main())
    assert (kinds(run), by_name(run)["a"].comparison) == ([], "6 of 8 now, no history on main")
    assert by_name(play(STEADY | {"a": "0"}, main()))["a"].reruns == "000"


def test_checks_that_miss_together_count_once():
    def with_checks(number):
        names = [f"check_{each}" for each in range(number)]
        baseline = main(3, a=checks(**{name: "1" * (each % 3) + "01" for each, name in enumerate(names)}))
        return play(STEADY | {"a": checks(**dict.fromkeys(names, "0"))}, baseline, max_trials=1)

    assert not with_checks(12).reasons


def test_a_check_that_always_fails_hides_no_slide_in_the_others():
    baseline = play({name: checks(right="1", hopeless="0") for name in STEADY}, trials=10, base=True)
    scripts = {name: checks(right="01010101"[n % 2 :], hopeless="0") for n, name in enumerate(STEADY)}
    assert "The pass rate of `right` fell from 100.0% on main to 47.4%" in messages(play(scripts, baseline).reasons)


def test_a_guardrail_that_begins_to_miss_now_and_then_is_not_lost_in_a_noisy_metric():
    def noisy(slipping):
        rows = {f"c{n}": {"right": ("01" * 9)[n % 2 :], "safe": "01" if n < slipping else "1"} for n in range(40)}
        return {name: checks(**row) for name, row in rows.items()}

    baseline = play(noisy(0), trials=16, base=True)
    assert "The pass rate of `safe` fell from 100.0% on main to 90.0%" in messages(play(noisy(4), baseline).reasons)
    assert not play(noisy(0), baseline).reasons


def test_a_check_that_breaks_on_main_leaves_the_others_guarded():
    def run(baseline, **policy):
        return lambda **scripts: play(STEADY | {"a": checks(**scripts)}, baseline, **policy)

    broken = run(main(a=checks(right="1", safe="1")), base=True)(right="0", safe="1")
    assert blamed(broken) == blamed(run(broken, base=True)(right="0", safe="1")) == ["a"]
    assert run(broken)(right="0", safe="1").verdict == "pass"
    assert blamed(run(broken)(right="0", safe="0")) == ["a"]
    assert run(broken, base=True)(right="1", safe="1").verdict == "pass"


def test_only_the_checks_that_missed_store_their_outcomes():
    histories = inherit(main(3, a=checks(right="101", safe="1")))[1]
    assert (histories["a"].checks, histories["steady_0"].checks) == ({"right": "101", "safe": None}, {"right": None})


def test_a_new_check_is_topped_up_on_main_and_the_old_one_keeps_its_history():
    run = play(STEADY | {"a": checks(right="1", tone="1")}, main(a="1"), base=True)
    assert (bought(run), inherit(run)[1]["a"].checks) == ({"a": 2}, {"right": None, "tone": "111"})


def test_a_history_of_whole_cases_carries_on_for_each_check():
    released = main_with(dict.fromkeys(STEADY, "1" * 10))
    released.unselected["a"] = first_release_history("0" * 10, scores={"right": [0.0] * 10})
    assert blamed(play(STEADY | {"a": checks(right="0", safe="0")}, released)) == ["a"]
    following = play(STEADY | {"a": checks(right="0", safe="1")}, released, base=True)
    assert (following.verdict, inherit(following)[1]["a"].checks) == ("pass", {"right": "0" * 11, "safe": None})


def test_a_gate_blocks_however_long_it_has_missed_and_the_report_says_so():
    run = play(STEADY | {"a": checks(gate="0"), "b": "!"}, main(a=checks(gate="0"), b="!"))
    assert kinds(run) == ["error", "gate"]
    assert all("That is so on main too. Mend it on main first" in reason.message for reason in run.reasons)
    assert "too" not in messages(play(STEADY | {"a": checks(gate="0")}, main(a=checks(gate="1"))).reasons)


def test_a_shard_leaves_an_old_check_to_the_merge():
    assert play(STEADY | {"a": "0"}, main(a="1"), shard=Shard(index=1, total=2)).verdict == "partial"


@pytest.mark.parametrize("policy", [{}, {"block_on": "miss", "thresholds": {"right": 0}}, {"max_trials": 1}])
def test_a_chain_of_branch_runs_never_takes_a_break_for_normal(policy):
    run, broken = main(3, a="1"), STEADY | {"a": "0"}
    for _ in range(8):
        run = play(broken, run, undecided="block", **policy)
        assert run.verdict == "fail"


def test_nor_a_new_case_that_misses():
    first = play(STEADY | {"a": "0"}, main())
    assert kinds(play(STEADY | {"a": "0"}, first)) == ["check"]


def test_a_case_whose_checks_were_all_soft_lends_no_history_to_one_that_counts():
    before = main()
    before.unselected["a"] = CaseHistory(fingerprint="f", demands=[1], outcomes="111")
    assert kinds(play(STEADY | {"a": "0"}, before, rerun=False)) == ["check"]
