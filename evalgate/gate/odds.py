"""The odds of "something got worse" against "same agent, same noise", for two ways of getting worse.

Both are likelihood ratios, so stopping a case's reruns at its first pass does not bias them.
"""

from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache
from math import exp, lgamma, log
from typing import NamedTuple, Self


class Tally(NamedTuple):
    """One case's trials, on the baseline and now."""

    passed_before: int
    missed_before: int
    passed: int
    missed: int

    @classmethod
    def of(cls, before: str, now: str) -> Self:
        return cls(before.count("1"), before.count("0"), now.count("1"), now.count("0"))

    @property
    def suspect(self) -> bool:
        return not self.passed and self.passed_before >= self.missed_before


def a_few_broke(cases: Counter[Tally]) -> tuple[float, set[Tally]]:
    suspects = {tally for tally in cases if tally.suspect}
    if not suspects:
        return 0.0, set()

    def fit(broken: float) -> float:
        rows = ([n * x for x in _log_chances(tally, broken)] for tally, n in sorted(cases.items()))
        return _log_mean(map(sum, zip(*rows, strict=True)))

    return _odds(_log_mean([fit(min(0.5, few / cases.total())) for few in (1, 3)]) - fit(0)), suspects


def the_suite_slid(cases: Counter[Tally]) -> float:
    """With no change, a case's passes are as likely to fall on any of its trials, old or new.

    That holds whatever the noise is like. It needs trials whose number was fixed in advance.
    """
    return _odds(
        _log_mean(
            sum(n * _log_slide(tally, kept) for tally, n in sorted(cases.items())) for kept in (0.8, 0.5, 0.2, 0.05)
        )
    )


@lru_cache(maxsize=4096)
def _log_slide(tally: Tally, kept: float) -> float:
    """How much likelier the split of passes is if the odds of a pass were multiplied by `kept` (Fisher's test)."""
    before, now = tally.passed_before + tally.missed_before, tally.passed + tally.missed
    passes = tally.passed_before + tally.passed
    splits = range(max(0, passes - before), min(now, passes) + 1)
    ways = {new: _log_choose(now, new) + _log_choose(before, passes - new) for new in splits}
    tilted = (way + (new - tally.passed) * log(kept) for new, way in ways.items())
    return _log_mean(ways.values()) - _log_mean(tilted)


@cache
def _shapes() -> list[tuple[float, float]]:
    means = [1 / (1 + exp(-step / 4)) for step in range(-12, 25)]
    return [(mean * 10 ** (step / 4), (1 - mean) * 10 ** (step / 4)) for mean in means for step in range(-8, 9)]


@lru_cache(maxsize=1024)
def _log_chances(tally: Tally, broken: float) -> list[float]:
    k, f, j, g = tally
    return [
        log((1 - broken) * exp(_log_beta(a + k + j, b + f + g) - _log_beta(a, b))
            + broken * (j == 0) * exp(_log_beta(a + k, b + f) - _log_beta(a, b)))
        for a, b in _shapes()
    ]  # fmt: skip


def _log_beta(a: float, b: float) -> float:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def _log_mean(logs: Iterable[float]) -> float:
    values = list(logs)
    top = max(values)
    return top + log(sum(exp(value - top) for value in values) / len(values))


def _odds(log_odds: float) -> float:
    return exp(min(log_odds, 700))  # short of overflow
