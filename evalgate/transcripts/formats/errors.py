"""The error that a server sends in place of a response, or in the middle of a stream."""

from collections.abc import Iterator

from evalgate.common.text import as_text
from evalgate.transcripts.events import Event, Failed
from evalgate.transcripts.values import Item, first


def fits(item: Item) -> bool:
    return item.get("type") in ("error", "abort") or (bool(item.get("error")) and "role" not in item)


def read(items: list[Item]) -> Iterator[Event]:
    for item in items:
        yield Failed(as_text(first(item, "error.message", "error", "errorText", "message") or item))
