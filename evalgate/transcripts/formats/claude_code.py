"""Claude Code's `stream-json` lines, and the Claude Agent SDK's dataclasses, which arrive with their `__class__`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeGuard

from evalgate.common.text import as_text
from evalgate.record.reply import Json, Message
from evalgate.transcripts.content import read_content
from evalgate.transcripts.events import Abridged, Called, Delegated, Event, Failed, Spent, read_ending
from evalgate.transcripts.formats.anthropic import read_block
from evalgate.transcripts.normalize import without_calls_to
from evalgate.transcripts.spend import read_total
from evalgate.transcripts.usage import read_cost
from evalgate.transcripts.values import Item, first, optional, tag

_TYPES = {
    "UserMessage": "user",
    "AssistantMessage": "assistant",
    "ResultMessage": "result",
    "TextBlock": "text",
    "ThinkingBlock": "thinking",
    "ToolUseBlock": "tool_use",
    "ToolResultBlock": "tool_result",
    "ServerToolUseBlock": "server_tool_use",
    "ServerToolResultBlock": "server_tool_result",
}
_MARKS = {"session_id", "parent_tool_use_id", "subtype"}


def fits(item: Item) -> bool:
    kind = _type(item)
    if kind in ("user", "assistant"):
        return isinstance(item.get("message"), dict) or "parent_tool_use_id" in item
    if kind == "result":
        return "subtype" in item or "is_error" in item
    is_notice = kind.endswith("_event") or not _MARKS.isdisjoint(item)  # progress, limits and whatever comes next
    return bool(kind) and is_notice and ("content" not in item or (kind == "system" and "subtype" in item))


def read(items: list[Item]) -> Iterator[Event]:
    return without_calls_to({"StructuredOutput"}, list(_lines(items)))  # the `result` line repeats that answer


def _lines(items: list[Item]) -> Iterator[Event]:
    said, model, finished = "", "", False
    heard = {tag(item, "parent_tool_use_id") for item in items}
    for item in items:
        kind = _type(item)
        if kind == "result":
            yield from _result(item, said, model)
            finished = True
        elif kind in ("user", "assistant"):
            message = optional(item, "message", dict) or item
            overheard = bool(first(item, "parent_tool_use_id", "isSynthetic"))  # a subagent's, or Claude Code's own
            model = model if overheard else tag(message, "model") or model
            finished = finished and overheard
            for event in read_message(kind, message):
                if not isinstance(event, Message):
                    yield event
                    if starts_a_subagent(event) and event.id not in heard:
                        yield Delegated(event.name)
                elif not overheard:
                    said = event.text
                    yield event
    if not finished:
        yield Failed("Claude Code's output ends without a `result` line")
    if "assistant" not in map(_type, items):
        yield Abridged()


def read_message(role: str, message: Item) -> Iterator[Event]:
    """Each block of a response has a line of its own, and a result may come between two of them."""
    batch = tag(message, "id") or tag(message, "message_id")
    for event in read_content(role, _typed(message.get("content")), read_block):
        yield replace(event, batch=batch) if isinstance(event, Called) else event


def starts_a_subagent(event: Event) -> TypeGuard[Called]:
    return isinstance(event, Called) and event.name in ("Task", "Agent")


def _type(item: Item) -> str:
    return tag(item, "type") or _TYPES.get(tag(item, "__class__"), tag(item, "__class__"))


def _typed(content: Json) -> Json:
    if not isinstance(content, list):
        return content
    return [{**block, "type": _type(block)} if isinstance(block, dict) else block for block in content]


def _result(line: Item, said: str, model: str) -> Iterator[Event]:
    if line.get("is_error") or tag(line, "subtype") not in ("success", ""):
        yield Failed(as_text(line.get("errors") or line.get("result") or line.get("subtype")))
    answer = first(line, "structured_output", "result")
    if answer is not None and answer not in ("", said):
        yield Message("assistant", as_text(answer))
    yield from _spent(line, model)
    yield from read_ending(line, ("stop_reason",))


def _spent(line: Item, main_model: str) -> Iterator[Spent]:
    """The counts by model include subagents; `usage` leaves them out. The one cost is that of all models."""
    by_model = optional(line, "modelUsage", dict) or optional(line, "model_usage", dict)
    totals = [read_total(by_model, model, model) for model in by_model] or [read_total(line, main_model)]
    cost = read_cost(line, "total_cost_usd")
    for total in sorted(totals, key=lambda total: total.model == main_model):
        yield replace(total, cost_usd=cost)
        cost = cost and 0.0
