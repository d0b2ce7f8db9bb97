"""The worker processes of one run, and the sessions that trials have on them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple, Self
from uuid import uuid4

from evalgate.common.errors import CallError
from evalgate.record.reply import Json
from evalgate.workers.process import Log, default_interpreter
from evalgate.workers.worker import Answer, Listener, Worker

_TEARDOWN_SECONDS_AFTER_A_HANG = 10
_TEARDOWN_SECONDS_WHEN_INTERRUPTED = 0.5

Judge = Callable[[Json], Awaitable[float]]  # scores a question that a custom check asks


class WorkerLost(Exception):
    """A call hung or died, and a neighbour may be to blame.

    The whole trial is to be redone, uncounted, in an isolated session. That never raises this, so once is enough.
    """


class Raised(CallError):
    """The function raised an exception, which a case may expect."""

    def __init__(self, report: str, classes: list[str], message: str, yielded: Json = None) -> None:
        super().__init__(report)
        self.classes, self.message, self.yielded = classes, message, yielded


class Extras(NamedTuple):
    """What a custom check gets beside the fields."""

    parameters: Mapping[str, Json]  # it must take every one
    judge: Judge | None


class Session:
    """Takes a worker at its first call, and stays on it. Its calls are made one after another."""

    def __init__(self, find_worker: Callable[[bool], Awaitable[Worker]], *, isolated: bool) -> None:
        self.id = str(uuid4())
        self._find_worker, self._isolated = find_worker, isolated
        self._worker: Worker | None = None
        self._log = Log()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._worker:
            self._worker.release(self.id)

    @property
    def log(self) -> str:
        return str(self._log)

    def write_log(self, text: str) -> None:
        self._log.write(text)

    async def call(
        self, target: str, first: Json, fields: Mapping[str, Json], timeout: float, extras: Extras | None = None
    ) -> Json:
        """`target(first, **the fields that its signature names)`, as JSON. Raises `CallError` or `WorkerLost`."""
        job: dict[str, Json] = {"op": "call", "target": target, "args": [first], "fields": dict(fields)}
        if extras:
            job |= {"with": dict(extras.parameters), "judge": extras.judge is not None}
        return await self._run(job, f"`{target}`", timeout, extras and extras.judge)

    @asynccontextmanager
    async def fixture(self, target: str, fields: Mapping[str, Json], timeout: float) -> AsyncIterator[None]:
        """Run a generator up to its `yield`, and the rest of it on the way out."""
        await self._run({"op": "set_up", "target": target, "fields": dict(fields)}, f"the fixture `{target}`", timeout)
        try:
            yield
        except BaseException as error:
            await self._tear_down_after(error, target, timeout)
            raise
        await self._tear_down(target, timeout)

    async def _tear_down(self, target: str, timeout: float) -> None:
        await self._run({"op": "tear_down", "target": target}, f"the teardown of `{target}`", timeout)

    async def _tear_down_after(self, error: BaseException, target: str, timeout: float) -> None:
        """Its own failure is only logged, as it must not hide the first."""
        if not isinstance(error, Exception):
            timeout = _TEARDOWN_SECONDS_WHEN_INTERRUPTED
        elif self._worker and self._worker.retired:
            timeout = min(timeout, _TEARDOWN_SECONDS_AFTER_A_HANG)
        try:
            await self._tear_down(target, timeout)
        except (CallError, WorkerLost) as second_error:
            self.write_log(f"{second_error}\n")

    async def _run(self, job: dict[str, Json], name: str, timeout: float, judge: Judge | None = None) -> Json:
        worker = self._worker or await self._join_worker()
        if not worker.has_loaded(job["target"]):
            await worker.load(job["target"])
        began_alone, calls_before = not (worker.running or worker.retired), worker.calls_begun
        job["session"] = self.id
        answer = await worker.run(job, timeout)
        while judge and "question" in answer:
            answer = await self._resume(worker, judge(answer["question"]), timeout)
        if "value" in answer:
            return answer["value"]
        if "raised" in answer:
            raise Raised(f"{name} {answer['error']}", **answer["raised"])
        if "error" in answer:
            raise CallError(f"{name} {answer['error']}")
        alone = self._isolated or (began_alone and worker.calls_begun == calls_before + 1)
        worker.retire(frozen=answer.get("frozen", False))
        if "died" in answer:
            message, to_blame = f"{name} crashed: Python {answer['died']}", alone
        else:
            message, to_blame = timed_out(name, timeout) + answer["stuck"], _hung_by_itself(answer, worker) or alone
        raise CallError(message) if to_blame else WorkerLost(message)

    async def _resume(self, worker: Worker, scoring: Awaitable[float], timeout: float) -> Answer:
        """The judge's time is not the function's. Its fault is the call's, whatever the function then returns."""
        job = {"op": "resume", "session": self.id}
        try:
            score = await scoring
        except Exception:
            while "question" in await worker.run({**job, "score": None}, timeout):
                pass
            raise
        return await worker.run({**job, "score": score}, timeout)

    async def _join_worker(self) -> Worker:
        self._worker = worker = await self._find_worker(self._isolated)
        worker.logs[self.id] = self._log
        worker.exclusive = self._isolated
        return worker


