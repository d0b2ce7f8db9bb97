"""Scores the direct checks, so that a slow one neither holds up the other trials nor runs for ever.

Nearly all take microseconds, so each is first tried on the event loop. One that outstays its slice is interrupted, and
scored again in a process that can be killed.
"""

import asyncio
import os
import signal
import sys
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from traceback import walk_stack
from types import FrameType
from typing import Self

from evalgate.checks.base import DirectCheck, Outcome, Subject
from evalgate.common.errors import CallError, EvalgateError
from evalgate.workers import Log, Process, describe_exit

SLICE_SECONDS = 0.01
LIMIT_SECONDS, LIMIT_SECONDS_PER_MIB = 20.0, 10.0
_TICK_SECONDS = 0.005  # of processor time
_DONE_ONCE = ("_find_and_load", "_compile")  # an import and the compiling of a pattern, which are never interrupted
_START_SECONDS = 120
_SERVE = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class _SliceOver(BaseException):
    """Not an `Exception`, so that no check can catch it."""


class Computer:
    """Scores direct checks under a time limit. Use it with `async with`, which ends its processes."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._can_interrupt = hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
        self._scoring = False
        self._first_tick: float | None = None  # when the current check was first ticked, in thread time
        self._idle: list[_ScoringProcess] = []
        self._cores = asyncio.Semaphore(os.cpu_count() or 1)

    async def __aenter__(self) -> Self:
        if self._can_interrupt:
            self._earlier_handler = signal.signal(signal.SIGVTALRM, self._on_tick)
            signal.setitimer(signal.ITIMER_VIRTUAL, _TICK_SECONDS, _TICK_SECONDS)
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._can_interrupt:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            # By default the signal kills, and a last one may still be on its way to another thread.
            signal.signal(signal.SIGVTALRM, self._earlier_handler or signal.SIG_IGN)
        await asyncio.gather(*(process.end() for process in self._idle))

    async def score(self, check: DirectCheck, subject: Subject) -> Outcome:
        try:
            if self._can_interrupt:
                try:
                    self._first_tick, self._scoring = None, True
                    return check.score(subject)
                finally:
                    self._scoring = False
        except _SliceOver:
            self._scoring = False  # it may have been raised inside the `finally`
        return await self._score_in_a_process(check, subject)

    async def _score_in_a_process(self, check: DirectCheck, subject: Subject) -> Outcome:
        async with self._cores:
            process = self._idle.pop() if self._idle else _ScoringProcess(self._environ)
            answer = await process.score(check, subject)
            self._idle.append(process)
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _on_tick(self, _signal: int, frame: FrameType | None) -> None:
        """Interrupt a check that has used up its slice, unless it is in the middle of an import.

        The timer counts the CPU time of all threads, so this thread's own time is measured here.
        """
        if not self._scoring:
            return
        if self._first_tick is None or any(each.f_code.co_name in _DONE_ONCE for each, _ in walk_stack(frame)):
            self._first_tick = time.thread_time()
        elif time.thread_time() - self._first_tick >= SLICE_SECONDS:
            self._first_tick = None  # so that it is raised again if a finaliser swallows it
            raise _SliceOver


class _ScoringProcess:
    """Takes pickles on stdin, and answers each with a line."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ, self._started = environ, False
        self._log, self._answers = Log(), asyncio.StreamReader(limit=sys.maxsize // 4)
        self._process = Process(self._log.write, self._answers.feed_data)
        self._process.ended.add_done_callback(lambda _: self._answers.feed_eof())

    async def score(self, check: DirectCheck, subject: Subject) -> Outcome | Exception:
        """If this raises, the process has been ended."""
        import pickle

        job = pickle.dumps((check, subject))
        limit = LIMIT_SECONDS + LIMIT_SECONDS_PER_MIB * (len(job) // 2**20)
        try:
            if not self._started:
                await self._process.start([sys.executable, "-I", "-c", _SERVE, *sys.path], Path.cwd(), self._environ)
                self._started = True
                await self._next_line(_START_SECONDS)
            self._process.write(job)
            answer: Outcome | Exception = pickle.loads(bytes.fromhex(await self._next_line(limit)))
        except BaseException:
            await self.end()
            raise
        return answer

    async def _next_line(self, seconds: float) -> str:
        try:
            line = await asyncio.wait_for(self._answers.readline(), seconds)
        except TimeoutError:
            raise CallError(f"the check ran past its limit of {seconds:g} s; simplify it, or check less") from None
        if not line:
            raise CallError(f"the check's process {describe_exit(self._process.ended.result())}{self._log.ending()}")
        return line.decode()

    async def end(self) -> None:
        if self._started:
            await self._process.end()


def serve() -> None:
    import pickle

    print(flush=True)
    while True:  # until evalgate ends it
        check, subject = pickle.load(sys.stdin.buffer)
        try:
            answer = check.score(subject)
        except Exception as error:
            answer = error if isinstance(error, EvalgateError) else check_failed(error)
        print(pickle.dumps(answer).hex(), flush=True)


def check_failed(error: Exception) -> CallError:
    return CallError(f"the check itself failed: {type(error).__name__}: {error}")
