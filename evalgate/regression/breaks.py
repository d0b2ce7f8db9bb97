"""The odds that a few cases broke while the rest of the suite stayed as it was.

It is a likelihood ratio, so it does not matter why each trial was run. Cases are counted by tally and summed in sorted
order, which keeps the work small and makes their order irrelevant.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import chain
from math import exp, inf, lgamma, log

from evalgate.regression.odds import Tally, from_log, log_mean

_CASES_BROKEN = (1, 3)  # how many cases a bad change is expected to break
_NEVER_PASSES = 0.8  # the share of broken cases that never pass; the others may pass at any rate
_MANY_MISSES = 4  # misses in this run before a case that still passes at times is a suspect


def may_have_broken(tally: Tally) -> bool:
    return tally.usually_passed and (not tally.passed or (tally.missed >= _MANY_MISSES and tally.fall > 0))


def a_few_broke(cases: Counter[Tally], bar: float) -> tuple[float, set[Tally]]:
    """The odds that a few cases broke and, if the odds reach `bar`, the tallies of those cases.

    The suite's noise is unknown, so each kind of noise is weighted by how well it fits all the cases.
    """
    suspects = sorted(filter(may_have_broken, cases))
    if not suspects:
        return 0.0, set()
    cleared = sum(n for tally, n in cases.items() if tally.usually_passed and not may_have_broken(tally))
    totals = Counter[tuple[int, int]]()
    for tally, n in cases.items():
        totals[tally.passed_before + tally.passed, tally.missed_before + tally.missed] += n
    unchanged = _total((n, _log_chances(*total)) for total, n in sorted(totals.items()))

    changed: dict[float, list[float]] = {}  # by the share of cases that are broken
    for share in (min(0.5, few / cases.total()) for few in _CASES_BROKEN):
        gains = ((cases[tally], _log_gains(tally, share)) for tally in suspects)
        changed[share] = _total([(1, unchanged), (cleared, [log(1 - share)] * len(unchanged)), *gains])
    overall = log_mean(chain.from_iterable(changed.values()))
    if (odds := from_log(overall - log_mean(unchanged))) < bar:
        return odds, set()
    innocence = {tally: exp(log_mean(_given_it_is_intact(tally, changed)) - overall) for tally in suspects}
    limit = max(0.5, min(innocence.values()))  # blame those more likely broken than not, or else the likeliest
    return odds, {tally for tally in suspects if innocence[tally] <= limit}


def _given_it_is_intact(suspect: Tally, changed: dict[float, list[float]]) -> Iterator[float]:
    """The log likelihoods in `changed`, given that one case with this tally is not broken."""
    for share, fits in changed.items():
        log_intact = log(1 - share)
        yield from (fit - gain + log_intact for fit, gain in zip(fits, _log_gains(suspect, share), strict=True))


@cache
def _kinds_of_noise() -> list[tuple[float, float, float]]:
    """The noise models to try: a share of cases that always pass, and a beta distribution of the others' pass rates.

    A beta alone cannot describe steady cases beside ones that seldom pass, and would take their misses for breaks.
    """
    return [
        (steady, mean * weight, (1 - mean) * weight)
        for steady in (0, 0.15, 0.3, 0.45, 0.6, 0.7, 0.8, 0.9, 0.97)
        for mean in (1 / (1 + exp(-step / 2)) for step in range(-6, 9))
        for weight in (0.3, 1, 3, 10, 30)
    ]


@lru_cache(maxsize=512)
def _log_chances(passed: int, missed: int) -> list[float]:
    """How likely one case's trials are, under each kind of noise."""
    chances = []
    for steady, a, b in _kinds_of_noise():
        unsteady = log(1 - steady) + _log_beta(a + passed, b + missed) - _log_beta(a, b)
        chances.append(_log_add(unsteady, log(steady) if steady and not missed else -inf))
    return chances


@lru_cache(maxsize=512)
def _log_gains(suspect: Tally, share: float) -> list[float]:
    """How much likelier a suspect's trials are if this share of cases is broken, under each kind of noise."""
    before = _log_chances(suspect.passed_before, suspect.missed_before)
    in_all = _log_chances(suspect.passed_before + suspect.passed, suspect.missed_before + suspect.missed)
    at_any_rate = log(1 - _NEVER_PASSES) + _log_beta(suspect.passed + 1, suspect.missed + 1)
    broken = log(share) + _log_add(at_any_rate, -inf if suspect.passed else log(_NEVER_PASSES))
    return [_log_add(log(1 - share), broken + old - new) for old, new in zip(before, in_all, strict=True)]


def _total(rows: Iterable[tuple[int, list[float]]]) -> list[float]:
    """The sum of the rows, column by column, with each row multiplied by its count."""
    scaled = (row if times == 1 else [times * value for value in row] for times, row in rows)
    return list(map(sum, zip(*scaled, strict=True)))


def _log_beta(a: float, b: float) -> float:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def _log_add(x: float, y: float) -> float:
    return max(x, y) + log(1 + exp(-abs(x - y)))