def timed_out(name: str, timeout: float) -> str:
    return f"{name} timed out after {timeout:g} s; mend the hang or raise `timeout`"


def _hung_by_itself(answer: Answer, worker: Worker) -> bool:
    """Not if it was starved, nor if it is stuck elsewhere than the worker's first hang, which may hold its lock."""
    worker.first_hang = worker.first_hang or answer["stuck"]
    return not answer["starved"] and answer["stuck"] == worker.first_hang


class Workers:
    """All sessions share one worker until a call hangs or crashes it. Leaves no process behind."""

    def __init__(
        self, root: Path, interpreter: str | None, environ: Mapping[str, str], listener: Listener | None = None
    ) -> None:
        self._listener = listener
        self._root, self._interpreter, self._environ = root, interpreter, environ
        self.imported: set[str] | None = None  # if given before the first call, it gathers their modules' files
        self._workers: list[Worker] = []
        self._preloaded: list[str] = []
        self._starting = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(worker.end() for worker in self._workers))

    async def preload(self, targets: Iterable[str]) -> None:
        """Import these `module:function`s now. Raises `RunError` with the traceback if one fails."""
        for target in targets:
            worker = await self._find(isolated=False)
            await worker.load(target)
            self._preloaded.append(target)

    def session(self, *, isolated: bool = False) -> Session:
        """One try of one trial, to be entered with `async with`. An isolated one has a worker to itself."""
        return Session(self._find, isolated=isolated)

    async def call(self, target: str, first: Json, fields: Mapping[str, Json], timeout: float) -> Json:
        """One call that is no part of a trial's session. Raises `CallError`."""
        try:
            async with self.session() as session:
                return await session.call(target, first, fields, timeout)
        except WorkerLost:
            async with self.session(isolated=True) as session:
                return await session.call(target, first, fields, timeout)

    async def _find(self, isolated: bool) -> Worker:
        if worker := self._available(isolated):
            return worker
        # One start at a time: those who wait can often take a worker that has come free meanwhile.
        async with self._starting:
            return self._available(isolated) or await self._start()

    def _available(self, isolated: bool) -> Worker | None:
        for worker in self._workers:
            if not (worker.retired or worker.exclusive or (isolated and worker.logs)):
                return worker
        return None

    async def _start(self) -> Worker:
        worker = Worker(self._listener, self.imported)
        interpreter = self._interpreter or default_interpreter(self._root, self._environ)
        await worker.start(interpreter, self._root, self._environ)
        self._workers = [*(other for other in self._workers if not other.ended), worker]
        worker.exclusive = True
        for target in self._preloaded:
            await worker.load(target)
        worker.exclusive = False
        return worker
