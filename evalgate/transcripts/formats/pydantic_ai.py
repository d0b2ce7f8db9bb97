"""pydantic-ai's `all_messages()`."""

from collections.abc import Iterator

from evalgate.common.text import as_text
from evalgate.record.reply import Json, Message
from evalgate.transcripts.content import read_content
from evalgate.transcripts.events import Called, Event, Returned, Spent, read_ending
from evalgate.transcripts.usage import hosted_uses, read_spent
from evalgate.transcripts.values import Item, mappings, optional, parsed, required, tag


def fits(item: Item) -> bool:
    return item.get("kind") in ("request", "response") and "parts" in item


def read(items: list[Item]) -> Iterator[Event]:
    for item in items:
        parts = mappings(item, "parts")
        if item["kind"] == "response":
            yield from read_content("assistant", [_as_content(part) for part in parts], _read_tool_part)
            hosted = (tag(part, "tool_name") for part in parts if part.get("part_kind") == "builtin-tool-call")
            spent = read_spent(item, tag(item, "model_name"), tools=hosted_uses(hosted))
            yield spent if spent.usage and spent.usage.total else Spent(None, spent.model)  # zeros are its default
            yield from read_ending(item)
            continue
        for part in parts:
            if part.get("part_kind") == "user-prompt":
                yield from read_content("user", part.get("content"))
            else:
                yield from _read_tool_part(part) or ()


def read_call(call_id: str, name: str, args: Json, kind: Json = None) -> Event:
    """A structured answer travels as a call to an output tool."""
    return Message("assistant", as_text(args)) if is_output_tool(name, kind) else Called(call_id, name, args)


def is_output_tool(name: str, kind: Json = None) -> bool:
    return kind == "output" or name == "final_result" or name.startswith("final_result_")


def _as_content(part: Item) -> Item:
    kind = tag(part, "part_kind")
    return {"type": kind, "text": optional(part, "content", str)} if kind == "text" else {**part, "type": kind}


def _read_tool_part(part: Item) -> list[Event] | None:
    kind, call_id, name = tag(part, "part_kind"), tag(part, "tool_call_id"), tag(part, "tool_name")
    if kind.endswith("tool-call"):
        args = parsed(part.get("args") or {})
        return [read_call(call_id, required(part, "tool_name", str), args, part.get("tool_kind"))]
    if not (kind.endswith("tool-return") or kind == "retry-prompt"):
        return None
    if not name or is_output_tool(name, part.get("tool_kind")):
        return []
    failed = kind == "retry-prompt" or tag(part, "outcome") not in ("success", "")
    return [Returned(call_id, part.get("content"), failed, name)]
