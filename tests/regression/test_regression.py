import random
from copy import deepcopy
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate.gate.verdict import decide
from evalgate.record.run import CaseHistory, Quarantine
from evalgate.regression.histories import inherit
from support.chain import STEADY, blamed, by_name, handed_down, main_with, messages, play, steady_main

TEN = "1" * 10
QUARANTINED = {"a": {"quarantine": Quarantine(until=date(2099, 1, 1), reason="known")}}


@pytest.fixture
def broken_main():
    return play(STEADY | {"a": "0"}, steady_main(a=TEN), base=True)


def test_without_a_baseline_nothing_is_said():
    run = play({"a": "0", "b": "1"})
    assert (run.reasons, run.notices) == ([], [])
    assert [(case.change, case.comparison) for case in run.cases] == [(None, "")] * 2


@pytest.mark.parametrize(("history", "trials"), [(1, 15), (3, 8), (10, 8)])
def test_a_broken_case_blocks_and_is_named(history, trials):
    run = play(STEADY | {"a": "0"}, steady_main(history, a="1" * history), fields={"a": {"line": 7}})
    [reason] = run.reasons
    assert (reason.kind, reason.cases, reason.file, reason.line) == ("regression", ["a"], "cases.yaml", 7)
    assert reason.message.startswith(f"1 case regressed: a (0 of {trials} now, {history} of {history} on main). Fix")
    assert "--accept" in reason.message
    assert by_name(run)["a"].change == "regressed"


@pytest.mark.parametrize("size", [1, 2, 50])
def test_a_suite_that_breaks_entirely_blocks(size):
    names = [f"case_{number}" for number in range(size)]
    assert blamed(play(dict.fromkeys(names, "0"), main_with(dict.fromkeys(names, "111")))) == names


@pytest.mark.parametrize(
    ("before", "script", "change", "comparison"),
    [
        (TEN, "1", None, "1 of 1 now, 10 of 10 on main"),
        (TEN, "001", "flaky", "4 of 6 now, 10 of 10 on main"),
        ("0100", "0", "flaky", "0 of 1 now, 1 of 4 on main"),
        ("0100", "1", None, "1 of 1 now, 1 of 4 on main"),
        ("000", "0", "already_failing", "0 of 1 now, 0 of 3 on main"),
        ("000", "1", "fixed", "1 of 1 now, 0 of 3 on main"),
        (None, "0", "new", "0 of 1 now, no history on main"),
        (TEN, "", None, "no result now, 10 of 10 on main"),
    ],
)
def test_what_is_no_regression_is_put_in_words(before, script, change, comparison):
    run = play(STEADY | {"a": script}, steady_main(a=before) if before else steady_main())
    assert (by_name(run)["a"].change, by_name(run)["a"].comparison) == (change, comparison)
    assert (blamed(run), run.notices) == ([], [])


def test_a_baseline_without_a_branch_is_still_named():
    baseline = steady_main()
    baseline.conditions.branch = None
    assert play(STEADY, baseline).cases[0].comparison == "1 of 1 now, 10 of 10 in the baseline"


def test_a_quarantined_case_is_no_regression():
    run = play(STEADY | {"a": "0"}, steady_main(a=TEN), fields=QUARANTINED)
    assert (run.reasons, run.notices) == ([], [])


def test_a_suspect_that_noise_could_explain_is_a_warning():
    noisy = {f"noisy_{number}": "010" for number in range(20)}
    scripts = {name: "001"[number % 3] for number, name in enumerate(noisy)} | {"a": "0"}
    assert blamed(play(scripts, main_with(noisy | {"a": "011"}))) == ["a"]
    run = play(scripts, main_with(noisy | {"a": "011"}), max_trials=8)
    assert not run.reasons
    assert messages(run.notices).startswith("Undecided: The history is too short to tell whether")
    assert "a (0 of 8 now, 2 of 3 on main)" in messages(run.notices)


def test_a_short_history_is_pointed_out():
    assert "for 19 of 19 cases there are fewer than 3 trials on main" in messages(play(STEADY, steady_main(2)).notices)
    assert not play(STEADY, steady_main(3)).notices


