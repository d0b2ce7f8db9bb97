"""The short ways that a passing case takes must end where the long ones do."""

from copy import deepcopy
from dataclasses import replace
from itertools import product

import pytest

from evalgate.baseline.evidence import Evidence
from evalgate.baseline.histories import continued
from evalgate.record.run import CaseHistory, CaseResult
from evalgate.record.traffic import TrialTraffic
from evalgate.record.trial import CheckResult, Spend
from evalgate.sampling.tally import Sample, fold, fold_any

PASSED = CheckResult(check="contains", metric="containment", status="pass", score=1, message="", file="f", line=1)
SECOND_CHECKS = [
    PASSED,
    replace(PASSED, score=0.5),
    replace(PASSED, status="fail", score=0, soft=True),
    replace(PASSED, status="unknown", score=None, soft=True),
    replace(PASSED, status="skipped", score=None, skip="no_judge"),
]
PAID = Spend(calls=1, tokens=7, cost_usd=0.25)
PLAIN = Sample(1, True, "pass", [PASSED], output="hello", seconds=0.12345678, agent_spend=PAID, judge_spend=PAID)
DEPARTURES = [
    {},
    {"planned": False},
    {"status": "error", "error": "it broke"},
    {"unfinished": True},
    {"seconds": None},
    {"seconds": 0.0},
    {"agent_spend": Spend()},
    {"agent_spend": Spend(calls=2, tokens=None, cost_usd=None), "user_spend": PAID},
    {"reused": True, "saved_spend": PAID},
    {"traffic": TrialTraffic(source="replayed")},
    {"warnings": ("odd",)},
    {"retried": True},
]


def planned(checks, trials=1):
    fingerprints = [None if check.soft else str(position) for position, check in enumerate(checks)]
    where = {"file": "f", "line": 1, "check_fingerprints": fingerprints}
    return CaseResult(name="a", status="error", trials=trials, passed=0, checks=[], **where)


@pytest.mark.parametrize("departure", DEPARTURES, ids=lambda departure: "-".join(departure))
def test_the_short_fold_gives_what_the_long_one_does(departure):
    for second, trials, ended in product(SECOND_CHECKS, (1, 2), (1, 2)):
        checks = [PASSED, second]
        samples = [PLAIN._replace(number=number, checks=checks, **departure) for number in range(ended)]
        short, long = planned(checks, trials), planned(checks, trials)
        fold(short, samples)
        fold_any(long, samples)
        assert short == long


@pytest.mark.parametrize("second", SECOND_CHECKS)
@pytest.mark.parametrize(("trials", "retried"), [(1, False), (3, True), (40, True)])
def test_a_first_history_is_an_empty_one_continued(second, trials, retried):
    checks = [PASSED, second]
    case = planned(checks, trials)
    fold(case, [PLAIN._replace(number=number, checks=checks, retried=retried) for number in range(trials)])
    with_a_past = replace(deepcopy(case), baseline=CaseHistory(fingerprint="", outcomes="", demands=[1]))
    first, following = Evidence.of(case), Evidence.of(with_a_past)
    assert (first.checks, first.tracks) == (following.checks, following.tracks)
    assert continued(first) == (continued(following) if case.outcomes else None)
