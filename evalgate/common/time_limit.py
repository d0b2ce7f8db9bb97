"""A limit on work that computes, and so cannot be cancelled from outside. Each loop that could run away asks for it."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Executor
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from math import inf
from typing import TypeVar

from evalgate.common.errors import CallError

T = TypeVar("T")


@dataclass
class _Limit:
    seconds: float
    began: float = inf


_limit: ContextVar[_Limit] = ContextVar("limit")


def enforce_time_limit() -> None:
    if (limit := _limit.get(None)) and time.monotonic() - limit.began > limit.seconds:
        raise CallError(f"the check ran past its limit of {limit.seconds:g} s; simplify it, or check less")


async def within(seconds: float, work: Callable[[], T], thread: Executor) -> T:
    """Do the work on another thread, so that it holds up no trial."""
    limit = _Limit(seconds)

    def limited() -> T:
        limit.began = time.monotonic()
        _limit.set(limit)
        return work()

    try:
        return await asyncio.get_running_loop().run_in_executor(thread, copy_context().run, limited)
    finally:
        limit.seconds = 0  # which ends it, if nobody waits for it any more
