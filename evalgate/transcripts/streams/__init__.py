"""Joins the chunks of streamed responses into the whole responses that the formats read.

A stream that lacks its last event gets the finish reason `UNFINISHED`.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import Protocol

from evalgate.record.reply import Json
from evalgate.transcripts.streams import anthropic, bedrock, gemini, langchain, openai_chat, openai_responses, vercel_ai
from evalgate.transcripts.values import Item


class Stream(Protocol):
    def fits(self, item: Item) -> bool: ...

    def is_unmistakable(self, item: Item, /) -> bool:
        """Whether only this stream has events of this shape.

        A user's own server might well send `{"type": "start"}`.
        """

    def join(self, chunks: list[Item]) -> Iterator[Item]: ...


STREAMS: tuple[Stream, ...] = (openai_chat, openai_responses, anthropic, gemini, bedrock, langchain, vercel_ai)


def join_streams(items: list[Json]) -> list[Json]:
    """Join each stream's chunks into whole responses. Other items stay as they are."""
    streams = {stream for item in items if (stream := _stream_of(item)) and stream.is_unmistakable(item)}
    joined: list[Json] = []
    for stream, group in groupby(items, _stream_of):
        chunks = list(group)
        joined += stream.join(chunks) if stream and stream in streams else chunks
    return joined


def _stream_of(item: Json) -> Stream | None:
    return next((stream for stream in STREAMS if stream.fits(item)), None) if isinstance(item, dict) else None
