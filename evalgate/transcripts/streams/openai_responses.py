"""The events of an OpenAI response."""

from collections.abc import Iterator

from evalgate.transcripts.events import UNFINISHED
from evalgate.transcripts.streams.pieces import added_up, by_key, responses
from evalgate.transcripts.values import Item, optional, tag

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


def fits(item: Item) -> bool:
    return tag(item, "type").startswith("response.") or item.get("type") == "keepalive"


def is_unmistakable(chunk: Item) -> bool:
    return chunk["type"] in ("response.created", "response.output_text.delta", *_ENDINGS)


def join(chunks: list[Item]) -> Iterator[Item]:
    for own in responses(chunks, opens=lambda chunk: chunk["type"] == "response.created"):
        last = next((optional(chunk, "response", dict) for chunk in own if chunk["type"] in _ENDINGS), None)
        response = {"status": UNFINISHED} if last is None else last
        yield {**response, "object": "response", "output": response.get("output") or _output_so_far(own)}


def _output_so_far(chunks: list[Item]) -> list[Item]:
    output = []
    for own in by_key(chunks, lambda chunk: chunk.get("output_index")):
        item = next((optional(chunk, "item", dict) for chunk in reversed(own) if chunk.get("item")), {})
        text = added_up(chunk for chunk in own if chunk["type"] == "response.output_text.delta").get("delta")
        if item or text:
            output.append({**item, "content": item.get("content") or text})
    return output
