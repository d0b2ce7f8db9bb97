"""Runs each session's jobs in order, on one thread and in one context."""

from __future__ import annotations

import contextvars
import threading
import time
from collections.abc import AsyncIterator, Iterator
from inspect import isawaitable
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from .channel import Channel, encode
from .faults import Refusal, explain, identify, stack_of_coroutine, stack_of_thread
from .forks import exit_if_fork
from .functions import Function
from .judging import JudgeLine
from .pulse import Pulse
from .threads import CURRENT_SESSION, open_sessions
from .values import Converter

if TYPE_CHECKING:
    from .tasks import SessionTask
    from .traffic import CallHook

Job = dict[str, Any]

_STARVED_SHARE = 0.1  # of a call's time, in all
_FROZEN_SHARE = 0.5  # at a stretch, and still going on
_END = object()


class Lane:
    """A thread that serves one session after another."""

    def __init__(self, thread: threading.Thread | None = None) -> None:
        """A thread that exists already has to call `serve` itself."""
        self.work: SimpleQueue[Any] = SimpleQueue()
        self.thread = thread or threading.Thread(target=self.serve, daemon=True)
        if not thread:
            self.thread.start()

    def serve(self) -> None:
        while True:
            context, *call = self.work.get()
            context.run(*call)


class Session:
    def __init__(self, name: str, lane: Lane, context: contextvars.Context) -> None:
        self.lane = lane
        self.context = context
        self.context.run(CURRENT_SESSION.set, name)
        self.job: Job | None = None  # the one that is running
        self.task: SessionTask | None = None
        self.judge: JudgeLine | None = None  # of the job that is running
        self._awaiting: Any = None
        self._fixtures: list[tuple[Any, Any]] = []  # each generator, and what it yielded
        self._pulses: dict[Pulse, float] = {}  # those that the job depends on, and what they had lost before it
        self._began = 0.0

    def begin(self, job: Job, pulse: Pulse) -> None:
        self.job, self._began, self._pulses = job, time.monotonic(), {pulse: pulse.lost_seconds()}

    def call(self, function: Function, job: Job, converter: Converter) -> Any:
        value = self._start(function, job)
        if isinstance(value, AsyncIterator):
            return self._finish(converter.async_stream(value))
        return converter.stream(value) if isinstance(value, Iterator) else converter.convert(value)

    def set_up(self, function: Function, job: Job) -> None:
        value = self._start(function, job)
        generator = getattr(value, "gen", value)  # sees through `@contextmanager`
        if not isinstance(generator, (Iterator, AsyncIterator)) or (yielded := self._advance(generator)) is _END:
            raise Refusal("did not yield; write it as a generator: set up, `yield`, then clean up")
        self._fixtures.append((generator, yielded))

    def tear_down(self) -> None:
        if self._advance(self._fixtures.pop()[0]) is not _END:
            raise Refusal("yielded again; a fixture yields once")

    def _start(self, function: Function, job: Job) -> Any:
        on_request = {"fixture": self._fixtures[-1][1]} if self._fixtures else {}
        if self.judge:
            on_request["judge"] = self.judge.ask_later if function.is_async else self.judge.ask
        function.require_parameters(parameters := job.get("with", {}))
        return self._finish(function.call(job.get("args", []), {**job["fields"], **parameters}, on_request))

    def _advance(self, generator: Any) -> Any:
        if isinstance(generator, Iterator):
            return next(generator, _END)
        try:
            return self._finish(generator.__anext__())
        except StopAsyncIteration:
            return _END

    def _finish(self, value: Any) -> Any:
        while isawaitable(value):
            from . import tasks

            self.task = self.task or tasks.SessionTask()
            self._pulses.setdefault(tasks.pulse, tasks.pulse.lost_seconds())
            self._awaiting = value
            try:
                value = self.task.wait_for(value)
            finally:
                self._awaiting = None
        return value

    def abandon(self) -> dict[str, Any]:
        """Give up on the running job, so that a teardown can follow, and say where it is."""
        elapsed, pulses = time.monotonic() - self._began, dict(self._pulses)
        starved = any(pulse.lost_seconds() - before > _STARVED_SHARE * elapsed for pulse, before in pulses.items())
        frozen = any(pulse.silent_seconds() > _FROZEN_SHARE * elapsed for pulse in pulses)
        self.job = None
        if self.task and (awaiting := self._awaiting) is not None:
            stack = stack_of_coroutine(awaiting)
            self.task.interrupt()
        else:
            stack = stack_of_thread(self.lane.thread)
            self.lane, self.context = Lane(), self.context.copy()
        return {"stuck": stack, "starved": starved, "frozen": frozen}


