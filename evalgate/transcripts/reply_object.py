"""evalgate's own reply object, whose fields may also stand beside a list of `messages`."""

from collections import Counter

from evalgate.common.errors import CallError
from evalgate.common.text import as_text
from evalgate.record.reply import Message, Reply, ToolCall
from evalgate.transcripts.spend import read_cost, read_usage
from evalgate.transcripts.values import Item, first, mappings, optional, parsed, required

_REPORTS = {"tool_calls", "context", "usage", "cost_usd"}
_KEYS = {"output", "model", *_REPORTS}
_ROW_KEYS = {"case", "trial"}


def fits(value: Item, *, structured: bool) -> bool:
    """With keys of its own, a mapping may hold its answer under one of them, which must not be dropped unread."""
    if value.keys() <= _KEYS | (set() if structured else _ROW_KEYS):
        return "output" in value or "tool_calls" in value
    return "output" in value and (not structured or not _REPORTS.isdisjoint(value))


def fill(reply: Reply, value: Item) -> Reply:
    """Set the fields that the mapping gives."""
    if (output := first(value, "output", "structured_response")) is not None:
        reply.output = as_text(output)
        if reply.messages and reply.messages[-1] != (answer := Message("assistant", reply.output)):
            reply.messages.append(answer)
    if value.get("tool_calls") is not None:
        reply.tool_calls = _agreed(reply.tool_calls or [], [_call(call) for call in mappings(value, "tool_calls")])
    if (context := value.get("context")) is not None:
        reply.context = [as_text(text) for text in (context if isinstance(context, list) else [context])]
    if (cost := read_cost(value, "cost_usd")) is not None:
        reply.cost_usd = cost
    reply.usage = read_usage(value) or reply.usage
    reply.model = optional(value, "model", str) or reply.model
    return reply


def _agreed(in_messages: list[ToolCall], listed: list[ToolCall]) -> list[ToolCall]:
    if in_messages and Counter(call.name for call in listed) - Counter(call.name for call in in_messages):
        raise CallError("the reply's `tool_calls` has calls that its `messages` lack; report them all in one place")
    return in_messages or listed


def _call(call: Item) -> ToolCall:
    name, args, error = required(call, "name", str), parsed(call.get("args")), call.get("error")
    if error and error is not True:
        return ToolCall(name, args, error, "error")
    failed = error is True or call.get("is_error") is True or call.get("status") in ("error", "failed")
    return ToolCall(name, args, call.get("result"), "error" if failed else "ok")
