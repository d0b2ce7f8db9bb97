"""Bedrock's Converse messages and responses, which are also those of Strands."""

from collections.abc import Iterator

from evalgate.common.text import as_text
from evalgate.record.reply import Json
from evalgate.transcripts.content import read_content, refuse_unread_calls, result_of
from evalgate.transcripts.events import Abridged, Called, Cited, Event, Returned, read_ending
from evalgate.transcripts.usage import read_spent
from evalgate.transcripts.values import Item, first, mappings, optional, parsed, required, tag


def fits(item: Item) -> bool:
    return _is_message(item) or _is_message(first(item, "output.message")) or _is_from_strands(item)


def read(items: list[Item]) -> Iterator[Event]:
    for item in items:
        message = item if _is_message(item) else first(item, "output.message", "message")
        refuse_unread_calls(message)
        blocks = mappings(message, "content")
        yield from read_content(message["role"], [part for block in blocks for part in _parts(block)], _read_block)
        yield from (Cited(text) for block in blocks for text in _quotes(block))
        if message["role"] == "assistant":
            bill = item if item.get("usage") else optional(message, "metadata", dict)
            yield read_spent(bill, tag(item, "modelId") or tag(item, "model"))
            yield from read_ending(item)
        if message is item.get("message") and "stop_reason" in item:  # a Strands result has the last message alone
            yield Abridged()


def _is_message(item: Json) -> bool:
    """Its blocks have no `type`: each is a mapping whose key says what it is."""
    match item:
        case {"role": "user" | "assistant", "content": [_, *_] as blocks} if not item.get("tool_calls"):
            return all(isinstance(block, dict) and "type" not in block for block in blocks)
        case {"role": "assistant", "content": []}:
            return set(item) <= {"role", "content", "metadata", "tracking_id"}
    return False


def _is_from_strands(item: Item) -> bool:
    """A result, or a message of a saved session."""
    return _is_message(item.get("message")) and not item.keys().isdisjoint({"stop_reason", "message_id"})


def _parts(block: Item) -> list[Item]:
    if cited := optional(block, "citationsContent", dict):
        return mappings(cited, "content")
    guarded = first(block, "guardContent.text.text")
    return [block if guarded is None else {"text": guarded}]


def _quotes(block: Item) -> Iterator[str]:
    for citation in mappings(optional(block, "citationsContent", dict), "citations"):
        yield from filter(None, (tag(source, "text") for source in mappings(citation, "sourceContent")))


def _read_block(block: Item) -> list[Event] | None:
    if use := optional(block, "toolUse", dict):
        return [Called(tag(use, "toolUseId"), required(use, "name", str), parsed(use.get("input")))]
    if answer := optional(block, "toolResult", dict):
        return [
            Returned(tag(answer, "toolUseId"), _result(mappings(answer, "content")), answer.get("status") == "error")
        ]
    return None


def _result(blocks: list[Item]) -> Json:
    if len(blocks) == 1 and "json" in blocks[0]:
        return blocks[0]["json"]
    return result_of([{"text": as_text(block["json"])} if "json" in block else block for block in blocks])
