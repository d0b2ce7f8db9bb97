"""evalgate's own reply object, whose fields may also stand beside a list of `messages`."""

from collections import Counter

from evalgate.common.errors import CallError
from evalgate.common.reasoning import without_reasoning
from evalgate.common.text import as_text
from evalgate.record.reply import Json, Message, Reply, ToolCall
from evalgate.transcripts.assembly import fault_in, unseen_calls
from evalgate.transcripts.endings import FINISH_KEYS, read_ending
from evalgate.transcripts.envelopes import holds_messages
from evalgate.transcripts.spend import set_spending
from evalgate.transcripts.values import Item, first, mappings, optional, parsed, required

_REPORTS = {"tool_calls", "context", "usage", "usage_by_model", "cost_usd"}
_KEYS = {"output", "model", "finish_reason", *_REPORTS}
_ROW_KEYS = {"case", "trial"}
_ERROR_IN_DOUBT = (
    "the reply has an `error`, which was taken for the agent's own data and not for a failure; "
    "if the agent failed, raise, or return `error` beside `output` and `tool_calls`"
)


def fits(value: Item, *, structured: bool) -> bool:
    """Whether the mapping is a reply object. One with unknown keys may be structured output, which is kept whole."""
    if value.keys() <= _KEYS | (set() if structured else _ROW_KEYS):
        return "output" in value or "tool_calls" in value
    return "output" in value and (not structured or not _REPORTS.isdisjoint(value))


def fill(reply: Reply, value: Item) -> Reply:
    """Set the fields that the mapping gives."""
    if holds_messages(value.get("output")):
        raise CallError("the reply has messages under both `messages` and `output`; return them in one place")
    if (output := first(value, "output", "structured_response")) is not None:
        _set_output(reply, output)
    if value.get("tool_calls") is not None:
        _set_calls(reply, [_call(call) for call in mappings(value, "tool_calls")])
    delegated = optional(value, "__delegated__", list)  # a worker finds these in a framework's result object
    reply.unseen_calls = unseen_calls(list(map(str, delegated))) or reply.unseen_calls
    if (context := value.get("context")) is not None:
        reply.context = [*(reply.context or ()), *map(as_text, context if isinstance(context, list) else [context])]
    set_spending(reply, value)
    reply.fault = reply.fault or fault_in(list(read_ending(value, FINISH_KEYS)))
    if value.get("messages") and value.get("output") is None:  # a graph's state may keep an error that it got over
        return warn_of_error(reply, value)
    if not reply.fault and (fault := reported_error(value)):
        reply.fault = f"{fault}\nIf that is a part of the answer, put it inside `output`."
    return reply


def reported_error(value: Json) -> str | None:
    """The fault, if the value has an `error` that says anything."""
    error = value.get("error") if isinstance(value, dict) else None
    parts = error.values() if isinstance(error, dict) else [error]
    if not any(part.strip() if isinstance(part, str) else part for part in parts):
        return None
    return f"the agent's run did not finish, by its reply's `error`: {as_text(first(value, 'error.message') or error)}"


def warn_of_error(reply: Reply, value: Item) -> Reply:
    """For a mapping whose `error` may as well be the agent's own data."""
    if reported_error(value):
        reply.warnings.append(_ERROR_IN_DOUBT)
    return reply


def _set_output(reply: Reply, output: Json) -> None:
    reply.output = as_text(output)
    last = reply.messages[-1] if reply.messages else None
    if last and (last.role == "user" or without_reasoning(last.text) != without_reasoning(reply.output)):
        reply.messages.append(Message("assistant", reply.output))


def _set_calls(reply: Reply, listed: list[ToolCall]) -> None:
    in_messages, in_list = (Counter(call.name for call in calls) for calls in (reply.tool_calls or (), listed))
    if not in_messages or (reply.unseen_calls and in_list >= in_messages):
        reply.tool_calls, reply.unseen_calls = listed, None
    elif in_list - in_messages:
        raise CallError("the reply's `tool_calls` has calls that its `messages` lack; report them all in one place")


def _call(call: Item) -> ToolCall:
    name, args, error = required(call, "name", str), parsed(call.get("args")), call.get("error")
    if error and error is not True:
        return ToolCall(name, args, error, "error")
    failed = error is True or call.get("is_error") is True or call.get("status") in ("error", "failed")
    return ToolCall(name, args, call.get("result"), "error" if failed else "ok")
