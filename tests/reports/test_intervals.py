import random
from statistics import fmean

import pytest

from evalgate.reports.recommendation import difference_interval, rate_interval, student_quantile


def rates(chances, trials, rng):
    return [sum(rng.random() < chance for _ in range(trials)) / trials for chance in chances]


def test_with_one_trial_a_case_it_is_wilsons_interval():
    assert rate_interval([1] * 8 + [0] * 2, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)


@pytest.mark.parametrize("cases", [[1, 1, 0, 1], [1, 1, 1], [0]])
def test_repeating_cases_that_never_vary_adds_no_certainty(cases):
    assert rate_interval(cases, 100 * len(cases)) == rate_interval(cases, len(cases))


@pytest.mark.parametrize(("cases", "trials"), [(8, 1), (20, 4), (50, 8)])
def test_the_interval_holds_the_true_rate_when_cases_differ_in_difficulty(cases, trials):
    rng = random.Random(1)
    suites = (rates([rng.betavariate(0.7, 0.3) for _ in range(cases)], trials, rng) for _ in range(500))
    intervals = (rate_interval(suite, cases * trials) for suite in suites)
    assert fmean(low <= 0.7 <= high for low, high in intervals) > 0.92


@pytest.mark.parametrize(("cases", "trials", "rivals"), [(5, 1, 1), (30, 1, 1), (30, 4, 1), (30, 1, 5)])
def test_variants_that_are_the_same_are_seldom_told_apart(cases, trials, rivals):
    rng = random.Random(2)

    def finds_a_difference():
        first, *others = (rates([0.6] * cases, trials, rng) for _ in range(rivals + 1))
        paired = ([a - b for a, b in zip(other, first, strict=True)] for other in others)
        return any(low > 0 or high < 0 for low, high in (difference_interval(each, rivals) for each in paired))

    assert fmean(finds_a_difference() for _ in range(500)) < 0.065


@pytest.mark.parametrize(("wins", "ties", "clear"), [(1, 0, False), (4, 0, False), (6, 0, True), (8, 92, True)])
def test_a_few_wins_prove_nothing(wins, ties, clear):
    low, _ = difference_interval([1] * wins + [0] * ties, 1)
    assert (low > 0) == clear


@pytest.mark.parametrize(
    ("risk", "degrees", "tabled"),
    [
        (0.05, 1, 12.706),
        (0.05, 2, 4.303),
        (0.005, 6, 4.317),
        (0.001, 3, 12.924),
        (0.01, 29, 2.756),
        (0.05, 1000, 1.962),
    ],
)
def test_the_quantile_is_students(risk, degrees, tabled):
    assert student_quantile(risk, degrees) == pytest.approx(tabled, abs=5e-4)
