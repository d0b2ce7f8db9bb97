"""Holds a run to its `max_cost_usd`."""

from dataclasses import dataclass

from evalgate.common.errors import RunError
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
        if not reaches(self.max_cost_usd, self.spent):
            advice = "raise it, or run fewer cases"
            raise RunError(f"the run has cost ${self.spent:.4g}, over `max_cost_usd: {self.max_cost_usd:g}`; {advice}")
