from collections import Counter
from itertools import product
from math import isfinite, prod

import pytest

from evalgate.baseline.odds import Tally, a_few_broke, the_suite_slid

SURE = Tally(10, 0, 1, 0)
BROKEN = Tally(10, 0, 0, 8)


def test_nothing_broke_without_a_suspect():
    assert a_few_broke(Counter({SURE: 49, Tally(1, 9, 0, 1): 1})) == (0, set())


def test_the_same_misses_weigh_less_in_a_noisier_suite():
    suspect = Tally(3, 0, 0, 8)
    steady, _ = a_few_broke(Counter({Tally(3, 0, 1, 0): 49, suspect: 1}))
    noisy, _ = a_few_broke(Counter({Tally(1, 2, 0, 1): 25, Tally(2, 1, 1, 4): 12, Tally(3, 0, 1, 5): 12, suspect: 1}))
    assert noisy < 10 < steady


def test_an_unlucky_long_shot_is_not_named_beside_a_broken_case():
    cases = Counter({SURE: 30, Tally(2, 8, 0, 1): 10, Tally(4, 6, 1, 0): 5, Tally(5, 5, 0, 1): 1, BROKEN: 1})
    odds, culprits = a_few_broke(cases)
    assert odds > 10
    assert culprits == {BROKEN}


def test_long_shots_beside_sure_cases_are_noise_even_in_their_thousands():
    # What 2,100 sure cases, 600 that pass 15% of the time and 300 hopeless ones give, with one trial of history.
    cases = Counter({Tally(1, 0, 1, 0): 2113, Tally(0, 1, 0, 1): 734, Tally(0, 1, 1, 0): 76, Tally(1, 0, 0, 8): 25})
    cases.update({Tally(1, 0, 1, misses): round(13.5 * 0.85**misses) for misses in range(1, 8)})
    assert a_few_broke(cases)[0] < 2


@pytest.mark.parametrize("rates", [(0.5, 0.5), (0.9, 0.2), (0.99, 0.7)])
@pytest.mark.parametrize(("history", "planned"), [(1, 1), (3, 1), (2, 3)])
def test_chance_alone_gives_a_slide_even_odds_on_average(rates, history, planned):
    """This is what bounds its false alarms, so it is checked exactly, over every outcome of two cases."""
    trials = ["".join(outcomes) for outcomes in product("01", repeat=history + planned)]
    mean = sum(
        prod(rate ** case.count("1") * (1 - rate) ** case.count("0") for rate, case in zip(rates, suite, strict=True))
        * the_suite_slid(Counter(Tally.of(case[:history], case[history:]) for case in suite))
        for suite in product(trials, repeat=2)
    )
    assert mean == pytest.approx(1)


def test_only_a_slide_downwards_counts():
    down, up = Tally(9, 1, 0, 1), Tally(1, 9, 1, 0)
    assert the_suite_slid(Counter({down: 10})) > 10
    assert the_suite_slid(Counter({down: 10, up: 10})) < 1
    assert the_suite_slid(Counter({up: 10})) < 1


def test_huge_counts_do_not_overflow():
    cases = Counter({BROKEN: 200_000, Tally(10, 0, 0, 5000): 1, Tally(5, 5, 2500, 2500): 1})
    for odds in (a_few_broke(cases)[0], the_suite_slid(cases)):
        assert isfinite(odds)
        assert odds > 10
