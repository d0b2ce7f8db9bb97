"""The chunks of a Gemini response, each of which looks like a whole one."""

from collections.abc import Iterator

from evalgate.transcripts.events import UNFINISHED
from evalgate.transcripts.formats.gemini import is_response
from evalgate.transcripts.streams.pieces import added_up, responses
from evalgate.transcripts.values import Item, first, mappings, snake_case

fits = is_unmistakable = is_response


def join(chunks: list[Item]) -> Iterator[Item]:
    for own in responses(chunks, opens=_says_something, closes=lambda chunk: _candidate(chunk).get("finish_reason")):
        candidate = {"finish_reason": UNFINISHED, **added_up(map(_candidate, own))}
        response = {key: value for chunk in own for key, value in snake_case(chunk).items() if value}
        yield {**response, "candidates": [candidate]}


def _candidate(chunk: Item) -> Item:
    return snake_case(next((each for each in mappings(chunk, "candidates") if not each.get("index")), {}))


def _says_something(chunk: Item) -> bool:
    parts = first(_candidate(chunk), "content.parts")
    return isinstance(parts, list) and any(isinstance(part, dict) and any(part.values()) for part in parts)
