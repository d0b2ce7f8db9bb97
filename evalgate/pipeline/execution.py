"""Runs the trials so that a fault or a signal ends in a record that says so, never in a lost one."""

import asyncio
import signal
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from evalgate.errors import UsageError
from evalgate.masking import Masker
from evalgate.pipeline.failures import describe_fault
from evalgate.record import Run


@contextmanager
def on_stop_signals(handler: Callable[[], object]) -> Iterator[None]:
    stops = (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(number, lambda *_: handler()) for number in stops]
    try:
        yield
    finally:
        for number, previous in zip(stops, before, strict=True):
            signal.signal(number, previous)


def noting_signals(run: Run) -> AbstractContextManager[None]:
    """A signal just before or after the trials marks the run, which then still gets its reports."""
    return on_stop_signals(lambda: setattr(run, "interrupted", True))


def execute(work: Coroutine[Any, Any, None], run: Run, masker: Masker) -> None:
    """Only a `UsageError` gets out: nothing has been run by then."""

    async def supervised() -> None:
        task, loop = asyncio.ensure_future(work), asyncio.get_running_loop()

        def interrupt() -> None:
            if not run.interrupted:  # a second signal must not cut short the ending of the children
                run.interrupted = True
                loop.call_soon_threadsafe(task.cancel)

        with on_stop_signals(interrupt):
            if run.interrupted:
                task.cancel()
            await task

    try:
        asyncio.run(supervised())
    except asyncio.CancelledError:
        run.interrupted = True
    except UsageError:
        raise
    except Exception as error:
        first: BaseException = error
        while isinstance(first, BaseExceptionGroup):  # other calls met the same fault
            first = first.exceptions[0]
        run.faults.append(describe_fault(first, masker))
