import json
from copy import deepcopy
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate.gate.verdict import decide
from evalgate.pipeline.merge import combine
from evalgate.record.run import Baseline, CaseHistory, Conditions, Selection, Shard
from support import records
from support.records import WEAKENING, case, check, decided


def merged(shards):
    run, _ = combine(shards)
    decide(run)
    return run


def shard(index, total, *cases, **fields):
    return decided(*cases, selection=Selection(shard=Shard(index=index, total=total)), **fields)


@given(records.cases(), records.THRESHOLDS, st.integers(1, 4), st.booleans(), st.booleans(), st.data())
def test_merging_gives_the_verdict_and_the_figures_of_one_run(cases, thresholds, total, weakened, base, data):
    for each in cases:
        each.baseline = CaseHistory(fingerprint="", outcomes=data.draw(st.sampled_from(["1" * 10, "101", "0"])))
        each.outcomes, each.reruns = {"pass": ("1", ""), "fail": ("0", "0" * 7)}.get(each.status, ("", ""))
    shared = {
        "thresholds": thresholds,
        "weakenings": [WEAKENING] * weakened,
        "baseline": Baseline(id="b"),
        "policy": {"base": base},
    }
    shards = [shard(index + 1, total, *deepcopy(cases[index::total]), **shared) for index in range(total)]
    whole = decided(*cases, **shared)
    assert replace(merged(data.draw(st.permutations(shards))), id=whole.id, started=whole.started) == whole


@pytest.mark.parametrize(
    ("second", "complaint"),
    [
        ([], "these are missing: 2"),
        ([shard(2, 2), shard(2, 2)], "given 2 times"),
        ([shard(2, 3)], "number of shards"),
        ([shard(2, 2, suite="other")], "their suite"),
        ([shard(2, 2, conditions=Conditions(commit="other"))], "their commit"),
        ([shard(2, 2, conditions=Conditions(suite_digest="other"))], "config or cases"),
        ([shard(2, 2, policy={"no_judge": True})], "their flags"),
        ([shard(2, 2, baseline=Baseline(id="b"))], "their flags"),
        ([decided(selection=Selection(tags=["smoke"], shard=Shard(index=2, total=2)))], "their selection"),
        ([shard(2, 2, interrupted=True)], "was interrupted"),
        ([shard(2, 2, faults=["killed"])], "Shard 2: killed"),
    ],
)
def test_shards_that_are_not_one_whole_run_are_an_error(second, complaint):
    run = merged([shard(1, 2, case("a", check())), *second])
    assert run.verdict == "error"
    assert complaint in run.reasons[0].message


@pytest.mark.parametrize("part", ["`$PORT` in the agent's URL", "the lock files", "evalgate's version or platform"])
def test_shards_may_differ_in_what_watch_does_not_name(part):
    shards = [shard(n, 2, case(f"c{n}", check()), conditions=Conditions(watched={part: str(n)})) for n in (1, 2)]
    assert merged(shards).verdict == "pass"


def test_shards_and_merge_through_the_command(project):
    cases = [{"name": name, "run": {"prompt": name}, "expect": {"contains": "good"}} for name in ("good", "bad")]
    project.suite(cases, thresholds={"containment": 0.6})
    shards = [project.run("--shard", f"{index}/3") for index in (1, 2, 3)]
    assert [(each.code, each.run["verdict"]) for each in shards] == [(0, "partial")] * 3
    assert "not decided yet" in shards[2].stdout
    whole = project.run(*(each.folder for each in shards), "--json", command="merge")
    assert (whole.code, json.loads(whole.stdout)["metrics"]["containment"]["score"], len(whole.trials)) == (1, 0.5, 2)
    assert project.run(shards[0].folder, "absent", "--report-only", command="merge").code == 3
    assert project.evalgate("merge", shards[0].folder, "--out", shards[0].folder).code == 2
    assert shards[0].run["verdict"] == "partial"
