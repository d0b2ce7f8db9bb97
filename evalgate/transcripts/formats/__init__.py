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
    claude_session,
    codex_exec,
    codex_rollout,
    errors,
    gemini,
    genai,
    langchain,
    openai_chat,
    openai_responses,
    pydantic_ai,
    spans,
    vercel_ai,
)
from evalgate.transcripts.refusals import unknown_item
from evalgate.transcripts.values import Item, tag


class Format(Protocol):
    def fits(self, item: Item) -> bool: ...

    def read(self, items: list[Item]) -> Iterator[Event]: ...


# Each release of these programs adds kinds of line, so once one line fits a log, unknown lines go to it too.
LOGS: tuple[Format, ...] = (claude_session, codex_rollout, codex_exec)

# The first that fits reads an item. OpenAI chat comes late, as it takes the plain messages that all formats share.
FORMATS: tuple[Format, ...] = (
    anthropic,
    gemini,
    bedrock,
    genai,
    vercel_ai,
    openai_responses,
    *LOGS,
    claude_code,
    langchain,
    pydantic_ai,
    spans,
    openai_chat,
    errors,
)


def format_of(item: Json) -> Format | None:
    return next((known for known in FORMATS if known.fits(item)), None) if isinstance(item, dict) else None


def read_events(items: list[Json]) -> list[Event]:
    formats = [format_of(item) for item in items]
    if log := next((known for known in LOGS if known in formats), None):
        formats = [log if _is_log_line(item, known) else known for item, known in zip(items, formats, strict=True)]
    if None in formats:
        position = formats.index(None)
        raise CallError(unknown_item(items[position], position + 1))
    events: list[Event] = []
    for known, run in groupby(zip(filter(None, formats), items, strict=True), lambda pair: pair[0]):
        events += known.read([item for _, item in run])
    return events


def _is_log_line(item: Json, known: Format | None) -> bool:
    is_typed = isinstance(item, dict) and bool(tag(item, "type"))
    return is_typed and (known in (None, claude_code, errors) or "sessionId" in item)
