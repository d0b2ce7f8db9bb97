"""Which session the running code works for, in the threads that the user's code starts too.

A context variable follows tasks and `asyncio.to_thread` by itself. Here it also follows work that is given to a pool.
"""

from __future__ import annotations

import threading
from contextvars import ContextVar
from functools import wraps
from typing import Any

from .imports import when_imported

CURRENT_SESSION: ContextVar[str | None] = ContextVar("evalgate_session", default=None)
open_sessions: set[str] = set()


def current_session() -> str | None:
    """None if it cannot be known.

    A thread may serve other sessions than the one that started it, so it counts as that one's only while that is alone.
    """
    session = CURRENT_SESSION.get()
    if session is None and open_sessions == {starter := getattr(threading.current_thread(), "_evalgate_starter", None)}:
        return starter
    return session


def adapt_threads() -> None:
    start = threading.Thread.start

    @wraps(start)
    def start_noting_session(thread: Any) -> None:
        thread._evalgate_starter = current_session()
        start(thread)

    threading.Thread.start = start_noting_session  # type: ignore[assignment, method-assign]
    when_imported("concurrent.futures.thread", _carry_sessions_into_pools)
    when_imported("asyncio.events", _give_each_thread_a_loop)


def _carry_sessions_into_pools(module: Any) -> None:
    submit = module.ThreadPoolExecutor.submit

    @wraps(submit)
    def submit_for_session(pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        session = current_session()

        def work() -> Any:
            token = CURRENT_SESSION.set(session)
            try:
                return function(*args, **kwargs)
            finally:
                CURRENT_SESSION.reset(token)

        if type(pool).__name__ == "InterpreterPoolExecutor":  # a subclass that pickles its work
            return submit(pool, function, *args, **kwargs)
        return submit(pool, work)

    module.ThreadPoolExecutor.submit = submit_for_session


def _give_each_thread_a_loop(events: Any) -> None:
    """Before Python 3.14, a script's `get_event_loop()` makes a loop. It does so only on the main thread, and once."""
    policy = vars(events).get("BaseDefaultEventLoopPolicy")
    if policy is None:
        return
    get_event_loop = policy.get_event_loop

    @wraps(get_event_loop)
    def get_or_make(self: Any) -> Any:
        loop = self._local._loop
        if CURRENT_SESSION.get() and (loop is None or loop.is_closed()):
            self.set_event_loop(self.new_event_loop())
        return get_event_loop(self)

    policy.get_event_loop = get_or_make
