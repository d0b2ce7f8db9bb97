"""Tells of the deadlines that the user's code sets with asyncio, since a replayed answer would come within any."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from .imports import when_imported

Tell = Callable[[str, float], None]  # the place in the code, and the seconds


def watch_deadlines(tell: Tell) -> None:
    when_imported("asyncio.tasks", partial(_watch_waits, tell))
    when_imported("asyncio.timeouts", partial(_watch_timeout, tell))


def _note(tell: Tell, seconds: Any) -> None:
    if isinstance(seconds, (int, float)) and 0 < seconds < float("inf"):
        caller = sys._getframe(2)
        tell(f"{caller.f_code.co_name}+{caller.f_lineno - caller.f_code.co_firstlineno}", round(seconds, 3))


def _watch_waits(tell: Tell, tasks: Any) -> None:
    wait_for, wait = tasks.wait_for, tasks.wait

    @wraps(wait_for)
    async def noted_wait_for(fut: Any, timeout: Any, **options: Any) -> Any:  # asyncio's own names
        _note(tell, timeout)
        return await wait_for(fut, timeout, **options)

    @wraps(wait)
    async def noted_wait(*args: Any, **options: Any) -> Any:
        _note(tell, options.get("timeout"))
        return await wait(*args, **options)

    tasks.wait_for, tasks.wait = noted_wait_for, noted_wait


def _watch_timeout(tell: Tell, timeouts: Any) -> None:
    timeout = timeouts.timeout

    @wraps(timeout)
    def noted_timeout(delay: Any) -> Any:
        _note(tell, delay)
        return timeout(delay)

    timeouts.timeout = noted_timeout
