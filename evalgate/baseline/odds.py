"""The odds of "something got worse" against "same agent, same noise", for two ways of getting worse.

Each is a likelihood ratio: where its picture of the noise is right, chance takes it to N in at most 1 run of N.
Cases are counted by tally and summed in sorted order, so the work is small and their order changes nothing.
"""

from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache
from math import exp, inf, lgamma, log
from typing import NamedTuple, Self

_CASES_BROKEN = (1, 3)  # how many cases a bad change is expected to break
_ODDS_KEPT = (0.8, 0.5, 0.2, 0.05)  # what a slide leaves of each case's odds of passing


class Tally(NamedTuple):
    """One case's trials, in its history and now."""

    passed_before: int
    missed_before: int
    passed: int
    missed: int

    @classmethod
    def of(cls, before: str, now: str) -> Self:
        return cls(before.count("1"), before.count("0"), now.count("1"), now.count("0"))

    @property
    def usually_passed(self) -> bool:
        return self.passed_before >= self.missed_before


def a_few_broke(cases: Counter[Tally]) -> tuple[float, set[Tally]]:
    """The odds that some cases which usually passed can no longer pass, and which ones they would be.

    Every kind of noise is weighed by how well it fits the whole suite. That reruns stop at the first pass
    cancels out of the ratio.
    """
    suspects = sorted(tally for tally in cases if tally.usually_passed and not tally.passed)
    if not suspects:
        return 0.0, set()
    cleared = sum(n for tally, n in cases.items() if tally.usually_passed and tally.passed)
    unchanged = _total((n, _log_chances(k + j, f + g)) for (k, f, j, g), n in sorted(cases.items()))

    changed: list[float] = []
    intact: dict[Tally, list[float]] = {tally: [] for tally in suspects}  # `changed`, with one such case not broken
    for few in _CASES_BROKEN:
        share = min(0.5, few / cases.total())
        gains = {tally: _log_gains(tally, share) for tally in suspects}
        fits = _total([(1, unchanged), *((cases[tally], gains[tally]) for tally in suspects)])
        fits = [fit + cleared * log(1 - share) for fit in fits]
        changed += fits
        for tally in suspects:
            intact[tally] += (fit - gain + log(1 - share) for fit, gain in zip(fits, gains[tally], strict=True))

    overall = _log_mean(changed)
    innocence = {tally: exp(_log_mean(intact[tally]) - overall) for tally in suspects}
    limit = max(0.5, min(innocence.values()))  # likelier broken than not, or else the likeliest
    return _odds(overall - _log_mean(unchanged)), {tally for tally in suspects if innocence[tally] <= limit}


def the_suite_slid(cases: Counter[Tally]) -> float:
    """The odds that every case passes less often. The number of trials must have been fixed in advance.

    With no change, a case's passes are as likely to fall on any of its trials, old or new, whatever the noise.
    """
    tallies = sorted(cases.items())
    return _odds(_log_mean(sum(n * _log_slide(tally, kept) for tally, n in tallies) for kept in _ODDS_KEPT))


@cache
def _kinds_of_noise() -> list[tuple[float, float, float]]:
    """The share of cases that always pass, and the beta distribution of the others' pass rates.

    A beta alone cannot describe sure cases beside long shots, and takes a long shot's bad day for a break.
    """
    return [
        (sure, mean * weight, (1 - mean) * weight)
        for sure in (0, 0.15, 0.3, 0.45, 0.6, 0.7, 0.8, 0.9, 0.97)
        for mean in (1 / (1 + exp(-step / 2)) for step in range(-6, 9))
        for weight in (0.3, 1, 3, 10, 30)
    ]


@lru_cache(maxsize=512)
def _log_chances(passed: int, missed: int) -> list[float]:
    """How likely one case's trials are, under each kind of noise."""
    chances = []
    for sure, a, b in _kinds_of_noise():
        unsure = log(1 - sure) + _log_beta(a + passed, b + missed) - _log_beta(a, b)
        chances.append(_log_add(unsure, log(sure) if sure and not missed else -inf))
    return chances


@lru_cache(maxsize=512)
def _log_gains(suspect: Tally, share: float) -> list[float]:
    """How much likelier a suspect's misses are if this share of cases is broken, under each kind of noise."""
    before = _log_chances(suspect.passed_before, suspect.missed_before)
    in_all = _log_chances(suspect.passed_before, suspect.missed_before + suspect.missed)
    return [_log_add(log(1 - share), log(share) + old - new) for old, new in zip(before, in_all, strict=True)]


@lru_cache(maxsize=4096)
def _log_slide(tally: Tally, kept: float) -> float:
    """How much likelier a slide makes this split of passes (Fisher's noncentral hypergeometric distribution)."""
    before, now = tally.passed_before + tally.missed_before, tally.passed + tally.missed
    passes = tally.passed_before + tally.passed
    splits = range(max(0, passes - before), min(now, passes) + 1)
    ways = {new: _log_choose(now, new) + _log_choose(before, passes - new) for new in splits}
    return _log_mean(ways.values()) - _log_mean(way + (new - tally.passed) * log(kept) for new, way in ways.items())


def _total(rows: Iterable[tuple[int, list[float]]]) -> list[float]:
    """Add up rows, each so many times."""
    return list(map(sum, zip(*([times * value for value in row] for times, row in rows), strict=True)))


def _log_beta(a: float, b: float) -> float:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def _log_add(x: float, y: float) -> float:
    return max(x, y) + log(1 + exp(-abs(x - y)))


def _log_mean(logs: Iterable[float]) -> float:
    values = list(logs)
    top = max(values)
    return top + log(sum(exp(value - top) for value in values) / len(values))


def _odds(log_odds: float) -> float:
    return exp(min(log_odds, 700))  # short of overflow
