"""Thresholds under `block_on: regression`."""

from functools import partial

import pytest

from evalgate.record.run import Shard
from support.chain import Reply, bought, kinds, messages
from support.chain import play as play_any

play = partial(play_any, block_on="regression", thresholds={"right": 0.9})
NAMES = [f"case_{number}" for number in range(10)]


def scoring(*scores):
    """Every case gives these scores in turn, each starting at another one. They all pass."""
    return {
        name: [Reply({"right": scores[(start + trial) % len(scores)]}) for trial in range(12)]
        for start, name in enumerate(NAMES)
    }


def main(scripts):
    return play(scripts, trials=12, base=True)


@pytest.mark.parametrize("base", [False, True])
def test_without_noise_any_shortfall_blocks(base):
    run = play(scoring(0.899), main(scoring(0.9)), base=base)
    assert (kinds(run), run.metrics["right"].status) == (["threshold"], "fail")


def test_one_case_that_scores_lower_is_rerun_before_it_counts_as_free_of_noise():
    def dipping(*scores):
        return play(scoring(0.91) | {"case_0": [Reply({"right": each}) for each in scores]}, main(scoring(0.91)))

    steady, passing = dipping(0.6), dipping(0.6, 0.91)
    assert (kinds(steady), bought(steady)) == (["threshold", "regression"], {"case_0": 7})
    assert (kinds(passing), list(bought(passing))) == ([], ["case_0"])


@pytest.mark.parametrize("base", [False, True])
def test_a_shortfall_within_the_noise_passes_and_says_so(base):
    run = play(scoring(0.78, 1, 0.9), main(scoring(0.8, 1, 0.95)), base=base)
    assert (run.verdict, run.metrics["right"].allowance, bought(run)) == ("pass", "noise", {})
    assert "`right` scored 0.88, under its threshold of 0.9. That is within the suite's noise" in messages(run.notices)
    assert kinds(play(scoring(0.78, 1, 0.9), main(scoring(0.8, 1, 0.95)), block_on="miss")) == ["threshold"]


@pytest.mark.parametrize("accept", [False, True])
def test_a_shortfall_beyond_the_noise_blocks_and_cannot_be_accepted(accept):
    assert kinds(play(scoring(0.7, 0.9, 0.8), main(scoring(0.8, 1, 0.95)), accept=accept)) == ["threshold"]


@pytest.mark.parametrize("low", [scoring(0.7), scoring(0.6, 0.8, 0.7)])
@pytest.mark.parametrize("lately", [False, True])
def test_a_pull_request_is_not_blamed_for_a_low_main_which_stays_red(low, lately):
    baseline = play(low, main(scoring(1)), base=True) if lately else main(low)
    run = play(low, baseline)
    assert (run.verdict, run.metrics["right"].allowance) == ("pass", "as_low_before")
    assert kinds(play(low, baseline, base=True)) == ["threshold"]


def test_a_low_main_is_no_excuse_for_going_lower():
    assert kinds(play(scoring(0.69), main(scoring(0.7)))) == ["threshold"]


def test_a_new_case_that_misses_has_no_excuse():
    noisy = scoring(0.8, 1, 0.95)
    assert kinds(play(noisy | {"new": "0"}, main(noisy))) == ["threshold"]


def test_new_cases_that_pass_make_up_for_nothing_and_are_not_blamed():
    new = {f"new_{number}": "1" for number in range(5)}
    assert kinds(play(scoring(0.6) | new, main(scoring(0.7)))) == ["threshold"]
    assert kinds(play(scoring(0.7) | new, main(scoring(0.7)))) == []


def test_a_shard_reruns_a_case_whose_score_fell():
    scripts = scoring(1) | {"case_0": [Reply({"right": 0.6})]}
    assert bought(play(scripts, main(scoring(1)), shard=Shard(index=1, total=2))) == {"case_0": 7}