def test_misses_that_pass_on_a_rerun_still_add_up_to_a_slide():
    unsteady = {f"steady_{number}": "01" for number in range(6)}
    run = play(STEADY | unsteady, steady_main())
    assert blamed(run) == list(unsteady)
    assert messages(run.reasons).startswith(
        "The pass rate fell from 100.0% on main to 68.4%, more than chance explains"
    )


def test_every_planned_trial_is_evidence():
    assert not play(STEADY | {"a": "1" * 9 + "0"}, steady_main(a=TEN), trials=10).reasons
    assert blamed(play(STEADY | {"a": "10"}, steady_main(a=TEN), trials=10)) == ["a"]


def test_recorded_transcripts_are_weighed_without_reruns():
    three = dict.fromkeys(["steady_0", "steady_1", "steady_2"], "0")
    assert blamed(play(STEADY | three, steady_main(), rerun=False)) == list(three)
    assert blamed(play(STEADY | {"steady_0": "0"}, steady_main(1), rerun=False)) == ["steady_0"]
    one = play(STEADY | {"steady_0": "0"}, steady_main(3, steady_0="101"), rerun=False)
    assert not one.reasons
    assert "Without reruns there is too little to tell whether 1 case regressed: steady_0" in messages(one.notices)


@pytest.mark.parametrize(
    ("policy", "opening"), [({"accept": True}, "Accepted"), ({"regression": "warn"}, "Not blocking")]
)
def test_a_regression_that_is_let_through_is_listed(policy, opening):
    run = play(STEADY | {"a": "0"}, steady_main(a=TEN), **policy)
    [notice] = run.notices
    assert (run.reasons, notice.level, by_name(run)["a"].change) == ([], "warning", "regressed")
    assert notice.message.startswith(opening)
    assert "a (0 of 8 now, 10 of 10 on main)" in notice.message


def test_a_break_on_main_restarts_that_history_alone(broken_main):
    assert blamed(broken_main) == ["a"]
    assert handed_down(broken_main) == dict.fromkeys(STEADY, TEN + "1") | {"a": "0" * 8}


def test_a_break_on_main_is_no_pull_requests_fault(broken_main):
    run = play(STEADY | {"a": "0"}, broken_main)
    assert (run.reasons, by_name(run)["a"].change, by_name(run)["a"].reruns) == ([], "already_failing", "")


@pytest.mark.parametrize("script", ["0", "10", "1110"])
def test_main_stays_red_while_the_case_usually_fails(broken_main, script):
    run = play(STEADY | {"a": script}, play(STEADY | {"a": script}, broken_main, base=True), base=True)
    assert blamed(run) == ["a"]
    assert "regressed earlier" in messages(run.reasons)


@pytest.mark.parametrize("accept", [False, True])
@pytest.mark.parametrize("between", [STEADY, STEADY | {"a": ""}], ids=["not selected", "errored"])
def test_a_run_that_does_not_measure_a_broken_case_remembers_it(broken_main, between, accept):
    run = play(between, broken_main, base=True, accept=accept)
    assert messages(run.notices) == "This run did not measure 1 case that regressed earlier: a."
    assert blamed(play(STEADY | {"a": "0"}, run, base=True)) == ["a"]


def test_a_pass_beside_an_error_does_not_mend_a_case(broken_main):
    run = play(STEADY | {"a": "1!"}, broken_main, base=True)
    assert inherit(run)[1]["a"].broken


def test_quarantine_lets_main_go_green_and_remembers(broken_main):
    run = play(STEADY | {"a": "0"}, broken_main, rerun=False, fields=QUARANTINED, base=True)
    assert not run.reasons
    assert blamed(play(STEADY | {"a": "0"}, run, base=True)) == ["a"]


@pytest.mark.parametrize(("script", "history"), [("1", "11111111"), ("01", "01111111"), ("00001", "00001111")])
def test_a_fix_turns_main_green_and_is_guarded_at_once(broken_main, script, history):
    run = play(STEADY | {"a": script}, broken_main, base=True)
    assert (run.reasons, by_name(run)["a"].change, handed_down(run)["a"]) == ([], "fixed", history)
    assert by_name(play(STEADY | {"a": "0"}, run))["a"].change == "regressed"


