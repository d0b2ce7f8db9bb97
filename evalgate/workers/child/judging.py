"""The `judge` that a custom check is given. evalgate asks the judge, so no key ever comes to the worker."""

from __future__ import annotations

import threading
from collections.abc import Generator
from queue import SimpleQueue
from typing import Any

from .channel import Channel


class JudgeFault(BaseException):
    """Not an `Exception`, so that a check's own handler does not carry on without the verdict."""


class JudgeLine:
    """Serves one job. A question is sent as the job's answer, and the job goes on under the id of the reply."""

    def __init__(self, channel: Channel, job: dict[str, Any]) -> None:
        self._channel, self._job = channel, job
        self._one_at_a_time = threading.Lock()
        self._replies: SimpleQueue[dict[str, Any]] = SimpleQueue()

    def ask(self, criterion: str, **modifiers: Any) -> float:
        with self._one_at_a_time:
            self._channel.send({"id": self._job["id"], "question": {"judge": criterion, **modifiers}})
            reply = self._replies.get()
        if reply["score"] is None:
            raise JudgeFault
        return float(reply["score"])

    def ask_later(self, criterion: str, **modifiers: Any) -> _Asking:
        """For async checks, which must not block the event loop that they share with other trials."""
        return _Asking(self, criterion, modifiers)

    def answer(self, reply: dict[str, Any]) -> None:
        self._job["id"] = reply["id"]
        self._replies.put(reply)


class _Asking:
    def __init__(self, line: JudgeLine, criterion: str, modifiers: dict[str, Any]) -> None:
        self._line, self._criterion, self._modifiers = line, criterion, modifiers

    def __await__(self) -> Generator[Any, None, float]:
        import asyncio

        return asyncio.to_thread(self._line.ask, self._criterion, **self._modifiers).__await__()

    def __bool__(self) -> bool:
        """A coroutine would be true, and so pass a check that forgot to await it."""
        raise TypeError("in an async check, write `await judge(...)`")
