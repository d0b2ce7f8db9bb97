"""What the streams share: their framing over HTTP, adding up deltas, and telling one response from the next."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from evalgate.record.reply import Json
from evalgate.transcripts.values import Item

if TYPE_CHECKING:
    import httpx2


def server_events(text: str) -> list["httpx2.ServerSentEvent"]:
    import httpx2

    # The added blank line ends the last event, in case the server did not.
    response = httpx2.Response(200, headers={"content-type": "text/event-stream"}, text=f"{text}\n\n")
    response.request = httpx2.Request("GET", "")
    return list(httpx2.EventSource(response, max_event_size=None))


_GROWING = {"text", "content", "refusal", "arguments", "args", "input", "partial_json", "delta"}


def added_up(deltas: Iterable[Item]) -> Item:
    """Text that comes in pieces is joined, and so are lists. Of any other value, the last that is set stands."""
    pieces: dict[str, list[Json]] = {}
    for delta in deltas:
        for key, value in delta.items():
            if value is not None:
                pieces.setdefault(key, []).append(value)
    return {key: _sum(key, values) for key, values in pieces.items()}


def by_key(deltas: Iterable[Item], key: Callable[[Item], Json]) -> list[list[Item]]:
    """The deltas of each part, in the order that the parts began."""
    parts: dict[str, list[Item]] = {}
    for delta in deltas:
        parts.setdefault(repr(key(delta)), []).append(delta)
    return list(parts.values())


def responses(
    chunks: list[Item], *, opens: Callable[[Item], object], closes: Callable[[Item], object] = lambda chunk: True
) -> Iterator[list[Item]]:
    """The chunks of each response. One begins at the first chunk that `opens`, once another chunk `closes`."""
    start, closed = 0, False
    for at, chunk in enumerate(chunks):
        if closed and opens(chunk):
            yield chunks[start:at]
            start, closed = at, False
        closed = closed or bool(closes(chunk))
    yield chunks[start:]


def _sum(key: str, values: list[Json]) -> Json:
    kept = [value for value in values if value] or values[-1:]
    if all(isinstance(value, dict) for value in kept):
        return added_up(kept)
    if any(
        isinstance(value, list) for value in kept
    ):  # content can come as parts in one delta, and as text in the next
        return [item for value in kept for item in (value if isinstance(value, list) else [value])]
    if key in _GROWING and all(isinstance(value, str) for value in kept):
        return "".join(kept)
    return kept[-1]
