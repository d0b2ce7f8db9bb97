"""The UI message stream of the Vercel AI SDK."""

from collections.abc import Iterator

from evalgate.transcripts.events import UNFINISHED
from evalgate.transcripts.streams.pieces import added_up, responses
from evalgate.transcripts.values import Item, tag

_MARKERS = ("start", "finish", "start-step", "finish-step", "message-metadata", "source-url", "source-document")
_FAMILIES = ("text-", "reasoning-", "tool-input-", "tool-output-", "data-")
_STATES = {"tool-input-error": "output-error", "tool-approval-request": "approval-requested"}


def fits(item: Item) -> bool:
    kind = tag(item, "type")
    return kind in _MARKERS or kind in _STATES or kind.startswith(_FAMILIES)


def is_unmistakable(chunk: Item) -> bool:
    return chunk["type"] in ("start-step", "text-start", "tool-input-available")


def join(chunks: list[Item]) -> Iterator[Item]:
    parts: list[Item] = []
    for step in responses(chunks, opens=lambda chunk: chunk["type"] == "start-step"):
        texts = ({"text": chunk.get("delta", chunk.get("text"))} for chunk in step if chunk["type"] == "text-delta")
        calls: dict[str, Item] = {}
        for chunk in (chunk for chunk in step if chunk["type"].startswith("tool-")):
            state = _STATES.get(chunk["type"], chunk["type"].removeprefix("tool-"))
            call = calls.setdefault(tag(chunk, "toolCallId"), {})
            call.update({"preliminary": False, **chunk, "type": "dynamic-tool", "state": state})
        parts += [{"type": "step-start"}, {"type": "text", "text": "", **added_up(texts)}, *calls.values()]
    last = next((chunk for chunk in chunks if chunk["type"] == "finish"), {"finishReason": UNFINISHED})
    yield {"role": "assistant", "parts": parts, "finishReason": last.get("finishReason")}
