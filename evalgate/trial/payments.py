"""What a reply or a verdict cost, as payments."""

from collections.abc import Mapping
from dataclasses import replace

from evalgate.providers.prices import Price, cost_usd
from evalgate.record.reply import Reply
from evalgate.record.trial import Payment, Role, Ruling, Spend


def price_reply(reply: Reply, prices: Mapping[str, Price], role: Role = "agent") -> list[Payment]:
    """One payment for each model. A reply that reported no cost gets their total as its own."""
    if reply.raised and reply.usage is None:  # as with an exception that is an error
        return []
    whole = Payment(role=role, model=reply.model, usage=reply.usage, cost_usd=reply.cost_usd)
    if not needs_pricing(reply):
        return [whole]
    by_model = reply.usage_by_model.items() or [(reply.model, reply.usage)]
    payments = [
        replace(whole, model=model, usage=usage, cost_usd=cost_usd(model, usage, prices), calls=int(number == 0))
        for number, (model, usage) in enumerate(by_model)
    ]
    reply.cost_usd = Spend.total([Spend.of(payment) for payment in payments]).cost_usd
    return payments


def needs_pricing(reply: Reply) -> bool:
    return reply.cost_usd is None and bool(reply.usage and (reply.model or reply.usage_by_model))


def ruling_payments(ruling: Ruling, model: str) -> list[Payment]:
    """A request that failed before the model ran cost nothing, and a replayed one was never made."""
    if ruling.replayed or (ruling.error and ruling.usage is None):
        return []
    return [Payment(role="judge", model=model, usage=ruling.usage, cost_usd=ruling.cost_usd)]
