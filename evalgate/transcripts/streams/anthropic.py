"""The events of an Anthropic message."""

from collections.abc import Iterator

from evalgate.transcripts.events import UNFINISHED
from evalgate.transcripts.streams.pieces import added_up, by_key, responses
from evalgate.transcripts.values import Item, optional, tag

_BLOCK_EVENTS = ("content_block_start", "content_block_delta", "content_block_stop")


def fits(item: Item) -> bool:
    return tag(item, "type") in ("message_start", "message_delta", "message_stop", "ping", *_BLOCK_EVENTS)


def is_unmistakable(chunk: Item) -> bool:
    return chunk["type"] in ("message_start", "content_block_delta")


def join(chunks: list[Item]) -> Iterator[Item]:
    if not (chunks := [chunk for chunk in chunks if chunk["type"] != "ping"]):
        return
    for own in responses(chunks, opens=lambda chunk: chunk["type"] == "message_start"):
        endings = [chunk for chunk in own if chunk["type"] == "message_delta"]
        updates = ({**optional(chunk, "delta", dict), "usage": chunk.get("usage")} for chunk in endings)
        message = added_up([optional(own[0], "message", dict), *updates])
        blocks = by_key((chunk for chunk in own if chunk["type"] in _BLOCK_EVENTS), lambda chunk: chunk.get("index"))
        content = [*optional(message, "content", list), *map(_block, blocks)]
        yield {
            **message,
            "role": "assistant",
            "content": content,
            "stop_reason": message.get("stop_reason", UNFINISHED),
        }


def _block(chunks: list[Item]) -> Item:
    start = optional(chunks[0], "content_block", dict) or {"type": "text", "text": ""}
    deltas = [optional(chunk, "delta", dict) for chunk in chunks]
    block = {**added_up([start, *deltas]), "type": start.get("type")}
    if arguments := block.pop("partial_json", None):
        block["input"] = arguments
    if citations := [delta["citation"] for delta in deltas if "citation" in delta]:
        block["citations"] = citations
    return block
