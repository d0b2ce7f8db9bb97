"""The worker processes of one run: as few as will do, started when they are needed."""

import asyncio
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Self

from evalgate.record.reply import Json
from evalgate.workers.environment import default_interpreter
from evalgate.workers.session import Session, WorkerLost
from evalgate.workers.worker import Listener, Worker


class Workers:
    """All sessions share one worker until a call hangs or crashes it. Leaves no process behind."""

    def __init__(
        self, root: Path, interpreter: str | None, environ: Mapping[str, str], listener: Listener | None = None
    ) -> None:
        self._listener = listener
        self._root, self._interpreter, self._environ = root, interpreter, environ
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
        worker = Worker(self._listener)
        interpreter = self._interpreter or default_interpreter(self._root, self._environ)
        await worker.start(interpreter, self._root, self._environ)
        self._workers = [*(other for other in self._workers if not other.ended), worker]
        worker.exclusive = True
        for target in self._preloaded:
            await worker.load(target)
        worker.exclusive = False
        return worker
