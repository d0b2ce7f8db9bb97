"""LangChain's message chunks."""

from collections.abc import Iterator
from itertools import groupby

from evalgate.record.reply import Json
from evalgate.transcripts.streams.pieces import added_up, by_key, responses
from evalgate.transcripts.values import Item, mappings, optional


def fits(item: Item) -> bool:
    return item.get("type") == "AIMessageChunk" and "content" in item


is_unmistakable = fits


def join(chunks: list[Item]) -> Iterator[Item]:
    """Graph nodes that run side by side mix their chunks, which only the ids tell apart."""
    for run in by_key(chunks, _run_id) if all(map(_run_id, chunks)) else [chunks]:
        for own in responses(run, opens=lambda chunk: chunk["content"], closes=_is_last):
            yield {
                "type": "ai",
                "content": _content([chunk["content"] for chunk in own]),
                "tool_calls": _calls(own),
                "additional_kwargs": added_up(optional(chunk, "additional_kwargs", dict) for chunk in own),
                "usage_metadata": _counted([optional(chunk, "usage_metadata", dict) for chunk in own]),
                "response_metadata": added_up(optional(chunk, "response_metadata", dict) for chunk in own),
            }


def _counted(values: list[Json]) -> Json:
    """Each chunk's counts are its own, at every depth."""
    values = [value for value in values if value is not None]
    if all(isinstance(value, dict) for value in values):
        keys = dict.fromkeys(key for value in values for key in value)
        return {key: _counted([value.get(key) for value in values]) for key in keys} or None
    return sum(values) if all(type(value) in (int, float) for value in values) else values[-1]


def _run_id(chunk: Item) -> str | None:
    """The id that LangChain gives to all chunks of one response. A provider's own may be on the first alone."""
    run = chunk.get("id")
    return run if isinstance(run, str) and run.startswith(("lc_run-", "run-")) else None


def _is_last(chunk: Item) -> bool:
    return chunk.get("chunk_position") == "last"


def _content(contents: list[Json]) -> list[Json]:
    parts = (part for content in contents for part in (content if isinstance(content, list) else [content]))
    blocks = [part if isinstance(part, dict) else {"type": "text", "text": part} for part in parts if part]
    return [_block(list(same)) for _, same in groupby(blocks, _position)]


def _position(block: Item) -> Json:
    """Deltas of one block share an index. Without one, a block is whole."""
    return object() if block.get("index") is None else block["index"]


def _block(deltas: list[Item]) -> Item:
    return {**added_up(deltas), "type": deltas[0].get("type")}


def _calls(chunks: list[Item]) -> list[Item]:
    deltas = [
        delta for chunk in chunks for delta in mappings(chunk, "tool_call_chunks") or mappings(chunk, "tool_calls")
    ]
    calls: list[Item] = []
    for same_index in by_key(deltas, lambda delta: delta.get("index")):
        calls += map(added_up, responses(same_index, opens=lambda delta: delta.get("name") and delta.get("id")))
    return [{**call, "args": call.get("args") or {}} for call in calls]
