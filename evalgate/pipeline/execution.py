"""Runs the trials so that a fault or a signal ends in a message and a record that says so, never in a lost one."""

import asyncio
import traceback
from collections.abc import Callable, Coroutine, Mapping
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

from evalgate.common.errors import EvalgateError, Problem, UsageError
from evalgate.common.masking import Masker
from evalgate.common.signals import on_stop_signals
from evalgate.common.text import shorten_middle
from evalgate.gate.verdict import Exit
from evalgate.record.run import Run
from evalgate.reports import terminal
from evalgate.reports.console import Console

_FAULT_LIMIT = 6000


def describe_fault(error: BaseException, masker: Masker) -> str:
    if isinstance(error, EvalgateError):
        text = str(error)
    elif isinstance(error, OSError):
        text = f"cannot use {error.filename or 'a file'}: {error.strerror or error}"
    else:
        text = f"evalgate itself failed; please report this\n{''.join(traceback.format_exception(error))}"
    return shorten_middle(masker.text(text), _FAULT_LIMIT)


def explain(error: BaseException, environ: Mapping[str, str]) -> list[Problem]:
    masker = Masker.from_environment(environ)
    if isinstance(error, UsageError):
        return [Problem(masker.text(message), where) for message, where in error.problems]
    return [Problem("interrupted" if isinstance(error, KeyboardInterrupt) else describe_fault(error, masker))]


def print_failure(error: BaseException, environ: Mapping[str, str]) -> int:
    """Say what stopped a command, and return its exit code."""
    terminal.print_problems(explain(error, environ), Console(stderr=True))
    if isinstance(error, KeyboardInterrupt):
        return Exit.INTERRUPTED
    return Exit.USAGE if isinstance(error, UsageError) else Exit.ERROR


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
