"""What a reply or a verdict cost, as payments."""

from collections.abc import Mapping
from dataclasses import astuple, replace
from math import isclose

from evalgate.providers.prices import Price, cost_usd
from evalgate.record.reply import Reply, Usage
from evalgate.record.trial import Payment, Role, Ruling, Spend


def price_reply(reply: Reply, prices: Mapping[str, Price], role: Role = "agent") -> list[Payment]:
    """One payment for each model in the reply. If the reply reported no cost, its cost is set to their total."""
    if not needs_pricing(reply):
        return as_reported(reply, role)
    by_model = reply.usage_by_model.items() or [(reply.model, reply.usage)]
    payments = [
        Payment(role=role, model=model, usage=usage, cost_usd=cost_usd(model, usage, prices), calls=int(number == 0))
        for number, (model, usage) in enumerate(by_model)
    ]
    reply.cost_usd = Spend.of(payments).cost_usd
    return payments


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
