"""Time limits on work that cannot be cancelled from outside: checks, and users' regular expressions."""

import asyncio
import re
import time
from collections.abc import Callable
from concurrent.futures import Executor
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import lru_cache
from math import inf
from typing import TYPE_CHECKING, TypeVar

from evalgate.common.errors import CallError

if TYPE_CHECKING:
    import regex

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


_SECONDS = 2
_MAX_SIZE = 100_000
_TOKEN = re.compile(r"\\.|\[(?:\\.|[^\]\\])*+\]|\{(\d{1,20})(?:,\d*)?\}|.", re.DOTALL)


@lru_cache(maxsize=4096)
def compiled(pattern: str) -> "regex.Pattern[str]":
    """Raises `ValueError` for a pattern that is not valid."""
    import regex

    if _written_out_size(pattern) > _MAX_SIZE:
        raise ValueError(f"with its repeats written out it is over the limit of {_MAX_SIZE:,} characters")
    try:
        return regex.compile(pattern, cache_pattern=False)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(str(error)) from None


def _written_out_size(pattern: str) -> int:
    """The library writes `x{n}` out n times, with no time limit and at any cost in memory."""
    groups, last = [0], 0
    for token in _TOKEN.finditer(pattern[: _MAX_SIZE + 1]):
        if token[0] == "(":
            groups.append(0)
        elif token[1]:
            groups[-1] += last * (max(int(token[1]), 1) - 1)
            last *= max(int(token[1]), 1)
        else:
            last = groups.pop() if token[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return max(sum(groups), len(pattern))


def search(pattern: str, text: str) -> "regex.Match[str] | None":
    enforce_time_limit()
    try:
        return compiled(pattern).search(text, timeout=_SECONDS)
    except TimeoutError:
        raise _too_slow(pattern) from None


def find_all(pattern: str, text: str) -> list[tuple[int, int]]:
    """Where each match starts and ends."""
    try:
        return [found.span() for found in compiled(pattern).finditer(text, timeout=_SECONDS)]
    except TimeoutError:
        raise _too_slow(pattern) from None


def _too_slow(pattern: str) -> CallError:
    return CallError(f"the regex /{pattern}/ ran past its limit of {_SECONDS} s; make it backtrack less")
