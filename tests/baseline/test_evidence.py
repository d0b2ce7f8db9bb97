import pytest

from evalgate.baseline.evidence import inherit
from evalgate.common.errors import UsageError
from evalgate.record.folder import dump_run, parse_run
from evalgate.record.run import CaseHistory, Metric, Selection, Shard
from support.chain import STEADY, by_name, case_result, empty_run, handed_down, main_with, play, steady_main


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"kind": "failed"}, "--failed"),
        ({"kind": "grade"}, "grade"),
        ({"kind": "compare"}, "compare"),
        ({"selection": Selection(shard=Shard(index=1, total=2))}, "merge"),
    ],
)
def test_only_a_whole_run_is_a_baseline(fields, why):
    with pytest.raises(UsageError, match=f"r1 cannot be a baseline.*{why}"):
        inherit(empty_run(**fields))


def test_a_baseline_gives_its_branch_and_measured_scores():
    metrics = {"containment": Metric(score=0.0, threshold=None), "judge": Metric(score=None, threshold=0.5)}
    origin, _ = inherit(empty_run(metrics=metrics))
    assert (origin.id, origin.branch, origin.metrics) == ("r1", "main", {"containment": 0.0})


def test_a_run_that_the_gate_never_saw_passes_on_what_it_inherited():
    past = CaseHistory(fingerprint="f", outcomes="101")
    assert inherit(empty_run(cases=[case_result("a", "1", baseline=past), case_result("b", "1")]))[1] == {"a": past}


def test_history_keeps_the_last_ten_planned_trials_through_run_json():
    run = play({"a": "1"}, main_with({"a": "0011111110"}), base=True)
    assert handed_down(parse_run(dump_run(run), "run.json")) == {"a": "0111111101"}
    assert handed_down(play({"a": "0" + "1" * 11}, trials=12)) == {"a": "1" * 10}


@pytest.mark.parametrize("base", [False, True])
def test_reruns_that_follow_a_miss_stay_out_of_history(base):
    run = play({"a": "0001"}, main_with({"a": "111"}), base=base)
    assert by_name(run)["a"].reruns == "001"
    assert handed_down(run) == {"a": "1110"}


@pytest.mark.parametrize(
    ("before", "script", "reruns", "after"),
    [("", "101", "01", "101"), ("", "0", "00", "000"), ("1", "10", "0", "110"), ("1", "00001", "0001", "100")],
)
def test_a_base_run_tops_history_up_to_three_whatever_the_results(before, script, reruns, after):
    run = play({"a": script}, main_with({"a": before}), base=True)
    assert (by_name(run)["a"].reruns, handed_down(run)["a"]) == (reruns, after)


def test_cases_that_errored_or_were_not_selected_keep_their_history():
    run = play({"steady_0": "1", "steady_1": ""}, steady_main(3), base=True)
    assert handed_down(run) == dict.fromkeys(STEADY, "111") | {"steady_0": "1111"}


def test_history_holds_the_latest_answer():
    first = play({"a": "1"}, fields={"a": {"output": "one"}}, base=True)
    second = play({"a": "1"}, first, fields={"a": {"output": "two"}}, base=True)
    errored = play({"a": ""}, second, base=True)
    assert by_name(second)["a"].baseline.output == "one"
    assert inherit(errored)[1]["a"].output == "two"


def test_scores_stay_in_step_with_outcomes_and_go_once_they_are_all_full():
    run = play({"a": "01"}, main_with({"a": "111"}), fields={"a": {"scores": {"judge": [0.5, 0.9]}}}, base=True)
    assert inherit(run)[1]["a"].scores == {"judge": [1, 1, 1, 0.5]}
    run = play({"a": "1"}, run, trials=9, base=True)
    assert inherit(run)[1]["a"].scores == {"judge": [0.5] + [1] * 9}
    assert inherit(play({"a": "1"}, run, base=True))[1]["a"].scores == {}
