"""Turns whatever a function returns into JSON data."""

from __future__ import annotations

import math
import os
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager
from enum import Enum
from typing import Any

from .faults import YIELDED, Refusal
from .frameworks import reply_of

MAX_DEPTH = 100
_SPELLED_OUT = {"decimal", "uuid", "datetime", "fractions", "ipaddress"}  # modules whose values read well as text


class Converter:
    """Converts one reply, and stops as soon as that is sure to be too large."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._size = 0
        self._chunks: list[Any] = []

    def check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise Refusal(f"returned more than the limit of {self._max_bytes >> 20} MiB for one reply")

    def stream(self, chunks: Iterator[Any]) -> Any:
        with self._noting_what_came():
            for chunk in chunks:
                self._chunks.append(self._counted(chunk))
        return self._join(self._chunks)

    async def async_stream(self, chunks: AsyncIterator[Any]) -> Any:
        with self._noting_what_came():
            async for chunk in chunks:
                self._chunks.append(self._counted(chunk))
        return self._join(self._chunks)

    @contextmanager
    def _noting_what_came(self) -> Iterator[None]:
        """What a generator yielded before it raised was said and done, so guardrails have to see it."""
        try:
            yield
        except Exception as error:
            if self._chunks:
                vars(error)[YIELDED] = self._join(self._chunks)
            raise

    def _counted(self, chunk: Any) -> Any:
        if isinstance(chunk, (str, bytes)):  # millions can come before the limit, so they skip `convert`
            self._size += len(chunk) or 1
            self.check_size(self._size)
            return chunk
        return self.convert(chunk)

    def _join(self, chunks: list[Any]) -> Any:
        if all(isinstance(chunk, str) for chunk in chunks):
            return "".join(chunks)
        if all(isinstance(chunk, bytes) for chunk in chunks):
            return _text_in(b"".join(chunks))
        return [_base64(chunk) if isinstance(chunk, bytes) else chunk for chunk in chunks]

    def convert(self, value: Any, depth: int = 0, key: Any = None) -> Any:
        self._size += 1 + (len(value) if isinstance(value, (str, bytes)) else 0)
        self.check_size(self._size)
        if depth > MAX_DEPTH:
            raise Refusal(f"returned data that is nested over {MAX_DEPTH} deep, or that contains itself")
        if value is None or isinstance(value, (str, int)):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        if isinstance(value, bytes) and not depth:
            return _text_in(value)
        if isinstance(value, BaseException) and not depth:  # it is no answer
            raise value
        if isinstance(value, Mapping):
            return {self._key(key): self.convert(item, depth + 1, key) for key, item in value.items()}
        if isinstance(value, (list, tuple, set, frozenset)):
            return [self.convert(item, depth + 1, key) for item in value]
        plainer = reply_of(value) or _plainer(value, key)
        return self.convert(plainer, depth if isinstance(plainer, dict) else depth + 1, key)

    def _key(self, key: Any) -> Any:
        plain = self.convert(key)
        return str(plain) if isinstance(plain, (list, dict)) else plain


def _text_in(reply: bytes) -> str:
    """No guardrail could fire on the base64 of an answer, or of pydantic-ai's `all_messages_json()`."""
    try:
        return reply.decode()
    except UnicodeDecodeError:
        return _base64(reply)


def _base64(data: bytes | bytearray) -> str:
    from base64 import b64encode

    return b64encode(data).decode()


def _plainer(value: Any, key: Any) -> Any:
    """The same thing, one step nearer to JSON."""
    kind = type(value)
    if isinstance(value, Enum):
        return value.value
    if hasattr(kind, "model_dump"):
        return value.model_dump()
    if hasattr(kind, "__dataclass_fields__"):
        from dataclasses import fields

        # The Claude Agent SDK's messages and blocks differ in nothing but their class.
        tag = {"__class__": kind.__name__} if kind.__module__.startswith("claude_agent_sdk") else {}
        return {**tag, **{field.name: getattr(value, field.name) for field in fields(value)}}
    if isinstance(value, (bytes, bytearray)):
        return _base64(value)
    if hasattr(kind, "isoformat"):
        return value.isoformat()
    if hasattr(kind, "tolist"):  # NumPy's arrays and numbers
        return value.tolist()
    if kind.__module__ in _SPELLED_OUT or isinstance(value, (os.PathLike, BaseException)):
        return str(value)
    where = "" if key is None else f" under `{key}`"
    raise Refusal(
        f"returned a `{kind.__module__}.{kind.__qualname__}`{where}, which has no JSON form; "
        "return text, messages, a mapping, a dataclass or a pydantic model"
    )
