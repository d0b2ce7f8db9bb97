"""The events of `codex exec --json`, which the Codex SDK also yields."""

from collections.abc import Iterator
from dataclasses import replace

from evalgate.common.text import as_text
from evalgate.record.reply import Message
from evalgate.transcripts.content import result_of
from evalgate.transcripts.events import Called, Delegated, Event, Failed, Returned
from evalgate.transcripts.formats.openai_responses import is_billed_search
from evalgate.transcripts.spend import read_total
from evalgate.transcripts.values import Item, first, required, tag

_ITEM_EVENTS = ("item.started", "item.updated", "item.completed")
_NO_CALLS = ("reasoning", "todo_list", "plan", "error")  # an `error` item is only a warning
_ABOUT_THE_CALL = {"id", "type", "status", "aggregated_output", "exit_code", "result", "error"}


def fits(item: Item) -> bool:
    return item.get("type") in ("thread.started", "turn.started", "turn.completed", "turn.failed", *_ITEM_EVENTS)


def read(items: list[Item]) -> Iterator[Event]:
    begun: set[str] = set()
    searches = 0
    trouble: str | None = "Codex's output ends without `turn.completed`"
    for event in items:
        if event["type"] in _ITEM_EVENTS:
            yield from _item(required(event, "item", dict), begun, completed=event["type"] == "item.completed")
            searches += event["type"] == "item.completed" and is_billed_search(event["item"], "web_search")
        elif event["type"] == "turn.completed":
            yield replace(read_total(event), extras={"web_searches": searches} if searches else {})
            begun, trouble, searches = set(), None, 0
        elif event["type"] == "turn.started":
            trouble = "Codex's output ends without `turn.completed`"
        elif event["type"] in ("turn.failed", "error"):  # after an `error`, Codex may connect again
            trouble = as_text(first(event, "error.message", "message", "type"))
    if trouble:
        yield Failed(trouble)


def _item(item: Item, begun: set[str], *, completed: bool) -> Iterator[Event]:
    kind, call_id = required(item, "type", str), tag(item, "id")
    if kind == "agent_message":
        yield from [Message("assistant", required(item, "text", str))] if completed else ()
    elif kind not in _NO_CALLS:
        if call_id not in begun:
            begun.add(call_id)
            yield _call(item)
        if item.get("tool") == "spawn_agent":
            yield Delegated("spawn_agent")
        if completed:
            result = result_of(first(item, "error.message", "aggregated_output", "result.content"))
            failed = bool(item.get("exit_code")) or item.get("status") in ("failed", "declined")
            yield Returned(call_id, result, failed, hidden=kind == "web_search")


def _call(item: Item) -> Called:
    if item["type"] == "mcp_tool_call":
        return Called(tag(item, "id"), f"mcp__{tag(item, 'server')}__{tag(item, 'tool')}", item.get("arguments"))
    args = {key: value for key, value in item.items() if key not in _ABOUT_THE_CALL}
    return Called(tag(item, "id"), tag(item, "tool") or item["type"], args)
