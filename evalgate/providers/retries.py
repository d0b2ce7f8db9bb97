"""The retry loop, and the limits that all calls to one server share."""

import asyncio
import random
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from itertools import count
from time import monotonic
from typing import TypeVar

from evalgate.common.errors import CallError, RunError
from evalgate.providers.endpoint import TryAgain, Unreachable

T = TypeVar("T")

TRIES_TO_CONNECT = 5  # to a server that has never been reached, whose address is probably wrong
FIRST_WAIT, LONGEST_WAIT = 0.5, 8.0
SHORTEST_PAUSE = 0.05
CALM_SECONDS = 10.0

# Once a server has answered, a few faults in a row more likely come from the cases than from the settings.
FAULTS_AT_FIRST, FAULTS_AFTER_AN_ANSWER = 5, 20
_VARYING = re.compile(r"\b\w*\d\w*")  # counts and request ids


class Outage(CallError):
    """A rate limit, a 5xx or a silence outlasted the call's deadline."""


class Throttle:
    """Lets `concurrency` calls out at once. A 429 pauses them all, and withholds a slot until things are calm."""

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._slots = asyncio.Semaphore(concurrency)
        self._withheld = 0
        self._paused_until = 0.0
        self._paused_by = ""
        self.reached = False  # whether any call has got through to the server

    async def acquire(self) -> None:
        await self._slots.acquire()

    def release(self, *, refused: bool) -> None:
        if refused:
            self._withheld += 1
        else:
            self._slots.release()
        if self._withheld == self._concurrency:  # all calls were refused, so fewer at once won't help
            self._restore(self._withheld)
        elif self._withheld and monotonic() > self._paused_until + CALM_SECONDS:
            self._restore(1)

    def pause(self, seconds: float, cause: str) -> None:
        self._paused_until = max(self._paused_until, monotonic() + max(seconds, SHORTEST_PAUSE))
        self._paused_by = cause

    async def wait_out_pause(self, deadline: float) -> None:
        while (wait := self._paused_until - monotonic()) > 0:
            if self._paused_until >= deadline:
                raise Outage(f"the rate limit outlasts the deadline: {self._paused_by}")
            await asyncio.sleep(wait)

    def _restore(self, slots: int) -> None:
        self._withheld -= slots
        for _ in range(slots):
            self._slots.release()


async def with_retries(send: Callable[[float], Awaitable[T]], throttle: Throttle, timeout: float) -> T:
    """Call `send(seconds left)` until it answers, for `timeout` seconds in all. Time queued for a slot is free."""
    left, tries, last_fault = timeout, 0, ""
    while True:
        await throttle.acquire()
        deadline, refused = monotonic() + left, False
        tries += 1
        try:
            await throttle.wait_out_pause(deadline)
            async with asyncio.timeout(deadline - monotonic()):
                answer = await send(deadline - monotonic())
            throttle.reached = True
            return answer
        except TimeoutError:
            advice = f"the try before met this: {last_fault}" if last_fault else "raise `timeout`"
            raise Outage(f"no whole answer within the deadline of {timeout:g} s; {advice}") from None
        except TryAgain as fault:
            last_fault = str(fault)
            throttle.reached |= not isinstance(fault, Unreachable)
            if refused := fault.rate_limited:
                throttle.pause(backoff(tries) if fault.wait is None else fault.wait, last_fault)
                continue
            wait = max(fault.wait or 0, backoff(tries))
            if monotonic() + wait >= deadline or (tries >= TRIES_TO_CONNECT and not throttle.reached):
                raise Outage(f"gave up after try {tries}: {fault}") from None
            await asyncio.sleep(wait)
        finally:
            left = deadline - monotonic()
            throttle.release(refused=refused)


def backoff(tries: int) -> float:
    return min(FIRST_WAIT * 2.0 ** min(tries - 1, 10), LONGEST_WAIT) * random.uniform(0.75, 1)


class Breaker:
    """Stops the run when every call to a server meets the same fault."""

    def __init__(self) -> None:
        self._numbers = count()
        self._under_way: set[int] = set()
        self._limit = FAULTS_AT_FIRST
        self._fault, self._repeats = "", 0

    @contextmanager
    def guarding(self) -> Iterator[None]:
        """Wrap one call, retries included.

        Its `CallError` becomes a `RunError` if the same fault has come too often.
        """
        self._under_way.add(number := next(self._numbers))
        try:
            yield
        except CallError as error:
            fault = _VARYING.sub("", str(error))
            self._fault, self._repeats = fault, self._repeats + 1 if fault == self._fault else 1
            # A refusal comes back sooner than an answer, so an earlier call may yet succeed.
            if self._repeats >= self._limit and number == min(self._under_way):
                raise RunError(f"{self._repeats} requests in a row met the same fault: {error}") from None
            raise
        else:
            self._limit, self._repeats = FAULTS_AFTER_AN_ANSWER, 0
        finally:
            self._under_way.remove(number)
