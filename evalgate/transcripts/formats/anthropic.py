"""Anthropic messages and Message objects."""

from collections.abc import Iterator

from evalgate.transcripts.content import ROLES, read_content, refuse_unread_calls, result_of
from evalgate.transcripts.events import Called, Event, Returned, read_ending
from evalgate.transcripts.usage import read_spent
from evalgate.transcripts.values import Item, first, has_part, mappings, parsed, required, tag


def fits(item: Item) -> bool:
    """Messages with no tool block are the same as OpenAI's, and are read there."""
    return item.get("role") in ROLES and has_part(item, "content", "tool_use", "tool_result")


def read(items: list[Item]) -> Iterator[Event]:
    for item in items:
        refuse_unread_calls(item)
        yield from read_content(item["role"], item["content"], read_block)
        if item["role"] == "assistant":
            yield read_spent(item, tag(item, "model"))
            yield from read_ending(item)


def read_block(block: Item) -> list[Event] | None:
    kind = tag(block, "type")
    if kind.endswith("tool_use"):
        return [Called(tag(block, "id"), required(block, "name", str), parsed(block.get("input")))]
    if not kind.endswith("tool_result"):
        return None
    if block.get("status") == "running":
        return []
    hosted_error = str(first(block, "content.type")).endswith("_error")
    failed = bool(block.get("is_error")) or block.get("status") == "failed" or hosted_error
    result = result_of(block.get("content"))
    if hidden := has_part(block, "content", "web_search_result"):
        result = [{key: page[key] for key in page if key != "encrypted_content"} for page in mappings(block, "content")]
    return [Returned(tag(block, "tool_use_id"), result, failed, hidden=hidden)]
