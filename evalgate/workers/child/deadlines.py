"""The time that `asyncio.wait_for` and `asyncio.timeout` leave a call. A replayed answer would come within any."""

from __future__ import annotations

from contextvars import ContextVar
from functools import wraps
from math import inf
from time import monotonic
from typing import Any

from .imports import when_imported


class Deadline:
    """It holds for the tasks and threads that are started under it."""

    def __init__(self, seconds: float | None) -> None:
        self._at = inf if seconds is None else monotonic() + seconds
        _DEADLINES.set((*_DEADLINES.get(), self))

    def lift(self) -> None:
        self._at = inf
        _DEADLINES.set(tuple(each for each in _DEADLINES.get() if each is not self))

    @property
    def seconds_left(self) -> float:
        return max(round(self._at - monotonic(), 3), 0.001)

    def use_up(self, seconds: float) -> None:
        self._at -= seconds


_DEADLINES: ContextVar[tuple[Deadline, ...]] = ContextVar("evalgate_deadlines", default=())


def deadlines() -> tuple[Deadline, ...]:
    return _DEADLINES.get()


def watch_deadlines() -> None:
    when_imported("asyncio.tasks", _watch_wait_for)
    when_imported("asyncio.timeouts", _watch_timeout)


def _watch_wait_for(tasks: Any) -> None:
    wait_for = tasks.wait_for

    @wraps(wait_for)
    async def wait_under_a_deadline(fut: Any, timeout: float | None, **options: Any) -> Any:  # asyncio's own names
        deadline = Deadline(timeout)
        try:
            return await wait_for(fut, timeout, **options)
        finally:
            deadline.lift()

    tasks.wait_for = wait_under_a_deadline


def _watch_timeout(timeouts: Any) -> None:
    reschedule, leave = timeouts.Timeout.reschedule, timeouts.Timeout.__aexit__
    running: dict[object, Deadline] = {}

    def lift(timeout: object) -> None:
        if deadline := running.pop(timeout, None):
            deadline.lift()

    @wraps(reschedule)
    def set_the_deadline(self: Any, when: float | None) -> None:  # entering the block calls it too
        reschedule(self, when)
        lift(self)
        running[self] = Deadline(None if when is None else when - timeouts.events.get_running_loop().time())

    @wraps(leave)
    async def lift_the_deadline(self: Any, *error: Any) -> Any:
        lift(self)
        return await leave(self, *error)

    timeouts.Timeout.reschedule, timeouts.Timeout.__aexit__ = set_the_deadline, lift_the_deadline
