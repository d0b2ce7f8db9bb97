"""Claude Code's `stream-json` lines, and the Claude Agent SDK's dataclasses, which arrive with their `__class__`."""

from collections.abc import Iterator

from evalgate.common.text import as_text
from evalgate.record.reply import Json, Message, Usage
from evalgate.transcripts.content import read_content
from evalgate.transcripts.events import Abridged, Event, Failed, Spent
from evalgate.transcripts.formats.anthropic import read_block
from evalgate.transcripts.spend import read_cost, read_usage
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
    return bool(kind) and is_notice and "content" not in item


def read(items: list[Item]) -> Iterator[Event]:
    said, model, finished = "", "", False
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
            for event in read_content(kind, _typed(message.get("content")), read_block):
                if not isinstance(event, Message):
                    yield event
                elif not overheard:
                    said = event.text
                    yield event
    if not finished:
        yield Failed("Claude Code's output ends without a `result` line")
    if "assistant" not in map(_type, items):
        yield Abridged()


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
    yield Spent(_usage(line), model, read_cost(line, "total_cost_usd"))


def _usage(line: Item) -> Usage | None:
    """The counts by model include subagents; `usage` leaves them out."""
    by_model = optional(line, "modelUsage", dict) or optional(line, "model_usage", dict)
    usages = [read_usage(by_model, model) for model in by_model] or [read_usage(line)]
    return None if None in usages else sum(filter(None, usages), Usage(0, 0))
