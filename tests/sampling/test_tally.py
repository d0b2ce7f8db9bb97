"""The short ways that a passing case takes must end where the long ones do."""

from copy import deepcopy
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from evalgate.baseline.evidence import Evidence
from evalgate.baseline.histories import continued
from evalgate.record.run import CaseHistory, CaseResult
from evalgate.record.traffic import TrialTraffic
from evalgate.record.trial import CheckResult, Spend
from evalgate.sampling.tally import Sample, fold, fold_any

PASSED = CheckResult(check="contains", metric="containment", status="pass", score=1, message="", file="f", line=1)
CHECKS = st.sampled_from(
    [
        PASSED,
        replace(PASSED, score=0.5),
        replace(PASSED, status="fail", score=0, soft=True),
        replace(PASSED, status="unknown", score=None, soft=True),
        replace(PASSED, status="skipped", score=None, skip="no_judge"),
    ]
)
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


@settings(derandomize=True, max_examples=300)
@given(st.just([PASSED, PASSED]) | st.lists(CHECKS, min_size=1, max_size=3), st.sampled_from(DEPARTURES))
def test_one_trial_folds_as_any_number_do(checks, departure):
    samples = [PLAIN._replace(checks=checks, **departure)]
    for trials in (1, 2):
        short, long = planned(checks, trials), planned(checks, trials)
        fold(short, samples)
        fold_any(long, samples)
        assert short == long


@settings(derandomize=True)
@given(st.lists(CHECKS, min_size=1, max_size=3), st.sampled_from([1, 3, 40]), st.booleans())
def test_a_first_history_is_an_empty_one_continued(checks, trials, retried):
    case = planned(checks, trials)
    fold(case, [PLAIN._replace(number=number, checks=checks, retried=retried) for number in range(trials)])
    with_a_past = replace(deepcopy(case), baseline=CaseHistory(fingerprint="", outcomes="", demands=[1]))
    first, following = Evidence.of(case), Evidence.of(with_a_past)
    assert (first.checks, first.tracks) == (following.checks, following.tracks)
    assert continued(first) == (continued(following) if case.outcomes else None)
