import random
from collections import Counter
from math import isfinite

import pytest

from evalgate.regression.breaks import a_few_broke
from evalgate.regression.odds import BLOCKING, Tally
from evalgate.regression.slides import weigh_slide, worth_of_a_trial

SURE = Tally(10, 0, 1, 0)
BROKEN = Tally(10, 0, 0, 8)


def test_nothing_broke_without_a_suspect():
    assert a_few_broke(Counter({SURE: 49, Tally(1, 9, 0, 1): 1}), BLOCKING) == (0, set())


def test_the_same_misses_weigh_less_in_a_noisier_suite():
    suspect = Tally(3, 0, 0, 8)
    steady = Counter({Tally(3, 0, 1, 0): 49, suspect: 1})
    noisy = Counter({Tally(1, 2, 0, 1): 25, Tally(2, 1, 1, 4): 12, Tally(3, 0, 1, 5): 12, suspect: 1})
    assert [a_few_broke(cases, BLOCKING)[1] for cases in (steady, noisy)] == [{suspect}, set()]


def test_an_unlucky_long_shot_is_not_named_beside_a_broken_case():
    cases = Counter({SURE: 30, Tally(2, 8, 0, 1): 10, Tally(4, 6, 1, 0): 5, Tally(5, 5, 0, 1): 1, BROKEN: 1})
    assert a_few_broke(cases, BLOCKING)[1] == {BROKEN}


def test_a_case_that_still_passes_now_and_then_can_be_broken():
    assert a_few_broke(Counter({Tally(30, 0, 1, 0): 49, Tally(30, 0, 1, 6): 1}), BLOCKING)[1] == {Tally(30, 0, 1, 6)}


def test_long_shots_beside_sure_cases_are_noise_even_in_their_thousands():
    # What 2,100 sure cases, 600 that pass 15% of the time and 300 hopeless ones give, with one trial of history.
    cases = Counter({Tally(1, 0, 1, 0): 2113, Tally(0, 1, 0, 1): 734, Tally(0, 1, 1, 0): 76, Tally(1, 0, 0, 8): 25})
    cases.update({Tally(1, 0, 1, misses): round(13.5 * 0.85**misses) for misses in range(1, 8)})
    assert a_few_broke(cases, BLOCKING)[0] < 2
    assert weigh_slide(cases).odds < 2


@pytest.mark.parametrize("rate", [0.1, 0.44, 0.7, 0.93])
@pytest.mark.parametrize("history", [1, 3, 30])
def test_rerunning_only_the_cases_with_the_best_history_makes_no_slide(rate, history):
    """They were merely lucky, so they do worse now. A test that took their history at its word would block."""
    rng, cases = random.Random(1), Counter()
    for _ in range(2000):
        before = "".join("01"[rng.random() < rate] for _ in range(history))
        trials = 8 if before.count("1") > rate * history else 1
        cases[Tally.of(before, "".join("01"[rng.random() < rate] for _ in range(trials)))] += 1
    assert weigh_slide(cases).odds < BLOCKING


def test_only_a_slide_downwards_counts():
    down, up = Tally(9, 1, 0, 1), Tally(1, 9, 1, 0)
    assert weigh_slide(Counter({down: 10})).odds > BLOCKING
    assert weigh_slide(Counter({up: 10})).odds < 1


def test_reliable_cases_with_few_trials_are_worth_the_most():
    ranked = [Tally(30, 0, 1, 0), Tally(30, 0, 7, 0), Tally(20, 10, 1, 0), Tally(10, 20, 1, 0)]
    assert sorted(ranked, key=worth_of_a_trial, reverse=True) == ranked
    assert worth_of_a_trial(Tally(0, 3, 1, 0)) == worth_of_a_trial(Tally(2, 28, 0, 1)) == 0


def test_huge_counts_do_not_overflow():
    cases = Counter({BROKEN: 200_000, Tally(10, 0, 0, 5000): 1, Tally(5, 5, 2500, 2500): 1})
    for odds in (a_few_broke(cases, BLOCKING)[0], weigh_slide(cases).odds):
        assert isfinite(odds)
        assert odds > BLOCKING
