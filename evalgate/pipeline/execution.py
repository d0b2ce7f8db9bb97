"""Runs the trials so that a fault or a signal ends in a record that says so, never in a lost one."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

from evalgate.common.errors import UsageError
from evalgate.common.masking import Masker
from evalgate.common.signals import on_stop_signals
from evalgate.pipeline.failures import describe_fault
from evalgate.record.run import Run

T = TypeVar("T")


def noting_signals(run: Run) -> AbstractContextManager[None]:
    """A signal just before or after the trials marks the run, which then still gets its reports."""
    return on_stop_signals(lambda: setattr(run, "interrupted", True))


def run_interruptibly(work: Coroutine[Any, Any, T], on_signal: Callable[[], None] = lambda: None) -> T:
    """A signal cancels `work`, which can then end its children, and leaves as `KeyboardInterrupt`."""

    async def supervised() -> T:
        task, loop = asyncio.ensure_future(work), asyncio.get_running_loop()

        @cache  # a second signal must not cut short the ending of the children
        def interrupt() -> None:
            on_signal()
            loop.call_soon_threadsafe(task.cancel)

        with on_stop_signals(interrupt):
            return await task

    try:
        return asyncio.run(supervised())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


def execute(work: Callable[[], Coroutine[Any, Any, None]], run: Run, masker: Masker) -> None:
    """Do the work, and record its faults in the run. Only a `UsageError` is raised, as it comes before any trial."""

    async def unless_interrupted() -> None:
        if not run.interrupted:
            await work()

    try:
        run_interruptibly(unless_interrupted(), lambda: setattr(run, "interrupted", True))
    except KeyboardInterrupt:
        run.interrupted = True
    except UsageError:
        raise
    except Exception as error:
        first: BaseException = error
        while isinstance(first, BaseExceptionGroup):  # other calls met the same fault
            first = first.exceptions[0]
        run.faults.append(describe_fault(first, masker))
