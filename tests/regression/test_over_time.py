"""Doubts, acceptances and declines that span several runs of the base branch."""

import pytest

from support.chain import (
    STEADY,
    Reply,
    blamed,
    bought,
    by_name,
    checks,
    handed_down,
    kinds,
    main_with,
    messages,
    play,
    steady_main,
)

TEN = "1" * 10


@pytest.mark.parametrize("history", ["011", "11100", "0110"])
def test_a_case_that_usually_passed_and_never_does_now_blocks(history):
    run = play({"a": "0", "b": "0", "c": "1"}, main_with({"a": history, "b": "0" * 8, "c": "111"}))
    assert (blamed(run), bought(run)["a"]) == (["a"], 23)


def test_a_bought_out_doubt_about_a_case_that_still_passes_ends_in_a_verdict():
    noisy = {f"noisy_{number}": "1101101110" for number in range(9)}
    baseline, others = main_with(noisy | {"a": "0" + "1" * 9}), dict.fromkeys(noisy, "1101" * 2)
    run = play(others | {"a": "00" + "101" * 7 + "0"}, baseline, undecided="block")
    assert (run.reasons, by_name(run)["a"].change, bought(run)["a"]) == ([], "flaky", 23)
    assert blamed(play(others | {"a": "0001" * 6}, baseline)) == ["a"]


def test_accepting_a_break_in_a_small_suite_keeps_the_history_of_a_case_that_flaked():
    run = play({"a": "0", "b": "01", "c": "1"}, main_with(dict.fromkeys("abc", "1" * 12)), base=True, accept=True)
    assert handed_down(run) == {"a": "0" * 8, "b": "1" * 12 + "0", "c": "1" * 13}


def test_an_acceptance_waits_for_the_cases_that_a_base_run_leaves_out():
    some = play(STEADY, steady_main(a=TEN), base=True, accept=True)
    whole = play(STEADY | {"a": "0"}, play(STEADY, some, base=True), base=True)
    assert not whole.reasons
    assert messages(whole.notices).startswith("Accepted: 1 case regressed: a")
    assert blamed(play(STEADY | {"a": "0"}, some)) == ["a"]
    assert blamed(play(STEADY | {"a": "0"}, play(STEADY | {"a": "1"}, some, base=True), base=True)) == ["a"]


def test_a_guardrail_is_not_cleared_by_early_luck():
    baseline = play({"a": checks(forbids="1")}, base=True, trials=10)
    assert blamed(
        play({"a": checks(forbids="10111111" + "01" * 8)}, baseline, trials=2, thresholds={"forbids": 0})
    ) == ["a"]


@pytest.mark.parametrize(("name", "block_on"), [("gate", "regression"), ("right", "miss")])
def test_a_repeated_miss_is_bad_luck_only_if_main_still_passes_at_times(name, block_on):
    def run(script, baseline=None, **options):
        return play({"a": script}, baseline, thresholds={}, block_on=block_on, watch=True, **options)

    repeat = [Reply({name: 0.0}, origin="repeated")]
    unlucky = run(checks(**{name: "00001"}), base=True)
    assert (handed_down(unlucky)["a"], kinds(run(repeat, unlucky))) == ("00001", [])
    broken = run(checks(**{name: "0"}), unlucky, base=True)
    assert kinds(run(repeat, broken)) == ["gate" if name == "gate" else "check"]
    assert not bought(run(checks(**{name: "0"}), broken, base=True))


@pytest.mark.parametrize(("script", "reasons"), [("001" * 8, []), ("0", ["check"])])
def test_a_repeat_is_not_blamed_for_a_fall_on_main_that_leaves_some_passes(script, reasons):
    options = {"thresholds": {}, "block_on": "miss", "watch": True}
    fallen = play({"a": script}, main_with({"a": TEN}), base=True, **options)
    assert blamed(fallen) == ["a"]
    assert kinds(play({"a": [Reply({"right": 0.0}, origin="repeated")]}, fallen, **options)) == reasons


def first_red(history, scripts):
    run = steady_main(30, a=history)
    for number, script in enumerate(scripts, start=1):
        if (run := play(STEADY | {"a": script}, run, base=True)).reasons:
            assert blamed(run) == ["a"]
            assert not play(STEADY | {"a": script}, run, base=True).reasons
            return number
    return None


def test_a_case_that_declines_in_steps_turns_main_red():
    """No step shows by itself, as each miss is followed by passes."""
    steps = [*["1", "1", "01"] * 2, *["1", "0111"] * 2, *["001" * 8] * 8]
    assert first_red("1" * 30, steps[:10]) is None
    assert first_red("1" * 30, steps) is not None


def test_a_total_break_in_a_case_that_mostly_missed_turns_main_red():
    assert first_red("10100" * 6, ["0"] * 15) is not None
    assert first_red("10100" * 6, [("10100" * 6)[start:] for start in range(5)] * 4) is None


def test_a_dip_that_is_over_is_no_decline():
    assert first_red("1" * 15 + "0010" * 3 + "111", ["01", "1"]) is None