def test_a_case_that_seldom_passed_needs_eight_passes_to_be_fixed():
    lucky, mended = (play({"a": script}, main_with({"a": "0010"}), base=True) for script in ("1110", "1"))
    assert (by_name(lucky)["a"].change, handed_down(lucky)["a"]) == ("flaky", "00101")
    assert (by_name(mended)["a"].change, handed_down(mended)["a"]) == ("fixed", "1" * 8)


@pytest.mark.parametrize("late", [False, True], ids=["with the change", "after main went red"])
def test_after_acceptance_neither_main_nor_a_pull_request_is_red(broken_main, late):
    accepted = play(STEADY | {"a": "0"}, broken_main if late else steady_main(a=TEN), base=True, accept=True)
    assert messages(accepted.notices).startswith("Accepted: 1 case regressed")
    for base in (False, True):
        assert not play(STEADY | {"a": "0"}, accepted, base=base).reasons


def test_a_slide_on_main_restarts_every_history_but_keeps_what_is_broken(broken_main):
    broken_main.unselected["elsewhere"] = CaseHistory(fingerprint="f", outcomes=TEN)
    worse = STEADY | {f"steady_{number}": "01" for number in range(8)}
    run = play(worse, broken_main, base=True)
    assert "The pass rate fell" in messages(run.reasons)
    assert handed_down(run) == {name: script[0] + "11" for name, script in worse.items()} | {
        "elsewhere": "",
        "a": "0" * 8,
    }
    assert not play(worse, run).reasons


def test_an_acceptance_restarts_a_slide_that_main_measures_less_of_and_nothing_for_a_flake():
    def missing(cases):
        return STEADY | {f"steady_{number}": "01" for number in range(cases)}

    assert play(missing(4), steady_main()).reasons
    assert not play(missing(2), steady_main(), base=True).reasons
    assert not play(missing(4), play(missing(2), steady_main(), base=True, accept=True)).reasons
    flaked = play(missing(1), steady_main(), base=True, accept=True)
    assert set(handed_down(flaked).values()) == {TEN + "1", TEN + "0"}
    assert blamed(play(STEADY | {"steady_0": "0"}, flaked)) == ["steady_0"]


def test_accepting_something_else_keeps_the_history():
    assert handed_down(play(STEADY, steady_main(), base=True, accept=True)) == dict.fromkeys(STEADY, TEN + "1")


def test_accepting_a_break_keeps_the_history_of_a_case_that_merely_missed(broken_main):
    run = play(STEADY | {"a": "0", "steady_0": "01"}, broken_main, base=True, accept=True)
    assert handed_down(run)["steady_0"] == TEN + "10"


def test_accepting_an_edit_of_the_suite_keeps_the_history_of_a_case_that_merely_missed():
    baseline = steady_main()
    baseline.conditions.suite_digest = "before the edit"
    run = play(STEADY | {"steady_0": "01"}, baseline, base=True, accept=True)
    assert handed_down(run)["steady_0"] == TEN + "0"


def test_noise_seldom_blocks_along_a_chain_of_base_runs():
    rng = random.Random(1)
    rates = {f"case_{number}": rng.betavariate(0.62, 0.85) for number in range(30)}
    run, red = None, 0
    for _ in range(100):
        scripts = {name: "".join(str(int(rng.random() < rate)) for _ in range(24)) for name, rate in rates.items()}
        run = play(scripts, run, base=True)
        red += bool(run.reasons)
    assert red <= 2


@given(
    st.lists(st.tuples(st.text("01", max_size=10), st.text("01", max_size=8)), max_size=8), st.booleans(), st.booleans()
)
def test_the_result_depends_neither_on_order_nor_on_being_assessed_before(cases, base, accept):
    baseline = main_with({str(number): before for number, (before, _) in enumerate(cases)})
    scripts = {str(number): script for number, (_, script) in enumerate(cases)}
    run = play(scripts, deepcopy(baseline), base=base, accept=accept)
    again = deepcopy(run)
    decide(again)
    assert again == run
    backwards = play(dict(reversed(scripts.items())), baseline, base=base, accept=accept)
    assert (by_name(backwards), set(blamed(backwards))) == (by_name(run), set(blamed(run)))
