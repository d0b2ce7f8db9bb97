"""The chunks of an OpenAI chat completion."""

from collections.abc import Iterator

from evalgate.record.reply import Json
from evalgate.transcripts.events import UNFINISHED
from evalgate.transcripts.streams.pieces import added_up, by_key, responses
from evalgate.transcripts.values import Item, first, mappings, optional, tag


def fits(item: Item) -> bool:
    match item:
        case {"choices": [{"message": dict()}, *_]} | {"error": dict() | str()}:
            return False
        case {"choices": [{"delta": dict()} | {"finish_reason": _}, *_] | []}:
            return True
    return False


def is_unmistakable(chunk: Item) -> bool:
    return bool(chunk["choices"])


def join(chunks: list[Item]) -> Iterator[Item]:
    for own in responses(chunks, opens=_says_something, closes=lambda chunk: _choice(chunk).get("finish_reason")):
        whole = added_up(map(_choice, own))
        bill = added_up({key: chunk.get(key) for key in ("model", "usage", "service_tier")} for chunk in own)
        message = optional(whole, "delta", dict)
        message["tool_calls"] = _calls(mappings(message, "tool_calls"))
        choice = {"message": message, "finish_reason": whole.get("finish_reason") or UNFINISHED}
        yield {"choices": [choice], **bill}


def finished(items: list[Json]) -> list[Json]:
    """For a stream that ended in `[DONE]`, which some servers send in place of a finish reason."""
    chunks = [item for item in items if isinstance(item, dict) and fits(item)]
    if not chunks or any(_choice(chunk).get("finish_reason") for chunk in chunks):
        return items
    return [
        {**item, "choices": [{**_choice(item), "finish_reason": "stop"}]} if item is chunks[-1] else item
        for item in items
    ]


def _choice(chunk: Item) -> Item:
    return next((choice for choice in mappings(chunk, "choices") if not choice.get("index")), {})


def _says_something(chunk: Item) -> bool:
    return any(first(_choice(chunk), f"delta.{key}") for key in ("content", "tool_calls"))


def _calls(deltas: list[Item]) -> list[Item]:
    """Some servers give every call the same index, so a new id also starts a call."""
    calls: list[list[Item]] = []
    for same_index in by_key(deltas, lambda delta: delta.get("index")):
        calls.append([same_index[0]])
        for delta in same_index[1:]:
            if first(delta, "function.name") and tag(delta, "id") != tag(calls[-1][0], "id") and tag(delta, "id"):
                calls.append([])
            calls[-1].append(delta)
    return [added_up(call) for call in calls]
