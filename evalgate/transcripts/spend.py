"""A reply's spending: its calls added up, and squared with any total that the agent reports."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, replace

from evalgate.record.reply import Reply, Spent, Usage
from evalgate.transcripts.usage import read_cost, read_spent
from evalgate.transcripts.values import Item, first, optional

UNNAMED_MODEL = "an unnamed model"


def read_usage(item: Item, key: str = "usage") -> Usage | None:
    return read_spent(item, key=key).usage


def read_total(item: Item, model: str = "", key: str = "usage") -> Spent:
    """The usage of a whole run, which may be that of many calls."""
    return replace(read_spent(item, model, key), is_total=first(optional(item, key, dict), "requests") != 1)


def add_up(spent: Sequence[Spent], reply: Reply) -> None:
    whole = Spent.of(spent)
    by_model: dict[str, Usage] = {}
    for request in whole.requests if whole.usage else ():
        model = request.model or UNNAMED_MODEL
        by_model[model] = by_model.get(model, Usage(0, 0)) + (request.usage or Usage(0, 0))
    reply.usage, reply.cost_usd = whole.usage, whole.cost_usd
    reply.spent = [each for each in spent if each.usage or each.extras or each.cost_usd is not None]
    reply.usage_by_model = by_model if len(by_model) > 1 else {}
    reply.model = next((item.model for item in reversed(spent) if item.model), None)


def set_spending(reply: Reply, value: Item) -> None:
    """Take in the figures that stand beside the messages, or in their place."""
    cost, model, calls = read_cost(value, "cost_usd"), optional(value, "model", str), reply.spent
    if cost is None and any(call.is_total for call in calls):  # a framework gave it for the whole run
        cost = reply.cost_usd
    if by_model := optional(value, "usage_by_model", dict):
        add_up(itemised([read_total(by_model, name, name) for name in by_model], calls), reply)
    elif (total := read_total(value)).usage:
        # A total that the messages do not add up to cannot be shared out among their models.
        if total.usage != reply.usage:
            total = replace(total, model=model or ("" if reply.usage_by_model else reply.model or ""))
            calls = [replace(call, model=total.model) for call in calls]
        add_up(itemised([total], calls), reply)
        cost = total.cost_usd if cost is None else cost
    if reply.spent == [Spent(reply.usage, reply.model or "", is_total=True)]:
        reply.spent = []  # it would only repeat `usage`
    reply.cost_usd, reply.model = reply.cost_usd if cost is None else cost, model or reply.model


def itemised(totals: Sequence[Spent], calls: Sequence[Spent]) -> list[Spent]:
    """The totals, one for each model, with the calls that are known to be in them taken apart."""
    spent: list[Spent] = []
    for total in totals:
        own = [call for call in calls if len(totals) == 1 or call.model == total.model]
        calls = [call for call in calls if call not in own]
        spent += _taken_apart(total, [replace(call, model=total.model or call.model) for call in own])
    if tools := _extras([call for call in calls if not call.usage]):  # whose model the transcript does not name
        spent.append(Spent(Usage(0, 0), totals[-1].model, extras={**tools}))
    return spent


def _taken_apart(total: Spent, calls: list[Spent]) -> list[Spent]:
    if not (total.usage and calls):
        return [total]
    known = [call for call in calls if call.usage]
    counted = Spent.of(known).usage or Usage(0, 0)
    taken, given, read, written = (a - b for a, b in zip(astuple(total.usage), astuple(counted), strict=True))
    if counted.total == total.usage.total:
        taken = given = 0
    elif min(taken, given) < 0:  # so it is not known which of the calls the total is of
        return [total]
    read = min(max(read, 0), taken)
    rest = Usage(taken, given, read, min(max(written, 0), taken - read))
    extras = {**(_extras([total]) | _extras(calls)) - _extras(known)}
    return [*known, *[Spent(rest, total.model, None, extras, total.tier, is_total=True)] * bool(rest.total or extras)]


def _extras(spent: Sequence[Spent]) -> Counter[str]:
    return sum((Counter(request.extras) for each in spent for request in each.requests), Counter())
