"""How far a pass rate can be trusted. The unit is the case, since the trials of one case are not independent."""

from collections.abc import Sequence
from functools import cache
from math import cos, pi, sin, sqrt, tan
from statistics import NormalDist, fmean, variance

CONFIDENCE = 0.95

Interval = tuple[float, float]


def wilson(rate: float, trials: float) -> Interval:
    """Wilson's interval for independent trials, which stays valid at rates of 0 and 1."""
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    centre = rate * trials + z**2 / 2
    margin = z * sqrt(trials * rate * (1 - rate) + z**2 / 4)
    return max(0.0, (centre - margin) / (trials + z**2)), min(1.0, (centre + margin) / (trials + z**2))


def rate_interval(rates: Sequence[float], trials: int) -> Interval:
    """The interval for the mean of the cases' rates, using the effective number of independent trials."""
    cases, rate = len(rates), fmean(rates)
    spread = variance(rates) if cases > 1 else 0.0
    worth = min(trials, max(cases, cases * rate * (1 - rate) / spread)) if spread else cases
    return wilson(rate, worth)


def difference_interval(differences: Sequence[float], comparisons: int) -> Interval:
    """For the mean of paired differences. The chance of a false finding is shared among all the `comparisons`."""
    # One made-up win and one made-up loss (Bonett and Price), so that a few cases that agree prove nothing.
    padded = [*differences, 1.0, -1.0]
    student = student_quantile((1 - CONFIDENCE) / comparisons, len(padded) - 1)
    margin = student * sqrt(variance(padded) / len(padded))
    # The padding pulls the centre towards 0, and the interval must still hold what was measured.
    low, high, measured = fmean(padded) - margin, fmean(padded) + margin, fmean(differences)
    return max(-1.0, min(low, measured)), min(1.0, max(high, measured))


@cache
def student_quantile(risk: float, degrees: int) -> float:
    """The value that Student's t passes, on either side, with this chance."""
    low, high = 0.0, pi / 2
    for _ in range(50):
        angle = (low + high) / 2
        low, high = (angle, high) if 1 - _share_within(angle, degrees) > risk else (low, angle)
    return sqrt(degrees) * tan(high)


def _share_within(angle: float, degrees: int) -> float:
    """P(|t| < √degrees · tan(angle)), by the finite series that holds for whole degrees of freedom."""
    odd = degrees % 2
    total, term, squared = 0.0, cos(angle) if odd else 1.0, cos(angle) ** 2
    for power in range(odd, degrees - 1, 2):
        total += term
        term *= squared * (power + 1) / (power + 2)
    return (angle + sin(angle) * total) * 2 / pi if odd else sin(angle) * total
