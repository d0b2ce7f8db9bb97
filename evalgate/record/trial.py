"""The record of one trial: a line of `trials.jsonl`.

These fields are a stored format. A new field needs a default, and none is renamed or removed.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import fsum
from typing import Literal, TypeAlias

from evalgate.record.reply import Json, Turn, Usage

Status: TypeAlias = Literal["pass", "fail", "error", "unknown", "skipped"]

WORST_FIRST: tuple[Status, ...] = ("error", "unknown", "fail", "pass", "skipped")


def worst(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=WORST_FIRST.index, default="skipped")


def reaches(value: float, bar: float) -> bool:
    """Equal passes, float error or not."""
    return value >= bar - 1e-12


@dataclass(slots=True, kw_only=True)
class CheckResult:
    """One check in one trial; in `run.json`, its worst trial with the mean score of all."""

    check: str
    metric: str
    status: Status
    score: float | None  # None where nothing was measured
    message: str  # what was expected and what came
    file: str
    line: int
    label: str | None = None
    turn: int | None = None
    weight: float = 1.0
    gate: bool = False
    soft: bool = False

    @property
    def missed(self) -> bool:
        """It failed, or `stop` ended the conversation before it."""
        return self.status == "fail" or (self.status == "skipped" and self.score is not None)

    @property
    def effect(self) -> Status:
        """What it makes of its case. A soft check fails nothing, but its error is still an error."""
        if self.soft and self.status not in ("error", "skipped"):
            return "pass"
        return "fail" if self.missed and not self.soft else self.status

    @property
    def title(self) -> str:
        return (self.label or self.check) + (f" (turn {self.turn})" if self.turn else "")


@dataclass(slots=True, kw_only=True)
class Ruling:
    """One question put to the judge. It has either a verdict or an error."""

    request: Json  # exactly what was sent, for auditing the clean room
    verdict: str | None = None
    score: float | None = None
    explanation: str = ""
    error: str | None = None
    cached: bool = False
    usage: Usage | None = None
    cost_usd: float | None = None


@dataclass(slots=True, kw_only=True)
class Trial:
    """One go at one case, in full."""

    case: str
    trial: int
    status: Status
    planned: bool = True  # False for a rerun that serves only the regression rule
    session_id: str = ""
    error: str | None = None
    retried: list[str] = field(default_factory=list)  # the errors of earlier tries
    turns: list[Turn] = field(default_factory=list)
    checks: list[CheckResult] = field(default_factory=list)
    rulings: list[Ruling] = field(default_factory=list)
    masked: bool = False  # its turns held a secret, so they are not quite what was checked
    log: str = ""  # what the agent printed


@dataclass(slots=True, kw_only=True)
class Spend:
    """Calls and their totals. A total is None once any call leaves it unknown."""

    calls: int = 0
    tokens: int | None = 0
    cost_usd: float | None = 0.0

    @staticmethod
    def total(spends: Sequence["Spend"]) -> "Spend":
        if len(spends) == 1:
            return spends[0]
        tokens, costs = [each.tokens for each in spends], [each.cost_usd for each in spends]
        return Spend(
            calls=sum(each.calls for each in spends),
            tokens=None if None in tokens else sum(filter(None, tokens)),
            cost_usd=None if None in costs else fsum(filter(None, costs)),
        )
