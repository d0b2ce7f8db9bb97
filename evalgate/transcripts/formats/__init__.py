"""The transcript formats. Each is a module that recognises its own items and translates them into events."""

from collections.abc import Iterator
from itertools import groupby
from typing import Protocol

from evalgate.common.errors import CallError
from evalgate.record.reply import Json
from evalgate.transcripts.events import Event
from evalgate.transcripts.formats import (
    anthropic,
    bedrock,
    claude_code,
    errors,
    gemini,
    langchain,
    openai_chat,
    openai_responses,
    opentelemetry,
    pydantic_ai,
    vercel_ai,
)
from evalgate.transcripts.values import Item, describe


class Format(Protocol):
    def fits(self, item: Item) -> bool: ...

    def read(self, items: list[Item]) -> Iterator[Event]: ...


# The first that fits reads an item. OpenAI chat is last, as it takes the plain messages that all formats share.
FORMATS: tuple[Format, ...] = (
    anthropic,
    gemini,
    bedrock,
    vercel_ai,
    openai_responses,
    langchain,
    pydantic_ai,
    claude_code,
    opentelemetry,
    openai_chat,
    errors,
)


def format_of(item: Json) -> Format | None:
    return next((known for known in FORMATS if known.fits(item)), None) if isinstance(item, dict) else None


def read_events(items: list[Json]) -> list[Event]:
    events: list[Event] = []
    position = 1
    for known, group in groupby(items, format_of):
        run = list(group)
        if known is None:
            raise CallError(
                f"item {position} of the reply is a message in no known format: {describe(run[0])}; "
                "return text, or a mapping with `output` and `tool_calls`"
            )
        events += known.read(run)
        position += len(run)
    return events
