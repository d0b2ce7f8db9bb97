"""What a reply or a verdict cost, as payments, and the cap on their total."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, field, replace
from math import isclose

from evalgate.common.errors import RunError
from evalgate.providers.prices import Price, price_call
from evalgate.record.reply import Reply, Spent, Usage
from evalgate.record.trial import Payment, Role, Ruling, Spend, reaches
from evalgate.transcripts.spend import UNNAMED_MODEL


def price_reply(reply: Reply, prices: Mapping[str, Price], role: Role = "agent") -> list[Payment]:
    """One payment for each model in the reply. If the reply reported no cost, its cost is set to their total."""
    if not needs_pricing(reply):
        return as_reported(reply, role)
    payments = [
        Payment(role=role, model=each.model, usage=each.usage, cost_usd=price_call(each, prices), calls=int(not number))
        for number, each in enumerate(_by_model(reply))
    ]
    reply.cost_usd = Spend.of(payments).cost_usd
    return payments


def reprice(stored: Reply, prices: Mapping[str, Price]) -> None:
    """A stored cost may be one that the agent reported, so today's prices can only raise it."""
    if prices and stored.cost_usd is not None:
        price_reply(today := replace(stored, cost_usd=None), prices)
        stored.cost_usd = max(stored.cost_usd, today.cost_usd or 0)


def _by_model(reply: Reply) -> list[Spent]:
    """What each model used, with its calls as the parts. A stored reply may have only the totals."""
    totals = reply.usage_by_model or {reply.model or "": reply.usage or Usage(0, 0)}
    calls: dict[str, list[Spent]] = {model: [] for model in totals}
    for call in reply.spent:
        for each in call.requests if reply.usage_by_model else [call]:
            model = (each.model or UNNAMED_MODEL) if reply.usage_by_model else reply.model or ""
            calls.setdefault(model, []).append(replace(each, model=model))
    return [
        Spent(usage, model, parts=tuple(calls[model]))
        if sum(call.usage.total for call in calls[model] if call.usage) == usage.total and calls[model]
        else Spent(usage, model, is_total=True)
        for model, usage in totals.items()
    ]


def as_reported(reply: Reply, role: Role = "agent") -> list[Payment]:
    if reply.raised and reply.usage is None:  # an exception has no usage to price, even when it is expected
        return []
    return [Payment(role=role, model=reply.model, usage=reply.usage, cost_usd=reply.cost_usd)]


def split_bill(
    reported: list[Payment], live: list[Payment], replayed: list[Payment]
) -> tuple[list[Payment], list[Payment]]:
    """Split a reply's cost into what was paid and what replay saved.

    If the agent's reported figures differ from those of its observed calls, they are split in proportion to tokens, so
    that the two parts still add up to what a live run would report.
    """
    whole, seen, saved = Spend.of(reported), Spend.of([*live, *replayed]), Spend.of(replayed)
    if whole.tokens == seen.tokens and _is_same_cost(whole.cost_usd, seen.cost_usd):
        return live, replayed
    share = min(1, saved.tokens / whole.tokens) if whole.tokens and saved.tokens is not None else None
    if share == 1 or (share is None and not live):
        return [], reported
    if share is None:
        return live, replayed
    return [_part(each, 1 - share) for each in reported], [_part(each, share) for each in reported]


def _is_same_cost(one: float | None, other: float | None) -> bool:
    return one is other if one is None or other is None else isclose(one, other)


def _part(payment: Payment, share: float) -> Payment:
    usage = payment.usage and Usage(*(round(tokens * share) for tokens in astuple(payment.usage)))
    return replace(payment, usage=usage, cost_usd=payment.cost_usd and payment.cost_usd * share)


def needs_pricing(reply: Reply) -> bool:
    return reply.cost_usd is None and bool(reply.usage and (reply.model or reply.usage_by_model))


def ruling_payments(ruling: Ruling, model: str) -> list[Payment]:
    """A request that failed before the model ran cost nothing, and a replayed one was never made."""
    if ruling.replayed or (ruling.error and ruling.usage is None):
        return []
    return [Payment(role="judge", model=model, usage=ruling.usage, cost_usd=ruling.cost_usd)]


_TO_BE_KNOWN: dict[Role, str] = {
    "agent": "the agent's cost; have it return `cost_usd`, or `usage` and a priced `model`",
    "judge": "the judge's cost; give its model a price under `prices`",
    "user": "the played user's cost; give its model a price under `prices`",
}


@dataclass
class CostGuard:
    """Holds a run to its `max_cost_usd`."""

    max_cost_usd: float | None
    pays_agent: bool  # recorded replies cost nothing now
    prices: Mapping[str, Price] = field(default_factory=dict)
    spent: float = 0.0
    unbilled: float = 0.0  # the observed calls of the turns that are under way
    _unpriced: Role | None = None

    def add(self, payment: Payment) -> None:
        if payment.role == "agent" and not self.pays_agent:
            return
        if payment.cost_usd is None:
            self._unpriced = payment.role
        self.spent += payment.cost_usd or 0

    def hold(self, call: Spent) -> float:
        """Count a call until its turn is billed, and return what it counts for."""
        usd = (price_call(call, self.prices) or 0) if self.max_cost_usd else 0
        self.unbilled += usd
        return usd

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
        spent = self.spent + self.unbilled
        is_over = not reaches(self.max_cost_usd, spent)
        return f"the run has cost ${spent:.4g}, over `max_cost_usd: {self.max_cost_usd:g}`" if is_over else None
