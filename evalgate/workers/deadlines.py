"""The time limits of a worker's jobs."""

import asyncio
from collections.abc import Callable
from math import inf

from evalgate.record.reply import Json

Job = dict[str, Json]


class Deadlines:
    """One timer serves all the jobs, because nearly every job ends in time and a timer for each is slow to set."""

    def __init__(self, on_overdue: Callable[[Job], None]) -> None:
        self._on_overdue = on_overdue
        self._loop = asyncio.get_running_loop()
        self._jobs: dict[int, tuple[float, Job]] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._rings_at = inf

    def set(self, job: Job, seconds: float) -> None:
        deadline = self._loop.time() + seconds
        self._jobs[job["id"]] = deadline, job
        if deadline < self._rings_at:
            self._ring_at(deadline)

    def lift(self, job: Job) -> None:
        self._jobs.pop(job["id"], None)

    def _ring_at(self, deadline: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._rings_at, self._timer = deadline, self._loop.call_at(deadline, self._ring)

    def _ring(self) -> None:
        now, self._rings_at = max(self._loop.time(), self._rings_at), inf
        for job in [job for deadline, job in self._jobs.values() if deadline <= now]:
            self.lift(job)
            self._on_overdue(job)
        if self._jobs:
            self._ring_at(min(deadline for deadline, _ in self._jobs.values()))
