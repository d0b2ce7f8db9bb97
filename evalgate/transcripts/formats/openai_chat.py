"""OpenAI chat messages and completion objects."""

from collections.abc import Iterator

from evalgate.record.reply import Json
from evalgate.transcripts.content import ROLES, read_content, refuse_unread_calls, result_of
from evalgate.transcripts.events import Called, Event, Returned, read_ending
from evalgate.transcripts.usage import read_spent
from evalgate.transcripts.values import Item, first, mappings, optional, parsed, required, tag

_BODY_KEYS = {"content", "refusal", "tool_calls", "function_call"}


def fits(item: Item) -> bool:
    return _is_completion(item) or (item.get("role") in ROLES and not _BODY_KEYS.isdisjoint(item))


def read(items: list[Item]) -> Iterator[Event]:
    for item in items:
        message = item["choices"][0]["message"] if _is_completion(item) else item
        role = tag(message, "role") or "assistant"
        if role in ("tool", "function"):
            name = tag(message, "name") or tag(message, "tool_name")
            failed = bool(message.get("is_error")) or message.get("status") == "error"  # added by some frameworks
            yield from (Returned(each, result_of(message.get("content")), failed, name) for each in _answered(message))
            continue
        refuse_unread_calls(message, _BODY_KEYS)
        yield from _run_by_the_provider(message)
        yield from read_content(role, _content(message))
        yield from list(read_calls(message)) or read_calls(optional(message, "additional_kwargs", dict))  # LlamaIndex
        if role == "assistant":
            yield read_spent(item, tag(item, "model"))
            yield from read_ending(item["choices"][0] if _is_completion(item) else item)


def _content(message: Item) -> Json:
    """A refusal and the words of a spoken reply stand beside `content`, and the user gets them too."""
    content = message.get("content")
    beside = [text for text in (message.get("refusal"), first(message, "audio.transcript")) if text and text != content]
    parts = content if isinstance(content, list) else [content] if content else []
    return [*parts, *(part for text in beside for part in ("", text))] if beside else content


def _answered(message: Item) -> list[str]:
    """The ids of the calls that a result is for. SWE-agent gives a list."""
    ids = first(message, "tool_call_id", "tool_call_ids", "toolCallId", "tool_use_id", "call_id")
    return [str(each) for each in (ids if isinstance(ids, list) else [ids]) if each is not None] or [""]


def _run_by_the_provider(message: Item) -> Iterator[Event]:
    """Groq reports the tools that it ran itself, such as a web search, beside the answer."""
    for number, tool in enumerate(mappings(message, "executed_tools")):
        call_id, name = f"executed {number}", required(tool, "type", str)
        yield Called(call_id, name, parsed(tool.get("arguments")))
        yield Returned(call_id, result_of(tool.get("output")), False, name)


def read_calls(message: Item) -> Iterator[Called]:
    for call in mappings(message, "tool_calls"):
        if custom := optional(call, "custom", dict):
            yield Called(_id(call, "id"), required(custom, "name", str), custom.get("input"))
        else:
            yield _function(_id(call, "id"), optional(call, "function", dict) or call)
    if function := optional(message, "function_call", dict):
        yield _function("", function)


def _function(call_id: str, function: Item) -> Called:
    arguments = first(function, "arguments", "args")
    return Called(call_id, required(function, "name", str), {} if arguments == "" else parsed(arguments))


def _id(item: Item, key: str) -> str:
    return "" if item.get(key) is None else str(item[key])


def _is_completion(item: Item) -> bool:
    match item:
        case {"choices": [{"message": dict()}, *_]}:
            return True
    return False
