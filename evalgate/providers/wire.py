"""Reading a server's JSON, which no client library validates."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from evalgate.common.errors import CallError
from evalgate.common.text import quote
from evalgate.record.reply import Json, Spent
from evalgate.transcripts.usage import read_spent

T = TypeVar("T")


def read_body(body: str, read: Callable[[Json], T], expected: str) -> T:
    try:
        return read(json.loads(body))
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise CallError(f"expected {expected} from the server, got {quote(body)}") from None


def spent_on(reply: Json) -> Spent:
    """Counts that make no sense leave the cost unknown, and the answer as it is."""
    try:
        return replace(read_spent(reply, str(reply.get("model"))), model="")
    except CallError:
        return Spent()
