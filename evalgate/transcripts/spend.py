"""A reply's spending: its calls added up, and squared with any total that the agent reports."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, replace

from evalgate.record.reply import Reply, Spent, Usage
from evalgate.transcripts.usage import read_cost, read_spent
from evalgate.transcripts.values import Item, first, optional

UNNAMED_MODEL = "an unnamed model"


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
    if reply.spent == [Spent(reply.usage, reply.model or "", is_total=True)]:
        reply.spent = []  # it would only repeat `usage`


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
    reply.cost_usd, reply.model = reply.cost_usd if cost is None else cost, model or reply.model


def take_in_observed(reply: Reply, wire: Reply) -> bool:
    """Square the agent's report with its observed calls. Returns whether they took its place.

    They do if it reported fewer tokens, as it does when it leaves out a subagent's. Otherwise they itemise it.
    """
    if wire.usage is None:
        return False
    cost, unseen = reply.cost_usd, reply.usage.total - wire.usage.total if reply.usage else -1
    if unseen < 0 or (unseen == 0 and wire.usage_by_model and not reply.usage_by_model):
        cost = None if reply.usage and unseen else cost
        add_up(wire.spent, reply)
    elif unseen == 0 or not reply.spent or any(call.is_total for call in reply.spent):
        totals = []
        for model, usage in reply.usage_by_model.items() or [(reply.model or "", reply.usage)]:
            extras = _extras([call for call in reply.spent if call.model == model or not reply.usage_by_model])
            totals.append(Spent(usage, model.removeprefix(UNNAMED_MODEL), extras={**extras}, is_total=True))
        main_model = reply.model
        add_up(itemised(totals, wire.spent), reply)
        reply.model = main_model or reply.model
    reply.cost_usd = reply.cost_usd if cost is None else cost
    return unseen < 0


def itemised(totals: Sequence[Spent], calls: Sequence[Spent]) -> list[Spent]:
    """The totals, one for each model, with the calls that are known to be in them taken apart."""
    if len(totals) > 1:
        calls = [request for call in calls for request in call.requests]
    within: dict[str, list[Spent]] = {total.model: [] for total in totals}
    for call in calls:
        # A response adds a date to the name that the model was asked by.
        fitting = [model for model in within if call.model.startswith(model)]
        model = max(fitting, key=len, default=totals[-1].model)
        usage = call.usage if fitting or len(totals) == 1 else None  # its hosted tools are charged for all the same
        within[model].append(replace(call, model=model or call.model, usage=usage))
    return [each for total in totals for each in _taken_apart(total, within[total.model])]


def _taken_apart(total: Spent, calls: list[Spent]) -> list[Spent]:
    if not (total.usage and calls):
        return [total]
    known = [call for call in calls if call.usage]
    counted = Spent.of(known).usage or Usage(0, 0)
    taken, given, read, written = (a - b for a, b in zip(astuple(total.usage), astuple(counted), strict=True))
    if counted.total == total.usage.total:
        taken = given = 0
    elif min(taken, given) < 0:  # so it is not known which of the calls the total is of
        return [replace(total, extras={**_extras([total]) | _extras(calls)})]
    read = min(max(read, 0), taken)
    rest = Usage(taken, given, read, min(max(written, 0), taken - read))
    extras = {**(_extras([total]) | _extras(calls)) - _extras(known)}
    if not (rest.total or extras):
        return list(known)
    return [*known, Spent(rest, total.model, None, extras, total.tier, is_total=True)]


def _extras(spent: Sequence[Spent]) -> Counter[str]:
    return sum((Counter(request.extras) for each in spent for request in each.requests), Counter())
