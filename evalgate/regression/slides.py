"""The odds that every case passes less often than it did.

It is a likelihood ratio, so it may be looked at after each round, and the next round chosen from what was seen. No
shape is assumed for the noise: "unchanged" and each slide get the mix of pass rates that suits them best (the
nonparametric maximum likelihood, by expectation-maximisation). The work grows with the distinct tallies alone.
"""

from collections import Counter
from functools import lru_cache
from math import exp, inf, log, pi, sin
from operator import mul, truediv
from typing import NamedTuple

from evalgate.regression.odds import DOUBTFUL, Tally, from_log, log_mean

_A_FIFTH = 0.8  # a slide is the factor by which every pass rate is multiplied
_SLIDES = (0.93, _A_FIFTH, 0.6)
_RULED_OUT = 0.08  # the odds under which a slide of a fifth is no longer looked for
_RATES = [sin(pi / 2 * step / 15) ** 2 for step in range(16)]  # closer near 0 and 1, where trials tell them apart
_CONVERGED = 0.05  # a gain in log likelihood
_MAX_STEPS = 200


class Slide(NamedTuple):
    odds: float  # of a slide of any size
    odds_of_a_fifth: float

    @property
    def is_possible(self) -> bool:
        return self.odds >= DOUBTFUL or self.odds_of_a_fifth > _RULED_OUT


def weigh_slide(cases: Counter[Tally]) -> Slide:
    return _weigh(tuple(sorted(cases.items()))) if cases else Slide(0, 0)


def worth_of_a_trial(tally: Tally) -> float:
    """How much one more trial of a case would say about a slide, for ranking cases. 0 if it is not worth its cost.

    A miss says more the more reliable the case is, and trials say less once they outnumber its history.
    """
    before, now = tally.passed_before + tally.missed_before, tally.passed + tally.missed
    rate = (tally.passed_before + tally.passed + 0.5) / (before + now + 1)
    return rate / (1.1 - rate) / (1 + now / before) ** 2 if tally.passed_before and rate >= 0.25 else 0


@lru_cache(maxsize=4)  # the verdict asks again what the sampler asked last
def _weigh(cases: tuple[tuple[Tally, int], ...]) -> Slide:
    unchanged = _best_fit(cases, 1)
    gains = {kept: _best_fit(cases, kept) - unchanged for kept in _SLIDES}
    return Slide(from_log(log_mean(gains.values())), from_log(gains[_A_FIFTH]))


def _best_fit(cases: tuple[tuple[Tally, int], ...], kept: float) -> float:
    """The log likelihood of all the trials under this slide, with the mix of pass rates that makes it highest."""
    counts = [n for _, n in cases]
    log_scales, by_tally = zip(*(_chances(tally, kept) for tally, _ in cases), strict=True)
    by_rate, total = list(zip(*by_tally, strict=True)), sum(counts)
    mix, fit = [1 / len(_RATES)] * len(_RATES), -inf
    for _ in range(_MAX_STEPS):
        chances = [sum(map(mul, row, mix)) for row in by_tally]
        previous, fit = fit, sum(map(mul, counts, map(log, chances)))
        if fit - previous < _CONVERGED:
            break
        weights = list(map(truediv, counts, chances))
        mix = [share * sum(map(mul, column, weights)) / total for share, column in zip(mix, by_rate, strict=True)]
    return fit + float(sum(map(mul, counts, log_scales)))


@lru_cache(maxsize=8192)
def _chances(tally: Tally, kept: float) -> tuple[float, list[float]]:
    """How likely a case's trials are at each pass rate: the log of the highest chance, and each as a share of it."""
    passed_before, missed_before, passed, missed = tally
    logs = [_log_chance(p, passed_before, missed_before) + _log_chance(p * kept, passed, missed) for p in _RATES]
    top = max(logs)
    return top, [exp(each - top) for each in logs]


def _log_chance(rate: float, passed: int, missed: int) -> float:
    if rate in (0, 1):
        return -inf if (missed if rate else passed) else 0
    return passed * log(rate) + missed * log(1 - rate)
