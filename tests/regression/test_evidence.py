import pytest

from evalgate.common.errors import UsageError
from evalgate.record.folder import dump_run, parse_run
from evalgate.record.run import CaseHistory, Metric, Selection, Shard
from evalgate.regression.histories import inherit
from support.chain import STEADY, Reply, by_name, case_result, empty_run, handed_down, main_with, play, steady_main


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


def test_history_keeps_the_last_thirty_planned_trials_through_run_json():
    run = play({"a": "1"}, main_with({"a": "00" + "1" * 27 + "0"}), base=True)
    assert handed_down(parse_run(dump_run(run), "run.json")) == {"a": "0" + "1" * 27 + "01"}
    assert handed_down(play({"a": "0" + "1" * 31}, trials=32)) == {"a": "1" * 30}


@pytest.mark.parametrize("base", [False, True])
def test_reruns_that_follow_a_miss_stay_out_of_history(base):
    run = play(STEADY | {"a": "001"}, steady_main(3, a="111"), base=base)
    assert by_name(run)["a"].reruns.startswith("01")
    assert handed_down(run) == dict.fromkeys(STEADY, "1111") | {"a": "1110"}


@pytest.mark.parametrize(
    ("before", "script", "after"), [("", "101", "101"), ("", "0", "000"), ("1", "101", "110"), ("1", "0001", "100")]
)
def test_a_base_run_tops_history_up_to_three_whatever_the_results(before, script, after):
    assert handed_down(play({"a": script}, main_with({"a": before}), base=True))["a"] == after


def test_cases_that_errored_or_were_not_selected_keep_their_history():
    run = play({"steady_0": "1", "steady_1": ""}, steady_main(3), base=True)
    assert handed_down(run) == dict.fromkeys(STEADY, "111") | {"steady_0": "1111"}


def test_history_holds_the_latest_answer():
    first = play({"a": [Reply({"right": 1}, output="one")]}, base=True)
    second = play({"a": [Reply({"right": 1}, output="two")]}, first, base=True)
    errored = play({"a": "!"}, second, base=True)
    assert by_name(second)["a"].baseline.output == "one"
    assert inherit(errored)[1]["a"].output == "two"


def test_scores_stay_in_step_with_outcomes_and_go_once_they_are_all_full():
    run = play({"a": [Reply({"right": 0.95})]}, main_with({"a": "111"}), base=True)
    assert inherit(run)[1]["a"].scores == {"right": [1, 1, 1, 0.95]}
    run = play({"a": "1"}, run, trials=29, base=True)
    assert inherit(run)[1]["a"].scores == {"right": [0.95] + [1] * 29}
    assert inherit(play({"a": "1"}, run, base=True))[1]["a"].scores == {}
