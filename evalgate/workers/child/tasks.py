"""The one event loop that all async code shares, as it would in production. Imported only if there is such code."""

from __future__ import annotations

import asyncio
import contextvars
import threading
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from .forks import exit_if_fork
from .pulse import INTERVAL, Pulse

_loop = asyncio.new_event_loop()
_closed: list[SessionTask] = []  # ended at the next beat, which saves waking the loop for each
pulse = Pulse()


class SessionTask:
    """Awaits things for a session's thread, all in one task: a fixture's task group has to end where it began."""

    def __init__(self) -> None:
        self._task: asyncio.Task[None] | None = None
        self._outcome: SimpleQueue[Any] = SimpleQueue()

    def wait_for(self, awaitable: Awaitable[Any]) -> Any:
        self._outcome = SimpleQueue()
        _loop.call_soon_threadsafe(self._put, (awaitable, contextvars.copy_context(), self._outcome))
        value, error, context = self._outcome.get()
        _adopt(context)
        if error is not None:
            raise error
        return value

    def interrupt(self) -> None:
        """Cancel what is awaited, and free the thread that waits for it, even if the loop is blocked."""
        _loop.call_soon_threadsafe(lambda: self._task and self._task.cancel())
        self._outcome.put((None, asyncio.CancelledError(), contextvars.Context()))

    def close(self) -> None:
        _closed.append(self)

    def _put(self, job: Any) -> None:
        if not self._task:
            self._jobs: asyncio.Queue[Any] = asyncio.Queue()
            self._task = _loop.create_task(self._serve())
        self._jobs.put_nowait(job)

    async def _serve(self) -> None:
        while job := await self._next_job():
            awaitable, context, outcome = job
            _adopt(context)
            try:
                value, error = await awaitable, None
            except BaseException as raised:
                value, error = None, raised
            exit_if_fork(error)
            outcome.put((value, error, contextvars.copy_context()))

    async def _next_job(self) -> Any:
        while True:
            with suppress(asyncio.CancelledError):  # meant for a job that has just ended
                return await self._jobs.get()


def _adopt(context: contextvars.Context) -> None:
    for variable, value in context.items():
        variable.set(value)


def _beat() -> None:
    pulse.beat()
    while _closed:
        _closed.pop()._put(None)
    _loop.call_later(INTERVAL, _beat)


def _run() -> None:
    asyncio.set_event_loop(_loop)
    # The usual handful of threads would make concurrent calls queue behind each other.
    _loop.set_default_executor(ThreadPoolExecutor(max_workers=1024))
    _beat()
    while True:
        try:
            _loop.run_forever()
        except (SystemExit, KeyboardInterrupt) as error:  # whoever awaits the task that raised it gets it too
            exit_if_fork(error)


threading.Thread(target=_run, daemon=True).start()
