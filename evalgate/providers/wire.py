"""Reading a server's JSON, which no client library validates."""

import json
from collections.abc import Callable
from typing import TypeVar

from evalgate.common.errors import CallError
from evalgate.common.text import quote
from evalgate.record.reply import Json, Usage

T = TypeVar("T")


def read_body(body: str, read: Callable[[Json], T], expected: str) -> T:
    try:
        return read(json.loads(body))
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise CallError(f"expected {expected} from the server, got {quote(body)}") from None


def read_usage(input_tokens: Json, output_tokens: Json, cache_read: Json, cache_write: Json) -> Usage | None:
    """None unless they are all counts. The cached ones may be left out."""
    counts = [input_tokens, output_tokens, cache_read or 0, cache_write or 0]
    return Usage(*counts) if all(type(count) is int and count >= 0 for count in counts) else None
