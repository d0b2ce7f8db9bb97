"""What a trial takes of the agent's money, tokens and time, and the `limits` on that. Part of `run.json`."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from evalgate.record.trial import Status

Quantity: TypeAlias = Literal["cost_usd", "tokens", "seconds"]  # of one trial
Measure: TypeAlias = Literal["cost_usd", "tokens", "p50_seconds", "p95_seconds"]  # of a run


class MeasureKind(NamedTuple):
    title: str
    quantity: Quantity
    percentile: int | None = None  # otherwise the mean


MEASURES: dict[Measure, MeasureKind] = {
    "cost_usd": MeasureKind("cost", "cost_usd"),
    "tokens": MeasureKind("token count", "tokens"),
    "p50_seconds": MeasureKind("median time", "seconds", 50),
    "p95_seconds": MeasureKind("95th percentile time", "seconds", 95),
}


@dataclass(slots=True, kw_only=True)
class Limit:
    value: float
    relative: bool  # if so, `value` is the share by which the baseline's figure may rise; otherwise it is a cap
    file: str
    line: int

    def __str__(self) -> str:
        return f"+{100 * self.value:.10g}%" if self.relative else f"{self.value:.10g}"


@dataclass(slots=True, kw_only=True)
class UsageFigure:
    now: float | None  # None if it is unknown, though it has a limit
    baseline: float | None = None
    status: Status = "pass"


def amount_text(measure: Measure, amount: float) -> str:
    match MEASURES[measure].quantity:
        case "cost_usd":
            return f"${amount:,.{2 if amount >= 1 else 4 if amount >= 0.001 else 6}f}"
        case "tokens":
            return f"{amount:,.0f}"
        case "seconds":
            return f"{amount:,.{1 if amount >= 10 else 2 if amount >= 0.1 else 3}f} s"
