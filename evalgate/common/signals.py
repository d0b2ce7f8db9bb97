"""SIGINT and SIGTERM, which both mean "stop"."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def on_stop_signals(handler: Callable[[], object]) -> Iterator[None]:
    stops = (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(number, lambda *_: handler()) for number in stops]
    try:
        yield
    finally:
        for number, previous in zip(stops, before, strict=True):
            signal.signal(number, previous)


@contextmanager
def interruptible() -> Iterator[None]:
    """A signal leaves as `KeyboardInterrupt`, even from a library that turns that into an error of its own."""
    signalled = False

    def interrupt() -> None:
        nonlocal signalled
        signalled = True
        raise KeyboardInterrupt

    try:
        with on_stop_signals(interrupt):
            yield
    except Exception:
        if signalled:
            raise KeyboardInterrupt from None
        raise
