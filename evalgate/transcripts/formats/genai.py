"""The messages of OpenTelemetry's GenAI conventions, inside a span or on their own."""

from collections.abc import Iterator

from evalgate.transcripts.content import ROLES, read_content, refuse_unread_calls
from evalgate.transcripts.events import Event, Returned, Spent, read_ending
from evalgate.transcripts.formats.pydantic_ai import is_output_tool, read_call
from evalgate.transcripts.values import Item, first, has_part, mappings, parsed, required, tag


def fits(item: Item) -> bool:
    """The AI SDK's messages have typed `parts` too, but keep their words under `text`."""
    parts = item.get("parts")
    if item.get("role") not in ROLES or not isinstance(parts, list):
        return False
    has_content = any(isinstance(part, dict) and "type" in part and "content" in part for part in parts)
    return has_content or has_part(item, "parts", "tool_call", "tool_call_response")


def read(items: list[Item]) -> Iterator[Event]:
    for item in items:
        yield from read_message(item)
        if item["role"] == "assistant":
            yield Spent()


def read_message(message: Item) -> Iterator[Event]:
    refuse_unread_calls(message)
    parts = [_as_content(part) for part in mappings(message, "parts")]
    yield from read_content(tag(message, "role"), parts, _read_part)
    yield from read_ending(message)


def _as_content(part: Item) -> Item:
    return {"text" if part.get("type") == "text" else "data": part.get("content"), **part}


def _read_part(part: Item) -> list[Event] | None:
    kind, call_id, name = tag(part, "type"), tag(part, "id"), tag(part, "name")
    if kind.endswith("tool_call"):
        args = parsed(first(part, "arguments", "server_tool_call"))
        return [read_call(call_id or name, required(part, "name", str), args)]
    if not kind.endswith("tool_call_response"):
        return None
    result = first(part, "response", "result", "server_tool_call_response")
    return [] if is_output_tool(name) else [Returned(call_id or name, result, name=name)]
