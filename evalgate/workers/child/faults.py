"""Tells what went wrong in the user's code, and where, without the worker's own frames."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterable, Iterator
from itertools import dropwhile
from types import FrameType
from typing import Any

_PLUMBING = ("_evalgate", "importlib", "_frozen_importlib")
_MESSAGE_LIMIT = 100_000
YIELDED = "_evalgate_yielded"  # an attribute of an exception that ended a stream


class Refusal(Exception):
    """A misuse that the worker found. Its text follows the function's name, and needs no traceback."""


def explain(error: BaseException, subject: str = "") -> str:
    import traceback

    if isinstance(error, Refusal):
        return str(error)
    frames = error.__traceback__
    while frames and _is_plumbing(frames.tb_frame):
        frames = frames.tb_next
    report = traceback.TracebackException(type(error), error, frames)
    headline = f"{subject}raised {type(error).__name__}: {report}".partition("\n")[0].rstrip(": ")
    return f"{headline}\n{''.join(report.format())}".rstrip()


def identify(error: BaseException) -> dict[str, Any]:
    """Its class with those that it inherits from, and its message: what `raises` goes by."""
    import traceback

    classes = [f"{kind.__module__}.{kind.__name__}" for kind in type(error).__mro__ if issubclass(kind, BaseException)]
    message = str(traceback.TracebackException(type(error), error, None))[:_MESSAGE_LIMIT]
    return {"classes": classes, "message": message, "yielded": vars(error).pop(YIELDED, None)}


def stack_of_thread(thread: threading.Thread) -> str:
    frames = []
    frame = sys._current_frames().get(thread.ident or 0)
    while frame:
        frames.append(frame)
        frame = frame.f_back
    return _format(dropwhile(lambda frame: not _is_plumbing(frame), reversed(frames)))


def stack_of_coroutine(coroutine: Any) -> str:
    return _format(_awaiting(coroutine))


def _awaiting(coroutine: Any) -> Iterator[FrameType]:
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = coroutine.cr_await


def _format(frames: Iterable[FrameType]) -> str:
    import traceback

    stack = traceback.StackSummary.extract((frame, frame.f_lineno) for frame in frames if not _is_plumbing(frame))
    return f"\nIt was at:\n{''.join(stack.format())}".rstrip() if stack else ""


def _is_plumbing(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in _PLUMBING
