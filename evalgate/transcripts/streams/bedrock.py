"""The events of Bedrock's ConverseStream."""

from collections.abc import Iterator

from evalgate.transcripts.events import UNFINISHED
from evalgate.transcripts.streams.pieces import added_up, responses
from evalgate.transcripts.values import Item, first, optional

_EVENTS = {"messageStart", "contentBlockStart", "contentBlockDelta", "contentBlockStop", "messageStop", "metadata"}


def fits(item: Item) -> bool:
    return len(item) == 1 and item.keys() <= _EVENTS


def is_unmistakable(chunk: Item) -> bool:
    return "metadata" not in chunk


def join(chunks: list[Item]) -> Iterator[Item]:
    for own in responses(chunks, opens=lambda chunk: "messageStart" in chunk):
        blocks: list[list[Item]] = [[]]
        for chunk in own:
            blocks[-1] += [optional(optional(chunk, "contentBlockStart", dict), "start", dict)]
            blocks[-1] += [optional(optional(chunk, "contentBlockDelta", dict), "delta", dict)]
            blocks += [[]] if "contentBlockStop" in chunk else []
        whole = added_up(chunk for chunk in own if "messageStop" in chunk or "metadata" in chunk)
        yield {
            "output": {"message": {"role": "assistant", "content": list(filter(None, map(added_up, blocks)))}},
            "stopReason": first(whole, "messageStop.stopReason") or UNFINISHED,
            "usage": first(whole, "metadata.usage"),
            "serviceTier": first(whole, "metadata.serviceTier"),
        }