class Sessions:
    """All the sessions on this worker. `handle` is called from one thread, and never blocks."""

    def __init__(self, channel: Channel, main: Lane, max_bytes: int, hook: CallHook | None) -> None:
        self._channel, self._max_bytes, self._hook = channel, max_bytes, hook
        self._main = main  # signal handlers, and what an import ties to its thread, work only here
        self._main_is_free = True
        self._importing = main
        self._imported = contextvars.Context()  # the context variables that imports have set
        self._functions: dict[str, Function] = {}
        self._open: dict[str, Session] = {}
        self._idle: list[Lane] = []
        self._pulse = Pulse()
        threading.Thread(target=self._pulse.beat_for_ever, daemon=True).start()

    def handle(self, job: Job) -> None:
        if job["op"] == "load":
            self._importing = self._main if self._main_is_free else Lane()
            self._importing.work.put((self._imported.copy(), self._load, job))
        elif job["op"] == "stop":
            self._stop(job)
        elif job["op"] == "close":
            self._close(job["session"])
        elif job["op"] == "resume":
            self._resume(self._open[job["session"]], job)
        else:
            session = self._open.get(job["session"]) or self._begin(job["session"])
            session.begin(job, self._pulse)
            session.judge = JudgeLine(self._channel, job) if job.get("judge") else None
            session.lane.work.put((session.context, self._answer, session, job))

    def _load(self, job: Job) -> None:
        try:
            self._functions[job["target"]] = Function(job["target"])
        except BaseException as error:
            exit_if_fork(error)
            self._channel.send({"id": job["id"], "error": explain(error, "its import ")})
        else:
            exit_if_fork()
            self._imported = contextvars.copy_context()
            self._channel.send({"id": job["id"], "value": None})

    def _stop(self, job: Job) -> None:
        if job["session"] is None:
            self._channel.send({"id": job["id"], "stuck": stack_of_thread(self._importing.thread)})
        elif (session := self._open.get(job["session"])) and session.job and session.job["id"] == job["id"]:
            self._channel.send({"id": job["id"], **session.abandon()})

    def _resume(self, session: Session, reply: Job) -> None:
        if session.judge:
            session.judge.answer(reply)
        if session.job is None:
            self._channel.send({"id": reply["id"], "error": "returned without waiting for the judge"})

    def _begin(self, name: str) -> Session:
        if self._main_is_free:
            lane, self._main_is_free = self._main, False
        else:
            lane = self._idle.pop() if self._idle else Lane()
        open_sessions.add(name)
        session = self._open[name] = Session(name, lane, self._imported.copy())
        return session

    def _close(self, name: str) -> None:
        open_sessions.discard(name)
        if not (session := self._open.pop(name, None)):
            return
        if session.task:
            session.task.close()
        if session.lane is self._main:
            self._main_is_free = True
        else:
            self._idle.append(session.lane)

    def _answer(self, session: Session, job: Job) -> None:
        try:
            line = self._do(session, job)
        except BaseException as error:
            exit_if_fork(error)
            raised = {} if isinstance(error, Refusal) else {"raised": identify(error)}
            line = encode({"id": job["id"], "error": self._explain(error), **raised})
        exit_if_fork()
        if session.job is job:
            session.job = None
            if self._hook:
                self._hook.end_calls(job["session"])
            self._channel.write(line)

    def _do(self, session: Session, job: Job) -> bytes:
        function, converter, value = self._functions[job["target"]], Converter(self._max_bytes), None
        if job["op"] == "call":
            value = session.call(function, job, converter)
        elif job["op"] == "set_up":
            session.set_up(function, job)
        else:
            session.tear_down()
        line = encode({"id": job["id"], "value": value})
        converter.check_size(len(line))
        return line

    def _explain(self, error: BaseException) -> str:
        text = explain(error)
        if "works in main thread" in text or "in that same thread" in text:
            text += "\nTrials run at once, on several threads. With `concurrency: 1`, sync code has the main thread."
        return text if len(text) <= self._max_bytes else f"raised a {type(error).__name__} that is too long to show"
