"""Holds a run to its `max_cost_usd`."""

from collections.abc import Callable
from dataclasses import dataclass, field

from evalgate.common.errors import RunError
from evalgate.record.journal import TrialId
from evalgate.record.trial import Payment, Role, reaches

_TO_BE_KNOWN: dict[Role, str] = {
    "agent": "the agent's cost; have it return `cost_usd`, or `usage` and a priced `model`",
    "judge": "the judge's cost; give its model a price under `prices`",
    "user": "the played user's cost; give its model a price under `prices`",
}


@dataclass
class CostGuard:
    max_cost_usd: float | None
    pays_agent: bool  # recorded replies cost nothing now
    spent: float = 0.0
    unbilled: dict[TrialId, Callable[[], float]] = field(default_factory=dict)  # by the turns that are under way
    _unpriced: Role | None = None

    def add(self, payment: Payment) -> None:
        if payment.role == "agent" and not self.pays_agent:
            return
        if payment.cost_usd is None:
            self._unpriced = payment.role
        self.spent += payment.cost_usd or 0

    def enforce(self) -> None:
        if self.max_cost_usd is None:
            return
        if self._unpriced:
            raise RunError(f"`max_cost_usd` cannot be enforced without {_TO_BE_KNOWN[self._unpriced]}")
        if excess := self.excess():
            raise RunError(f"{excess}; raise it, or run fewer cases")

    def excess(self) -> str | None:
        if self.max_cost_usd is None:
            return None
        spent = self.spent + sum(usd() for usd in self.unbilled.values())
        is_over = not reaches(self.max_cost_usd, spent)
        return f"the run has cost ${spent:.4g}, over `max_cost_usd: {self.max_cost_usd:g}`" if is_over else None
