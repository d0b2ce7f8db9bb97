"""Ends a process that the user's code forked as a script would end, before it can act as a second worker."""

from __future__ import annotations

import atexit
import os
import sys

from .faults import explain

_WORKER = os.getpid()


def is_fork() -> bool:
    return os.getpid() != _WORKER


def exit_if_fork(error: BaseException | None = None) -> None:
    """To be called wherever the user's code returns to the worker's, or raises into it."""
    if not is_fork():
        return
    status = error.code if isinstance(error, SystemExit) else error and explain(error)
    if not isinstance(status, (int, type(None))):
        print(status, file=sys.stderr)
        status = 1
    atexit._run_exitfuncs()
    os._exit(status or 0)
