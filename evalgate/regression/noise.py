"""Whether a total over the cases, of scores or tokens or seconds, has moved by more than their own noise explains."""

from collections.abc import Sequence
from math import fsum, inf, log1p
from typing import NamedTuple

from evalgate.regression.evidence import ENOUGH
from evalgate.regression.odds import CONCLUSIVE, DOUBTFUL, from_log

_ROUNDING = 1e-9
_ENOUGH_CASES = 5  # the fewest cases whose disagreement can estimate the noise


class Readings(NamedTuple):
    """One measure of one case, trial by trial."""

    case: str
    before: Sequence[float]
    now: Sequence[float]

    @property
    def varies(self) -> bool:
        return len({*self.before, *self.now}) > 1


class Paired(NamedTuple):
    """One case's mean before and now, and how noisy the two are."""

    case: str
    before: float
    now: float
    trials_before: int
    trials_now: int
    variance: float  # of one trial
    spread: float  # the most that one trial differs from another of the same agent


def pair(readings: Readings, *, last_before: int | None = None, first_now: int | None = None) -> Paired:
    """Summarise a case's readings. The keywords limit the trials in the means, but not those that estimate the noise.

    A difference between then and now is not counted as noise: a case that gave one value each time before, and gives
    another each time now, has none.
    """
    case, before, now = readings
    squares = fsum(_squares(values) for values in (before, now))
    variance = squares / max(1, len(before) + len(now) - 2)
    spread = max(max(before) - min(before), max(now) - min(now))
    before, now = before[-last_before:] if last_before else before, now[:first_now]
    return Paired(case, mean(before), mean(now), len(before), len(now), variance if spread else 0, spread)


def mean(values: Sequence[float]) -> float:
    return fsum(values) / len(values)


def odds_beyond_noise(gap: float, cases: Sequence[Paired], *, baseline_weight: float) -> float:
    """The odds against today's total missing a mark by `gap` through noise alone.

    The mark is the baseline's total times `baseline_weight`, which is 0 for a fixed one.
    """
    variance = fsum(each.variance * (1 / each.trials_now + baseline_weight**2 / each.trials_before) for each in cases)
    return _bennett(gap, variance, max((each.spread / each.trials_now for each in cases), default=0))


def odds_across_cases(cases: Sequence[Paired], *, baseline_weight: float = 1) -> float:
    """The odds of a real change, with the noise estimated from how the cases disagree, so one trial each is enough."""
    if len(cases) < _ENOUGH_CASES:
        return 0
    changes = [each.now - baseline_weight * each.before for each in cases]
    variance = _squares(changes) * len(cases) / (len(cases) - 1)
    return _bennett(abs(fsum(changes)), variance, max(changes) - min(changes))


def telling_cases(odds: float, varying: Sequence[Paired], *, agreement: float) -> list[str]:
    """The cases to run once more, which are those with the fewest trials. Empty once the odds are settled.

    High odds from one or two trials of each case may only mean that their noise has not shown yet. They are trusted
    if the `agreement` among the cases gives high odds too.
    """
    if odds < DOUBTFUL or not varying:
        return []
    fewest = min(each.trials_now for each in varying)
    if odds >= CONCLUSIVE and (fewest >= ENOUGH or agreement >= CONCLUSIVE):
        return []
    return [each.case for each in varying if each.trials_now == fewest]


def _squares(values: Sequence[float]) -> float:
    centre = mean(values)
    return fsum((value - centre) ** 2 for value in values)


def _bennett(gap: float, variance: float, step: float) -> float:
    """One over Bennett's bound on the chance of such a gap. Unlike a bell curve, it allows for a few rare misses."""
    if gap <= _ROUNDING:
        return 0
    if not step or not variance:
        return from_log(inf)
    ratio = step * gap / variance
    return from_log(variance / step**2 * ((1 + ratio) * log1p(ratio) - ratio))
