"""Which variant to ship: the cheapest that is no worse than any other, and how far the cases can tell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from math import ceil, cos, pi, sin, sqrt, tan
from statistics import NormalDist, fmean, variance

from evalgate.common.text import count, listing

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


MARGIN = 0.05  # a pass rate this much lower still counts as no worse
SAME_PRICE = 1.1  # costs within this factor count as equal


@dataclass(kw_only=True, eq=False)
class Contender:
    name: str
    rates: list[float]  # by case, with every error as a miss
    rates_at_best: list[float]  # with every error as a pass
    cost_usd: float | None
    missed_a_gate: bool
    falls_short: bool  # of a threshold or a limit
    comparisons: int  # how many share the chance of a false finding

    @property
    def rate(self) -> float:
        return fmean(self.rates)

    @property
    def errs_often(self) -> bool:
        return fmean(self.rates_at_best) - self.rate > MARGIN + 1e-9

    def lead_over(self, other: "Contender") -> Interval:
        """The interval of its lead, counting errors against this variant so that an outage cannot make it win."""
        pairs = zip(self.rates, other.rates_at_best, strict=True)
        return difference_interval([own - others for own, others in pairs], self.comparisons)

    def beats(self, other: "Contender") -> bool:
        return self.lead_over(other)[0] > 0

    def is_cheaper_than(self, other: "Contender") -> bool:
        return self.cost_usd is not None and other.cost_usd is not None and self.cost_usd * SAME_PRICE < other.cost_usd


@dataclass(kw_only=True)
class Recommendation:
    variant: str | None  # None if the cases point to no variant
    sure: bool  # whether the cases are enough to act on
    headline: str
    details: list[str]
    ruled_out: list[str] = field(default_factory=list)  # they missed a gate, or are worse beyond noise


def recommend(contenders: Sequence[Contender], *, judged: bool) -> Recommendation:
    """The first contender is the one in use, which stays unless another is better or cheaper."""
    eligible = [each for each in contenders if not each.missed_a_gate]
    if not eligible:
        return _nothing("Ship none of these: every variant missed a gate", "Each variant's report names the cases.")
    top = max(eligible, key=lambda each: each.rate)
    bar = max(fmean(each.rates_at_best) for each in eligible) - MARGIN - 1e-9
    standing = [each for each in eligible if not top.beats(each)]
    near = [each for each in standing if each.rate >= bar]
    if not near:
        return _too_many_errors()
    if top.rate == 0:
        return _nothing("Ship none of these: no variant passed a case", "Each variant's report says what it missed.")

    cheapest = [each for each in near if not any(other.is_cheaper_than(each) for other in near)]
    choice = contenders[0] if contenders[0] in cheapest else max(cheapest, key=lambda each: each.rate)
    peers = [each for each in eligible if each is not choice and not choice.beats(each)]
    if any(peer.errs_often for peer in peers) and not choice.beats(contenders[0]):
        return _too_many_errors()
    found = _weigh(choice, contenders[0], peers)
    found.ruled_out = [each.name for each in contenders if each not in standing]
    _add_the_price(found, choice, contenders)
    found.details += _caveats(choice, contenders)
    if not judged:
        found.headline, found.sure = f"{found.headline} (without the judge's checks)", False
    return found


def _nothing(headline: str, advice: str) -> Recommendation:
    return Recommendation(variant=None, sure=False, headline=headline, details=[advice])


def _too_many_errors() -> Recommendation:
    return _nothing("No recommendation: too many trials ended in an error", "Mend the errors, and compare again.")


def _weigh(choice: Contender, first: Contender, peers: Sequence[Contender]) -> Recommendation:
    """`peers` are the variants that the choice does not beat beyond noise."""
    name, cases = choice.name, count(len(choice.rates), "case")
    act = f"{'Keep' if choice is first else 'Ship'} {name}"
    if not peers:
        detail = "Every other variant is worse beyond noise, or missed a gate."
        return Recommendation(variant=name, sure=True, headline=f"{act}: it is the best", details=[detail])

    loss = max(-choice.lead_over(peer)[0] for peer in peers)
    dearer = [peer for peer in peers if choice.is_cheaper_than(peer)]
    cheaper = [peer for peer in peers if peer.is_cheaper_than(choice)]
    points = count(ceil(round(loss * 100, 6)), "point")
    details = [
        f"{cases} cannot tell it from {listing([peer.name for peer in peers], 3)}: "
        f"with {CONFIDENCE:.0%} confidence, its pass rate is at most {points} lower."
    ]
    details += [f"It costs {_share(choice, peer)} of what {peer.name} does." for peer in dearer[:1]]
    details += [f"{peer.name} passed less often, for {_share(peer, choice)} of the cost." for peer in cheaper[:3]]
    variant: str | None = name
    if dearer and not cheaper:
        sure = loss <= MARGIN
        unsure = f"{name} is the cheapest that is no worse, but it may lose up to {points}"
        if choice is first:  # keeping what is in use loses nothing
            unsure = f"{act}: no variant is shown to be better"
        headline = f"{act}: it is the cheapest that is no worse" if sure else unsure
    elif choice is first:
        sure, headline = loss <= MARGIN and not cheaper, f"{act}: no variant is shown to be better"
    elif choice.beats(first):
        sure, headline = True, f"{act}: it is better than {first.name}"
    elif first.missed_a_gate:
        sure, headline = loss <= MARGIN, f"{act}: {first.name} missed a gate"
    else:
        variant, sure, headline = None, False, f"Too close to call: {name} leads, but within noise"
    if not sure:
        details.append("To be surer, add cases. They narrow the doubt far more than further trials do.")
    return Recommendation(variant=variant, sure=sure, headline=headline, details=details)


def _add_the_price(found: Recommendation, choice: Contender, contenders: Sequence[Contender]) -> None:
    """If it wins at a higher price than the variant in use, or else than the best of the cheaper ones."""
    first, cheaper = contenders[0], [each for each in contenders if each.is_cheaper_than(choice)]
    if first in cheaper:
        found.headline += f", but {_times(choice, first)}"
    elif beaten := [each for each in cheaper if choice.beats(each) and not each.missed_a_gate]:
        found.details.append(f"It {_times(choice, max(beaten, key=lambda each: each.rate))}.")


def _times(dear: Contender, cheap: Contender) -> str:
    if not (dear.cost_usd and cheap.cost_usd):
        return f"costs money, where {cheap.name} is free"
    ratio = dear.cost_usd / cheap.cost_usd
    return f"costs {ratio:,.{1 if ratio < 10 else 0}f}".removesuffix(".0") + f" times as much as {cheap.name}"


def _share(cheap: Contender, dear: Contender) -> str:
    assert cheap.cost_usd is not None and dear.cost_usd
    return f"{cheap.cost_usd / dear.cost_usd * 100:.2g}%"


def _caveats(choice: Contender, contenders: Sequence[Contender]) -> Iterator[str]:
    if gated := [each.name for each in contenders if each.missed_a_gate]:
        yield f"Ruled out by a missed gate: {listing(gated, 3)}."
    if choice.falls_short:
        yield f"{choice.name} misses a threshold or a limit, so `evalgate run` would not pass it."
    if unpriced := [each.name for each in contenders if each.cost_usd is None]:
        yield f"The cost of {listing(unpriced, 3)} is unknown, and was not weighed."
