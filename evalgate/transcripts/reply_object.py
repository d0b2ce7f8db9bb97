"""evalgate's own reply object, whose fields may also stand beside `messages`, and the failures that it reports."""

import re
from collections import Counter

from evalgate.common.errors import CallError
from evalgate.common.reasoning import without_reasoning
from evalgate.common.text import as_text, nearest, quote
from evalgate.record.reply import Json, Message, Reply, ToolCall
from evalgate.transcripts.assembly import fault_in, unseen_calls
from evalgate.transcripts.envelopes import holds_messages
from evalgate.transcripts.events import FINISH_KEYS, read_ending
from evalgate.transcripts.spend import set_spending
from evalgate.transcripts.values import Item, first, folded, mappings, optional, parsed, required

_ERROR_KEY = re.compile(r"(is|has)?(er+or+s?|err|exception)(message|msg|text)?")
_ABOUT_AN_ERROR = re.compile(r"(error|status)?(code|type)?|message|details?|requestid|ok|success|(stack)?trace(back)?")


def error_keys(value: Item) -> list[str]:
    """The keys, in any spelling, of the errors that say anything."""
    return [key for key in value if _ERROR_KEY.fullmatch(folded(key)) and _says_anything(value[key])]


def reported_error(value: Json) -> str | None:
    """The fault, if the value reports one."""
    if not isinstance(value, dict):
        return None
    if key := next(iter(error_keys(value)), ""):
        cause = first(value, f"{key}.message") or value[key]
    elif value.get(key := "status") == "error":
        cause = first(value, "message", "detail", key)
    else:
        return None
    return f"the agent's run did not finish, by its reply's `{key}`: {as_text(cause)}"


def has_only_an_error(value: Item) -> bool:
    """Whether no key could hold an answer, as one does in `{"valid": false, "errors": [...]}`."""
    keys = (folded(key) for key, item in value.items() if item not in (None, "", [], {}))
    return bool(reported_error(value)) and all(_ERROR_KEY.fullmatch(k) or _ABOUT_AN_ERROR.fullmatch(k) for k in keys)


def _says_anything(error: Json) -> bool:
    parts = error.values() if isinstance(error, dict) else error if isinstance(error, list) else [error]
    return any(part.strip() if isinstance(part, str) else part for part in parts)


_REPORTS = {"tool_calls", "context", "usage", "usage_by_model", "cost_usd"}
_KEYS = {"output", "error", "model", "finish_reason", "verbatim", *_REPORTS}
_ROW_KEYS = {"case", "trial"}
_SPELLINGS = {folded(key): key for key in (*_KEYS, "messages")}
_FUZZY = ("output", "toolcalls", "finishreason")  # the others are a letter away from words such as `mode` and `content`
_YOUR_OWN = 'If that is a part of the answer, put it inside `output`, as in `{"output": answer}`.'


def fits(value: Item, *, structured: bool) -> bool:
    """Whether the mapping is a reply object. One with unknown keys may be structured output, which is kept whole."""
    if value.keys() <= _KEYS | (set() if structured else _ROW_KEYS):
        return "output" in value or "tool_calls" in value
    if "output" not in value:
        return False
    reports = not _REPORTS.isdisjoint(value) or is_verbatim(value) or bool(reported_error(value))
    return not structured or reports or value["output"] in (None, "")


def is_verbatim(value: Item) -> bool:
    return value.get("verbatim") is True and "output" in value


def refuse_misspelt(value: Item, *, structured: bool) -> None:
    """Refuse what would be a reply object if its keys were spelt right, since those keys would go unread."""
    meant = {key: known for key in value if key not in (*_KEYS, *FINISH_KEYS) and (known := _meant(key, value))}
    respelt = {meant.get(key, key): item for key, item in value.items()}
    if meant and len(respelt) + len(meant) > 2 and "output" in respelt and fits(respelt, structured=structured):
        key, known = next(iter(meant.items()))
        raise CallError(
            f"the reply has the key {quote(key, 60)}, which is not read; did you mean `{known}`?\n{_YOUR_OWN}"
        )


def _meant(key: str, value: Item) -> str | None:
    known = _SPELLINGS.get(nearest(folded(key), _FUZZY, 0.86) or folded(key))
    if known in (key, "error") or (known in value and (known == "output" or not value[key])):
        return None  # an error is read in any spelling
    return None if known == "tool_calls" and isinstance(value[key], int) else known  # that is a count


def fill(reply: Reply, value: Item) -> Reply:
    """Set the fields that the mapping gives."""
    if holds_messages(value.get("output")) and not is_verbatim(value):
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
    return with_error(reply, value)


def with_error(reply: Reply, value: Item) -> Reply:
    if not reply.fault and (fault := reported_error(value)):
        advice = "If the agent got over it, leave it out or return only the messages." if reply.messages else _YOUR_OWN
        reply.fault = f"{fault}\n{advice}"
    return reply


def _set_output(reply: Reply, output: Json) -> None:
    reply.output, reply.no_answer = as_text(output), False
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
    name, args, error = required(call, "name", str), parsed(call.get("args")), first(call, *error_keys(call))
    if error and error is not True:
        return ToolCall(name, args, error, "error")
    failed = error is True or call.get("status") in ("error", "failed")
    return ToolCall(name, args, call.get("result"), "error" if failed else "ok")
