"""How well a judge's verdicts agree with labels, as figures, as text and as JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

from evalgate.common.text import count, quote
from evalgate.record.reply import Json
from evalgate.record.trial import Spend
from evalgate.reports.recommendation import Interval, wilson
from evalgate.reports.wording import spend_text


@dataclass(frozen=True, kw_only=True)
class Rated:
    """A labelled output, and what the judge made of it."""

    file: str
    line: int
    output: str
    label: str
    judged: str  # pass, fail or error
    verdict: str | None  # in the judge's own word
    explanation: str  # or the error


class Rate(NamedTuple):
    hits: int
    of: int

    @property
    def value(self) -> float | None:
        return self.hits / self.of if self.of else None

    @property
    def interval(self) -> Interval | None:
        return wilson(self.hits / self.of, self.of) if self.of else None


class Agreement:
    """A row that got no verdict stays in every total, and agrees with nothing."""

    def __init__(self, model: str, rows: Sequence[Rated], spend: Spend) -> None:
        self.model, self.rows, self.spend = model, rows, spend
        cells = Counter((row.label, row.judged) for row in rows)
        labelled, judged = Counter(row.label for row in rows), Counter(row.judged for row in rows)
        self.agreed = Rate(cells["pass", "pass"] + cells["fail", "fail"], len(rows))
        self.false_passes = Rate(cells["fail", "pass"], labelled["fail"])
        self.false_fails = Rate(cells["pass", "fail"], labelled["pass"])
        self.errors = judged["error"]
        by_chance = sum(labelled[label] * judged[label] for label in labelled) / len(rows)
        self.kappa = (self.agreed.hits - by_chance) / (len(rows) - by_chance) if len(labelled) == 2 else None

    def as_json(self) -> Json:
        rates = {"agreement": self.agreed, "false_pass_rate": self.false_passes, "false_fail_rate": self.false_fails}
        return {
            "model": self.model,
            "rows": len(self.rows),
            "errors": self.errors,
            **{name: rate.value for name, rate in rates.items()},
            "kappa": self.kappa,
            "intervals": {name: rate.interval for name, rate in rates.items()},
            "spend": asdict(self.spend),
            "disagreements": [asdict(row) for row in self.rows if row.judged != row.label],
        }

    def as_text(self) -> str:
        return "\n".join([*self._disagreements(), *self._figures()])

    def _disagreements(self) -> Iterator[str]:
        for row in self.rows:
            if row.judged != row.label:
                yield f"{row.file}:{row.line}: labelled {row.label}, judged {row.verdict or 'with an error'}"
                yield f"  output: {quote(row.output, 200)}"
                yield f"  judge:  {' '.join(row.explanation.split())}\n"

    def _figures(self) -> Iterator[str]:
        yield f"{self.model} on {count(len(self.rows), 'row')}"
        yield _line("agreement", self.agreed, "rows")
        yield _line("false passes", self.false_passes, "rows labelled fail")
        yield _line("false fails", self.false_fails, "rows labelled pass")
        yield f"  {'kappa':<13}{'needs rows of both labels' if self.kappa is None else f'{self.kappa:6.2f}'}"
        yield f"  {'errors':<13}{self.errors:6,}"
        yield f"  {'spent':<13}{spend_text(self.spend)}"


def _line(name: str, rate: Rate, what: str) -> str:
    if not (interval := rate.interval):
        return f"  {name:<13}no {what}"
    low, high = interval
    return f"  {name:<13}{rate.value:6.1%}  {rate.hits:,} of {rate.of:,} {what}; 95% interval {low:.0%} to {high:.0%}"
