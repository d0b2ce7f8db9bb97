"""Which trials a run buys, and when it stops."""

import random

import pytest

from evalgate.record.run import Shard
from support.chain import (
    STEADY,
    Reply,
    blamed,
    bought,
    by_name,
    handed_down,
    kinds,
    main_with,
    messages,
    play,
    steady_main,
)

TEN = "1" * 10


def drawn(rates, rng, length=8):
    return {name: "".join("01"[rng.random() < rate] for _ in range(length)) for name, rate in rates.items()}


@pytest.mark.parametrize("size", [1, 3, 50])
def test_a_run_without_a_miss_buys_nothing(size):
    names = [f"case_{number}" for number in range(size)]
    assert bought(play(dict.fromkeys(names, "1"), main_with(dict.fromkeys(names, "101")))) == {}


@pytest.mark.parametrize(
    ("before", "script", "on_a_branch", "on_base"),
    [
        (TEN, "01", 2, 2),
        (TEN, "0", 7, 7),
        ("1010", "0", 23, 23),
        (TEN, "0!", 0, 0),
        ("100", "0", 0, 0),
        ("100", "1", 0, 7),
        ("100", "10", 0, 1),
        (None, "0", 0, 2),
    ],
)
def test_how_often_one_case_is_rerun(before, script, on_a_branch, on_base):
    steady = {f"steady_{number}": "1" for number in range(60)}
    baseline = main_with(dict.fromkeys(steady, TEN) | ({"a": before} if before else {}))
    for base, reruns in ((False, on_a_branch), (True, on_base)):
        assert bought(play(steady | {"a": script}, baseline, base=base)) == ({"a": reruns} if reruns else {})


def test_a_doubt_about_the_suite_is_settled_with_the_cases_that_say_the_most():
    histories = {f"sure_{n}": TEN for n in range(8)} | {f"poor_{n}": "1000000000" for n in range(8)} | {"no": "0" * 10}
    scripts = {name: history[1] for name, history in histories.items()} | {"sure_0": "01", "sure_1": "01"}
    run = play(scripts, main_with(histories))
    assert (run.verdict, run.notices) == ("pass", [])
    assert set(bought(run)) == {f"sure_{n}" for n in range(8)}


def test_buying_catches_a_slide_that_one_trial_of_each_case_would_miss():
    rng, caught = random.Random(1), {1: 0, 8: 0}
    for _ in range(20):
        rates = {f"case_{number}": rng.betavariate(0.62, 0.85) for number in range(50)}
        histories, scripts = drawn(rates, rng, 30), drawn({name: 0.8 * rate for name, rate in rates.items()}, rng)
        for max_trials in caught:
            caught[max_trials] += bool(play(scripts, main_with(histories), max_trials=max_trials).reasons)
    assert caught[1] <= 10 < 16 <= caught[8]


@pytest.mark.parametrize(("max_trials", "trials", "reruns"), [(1, 1, 0), (3, 1, 2), (3, 5, 0), (30, 1, 7)])
def test_max_trials_bounds_a_case_and_is_not_used_up_on_a_plain_break(max_trials, trials, reruns):
    run = play(STEADY | {"a": "0"}, steady_main(a=TEN), max_trials=max_trials, trials=trials)
    assert bought(run) == ({"a": reruns} if reruns else {})


def test_more_trials_settle_what_eight_leave_undecided():
    steady = {f"steady_{number}": "1" for number in range(100)}
    baseline = main_with(dict.fromkeys(steady, TEN) | {"a": "11110"})
    assert [blamed(play(steady | {"a": "0"}, baseline, max_trials=most)) for most in (8, 30)] == [[], ["a"]]


def test_a_doubt_that_is_left_warns_or_blocks():
    def run(**policy):
        return play(STEADY | {"a": "0"}, steady_main(3, a="101"), max_trials=1, **policy)

    assert (run().verdict, by_name(run())["a"].change, run().notices[0].level) == ("pass", "undecided", "warning")
    assert (kinds(run(undecided="block")), by_name(run(undecided="block"))["a"].blocking) == (["undecided"], True)
    assert run(undecided="block", accept_only=["regression"]).verdict == "pass"


@pytest.mark.parametrize(
    ("cap", "shard", "reruns"), [(20, None, 0), (21, None, 1), (23.5, None, 3), (44, Shard(index=1, total=2), 2)]
)
def test_buying_stops_before_the_cost_cap(cap, shard, reruns):
    scripts = {name: [Reply({"right": float(script)}, cost_usd=1)] for name, script in (STEADY | {"a": "0"}).items()}
    run = play(scripts, steady_main(a=TEN), max_cost_usd=cap, shard=shard)
    assert (sum(bought(run).values()), run.verdict != "error") == (reruns, True)
    assert f"No more trials were run, to stay under `max_cost_usd: {cap}`" in messages(run.notices)


def test_the_cap_holds_when_the_planned_trials_were_free():
    scripts = {name: [Reply({"right": 0}, cost_usd=cost) for cost in (0, 1)] for name in STEADY}
    assert play(scripts, steady_main(), max_cost_usd=5).agent_spend.cost_usd == 5


def replayed(outcome, origin="repeated"):
    return Reply({"right": outcome}, origin=origin)


def test_a_run_that_repeats_the_baseline_buys_nothing_and_passes_whatever_its_misses():
    baseline = main_with(dict.fromkeys(STEADY, "1" * 9 + "0"))
    options = {"block_on": "regression", "undecided": "block", "thresholds": {"right": 0.8}}
    run = play({name: [replayed(0)] for name in STEADY}, baseline, **options)
    assert (run.verdict, bought(run), handed_down(run)) == ("pass", {}, handed_down(baseline))


def test_a_replayed_pass_that_misses_is_a_suspect():
    scripts = {name: [replayed(1)] for name in STEADY} | {"a": [replayed(0, "replayed"), "0"]}
    run = play(scripts, steady_main(a=TEN))
    assert (blamed(run), list(bought(run))) == (["a"], ["a"])


def test_a_replaying_run_stops_buying_at_a_conclusive_break():
    broken = {name: [replayed(0, "continued"), "0"] for name in "abc"}
    scripts = {f"replayed_{number}": [replayed(1)] for number in range(27)} | broken
    run = play(scripts, main_with(dict.fromkeys(scripts, "111")))
    assert (blamed(run), bought(run)) == (["a", "b", "c"], dict.fromkeys("abc", 1))


def test_replayed_cases_do_not_water_down_a_slide_in_the_live_ones():
    replays = {f"replayed_{number}": [replayed(1)] for number in range(300)}
    live = {name: "01101110"[number % 4 :] for number, name in enumerate(STEADY)}
    assert blamed(play(replays | live, main_with(dict.fromkeys(replays | live, "1111111110"))))
