"""The scale that every sign of a regression is weighed on: the odds of "it got worse" against "it is chance"."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import comb, exp, log
from typing import NamedTuple, Self

from evalgate.record.run import Reason

DOUBTFUL = 3  # from here on a run buys trials, and is undecided if it cannot
BLOCKING = 15
# Each further look at the odds is another chance of a false alarm, so buying goes on well past `BLOCKING`.
CONCLUSIVE = 100


class Tally(NamedTuple):
    """The trials of one case or check, in its history and now."""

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

    @property
    def fall(self) -> float:
        """How much lower its pass rate is now."""
        before = self.passed_before / (self.passed_before + self.missed_before)
        return before - self.passed / (self.passed + self.missed)

    @property
    def odds(self) -> float:
        """Against chance putting all of its misses among today's trials, if it had none before."""
        return comb(sum(self), self.missed) / comb(self.passed + self.missed, self.missed)

    @property
    def odds_of_the_fall(self) -> float:
        """Against chance putting so few of its passes among today's trials (Fisher's exact test)."""
        passes, misses = self.passed_before + self.passed, self.missed_before + self.missed
        now = self.passed + self.missed
        as_few = sum(comb(passes, each) * comb(misses, now - each) for each in range(self.passed + 1))
        return comb(passes + misses, now) / as_few


@dataclass(slots=True)
class Sign:
    """A measure of the whole suite that looks worse than it should."""

    reason: Reason  # what was seen
    odds: float
    telling: list[str]  # the cases worth one more trial each; empty once the odds are settled
    is_weighed: bool = True  # otherwise `odds` only says whether it is certain or in doubt

    @property
    def blocks(self) -> bool:
        return self.odds >= BLOCKING

    @property
    def undecided(self) -> bool:
        return DOUBTFUL <= self.odds < BLOCKING


def log_mean(logs: Iterable[float]) -> float:
    """The logarithm of the mean of numbers that are given by their logarithms."""
    values = list(logs)
    top = max(values)
    return top + log(sum(exp(value - top) for value in values) / len(values))


def rounded(odds: float) -> float:
    """Odds as they are reported: to one digit, and capped at 1,000 to 1 either way, as the model is no more exact."""
    if odds < 1:
        return 1 / rounded(1 / max(odds, 0.001))
    return float(f"{min(odds, 1000):.1g}")


def from_log(log_odds: float) -> float:
    return exp(min(log_odds, 700))  # short of overflow
