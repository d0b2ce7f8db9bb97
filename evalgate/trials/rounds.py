"""A run is a loop: the planned trials, and then a further round for as long as the sampler asks for one."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from evalgate.record.journal import TrialId
from evalgate.record.run import CaseResult
from evalgate.record.trial import Purpose, Trial
from evalgate.trials.sampler import Order, Sampler
from evalgate.trials.tally import Sample, fold

Attempt = Callable[[TrialId, Purpose], Awaitable[Trial]]


@dataclass(slots=True)
class Plan:
    """One case's share of a run. Its `result` says how many trials are planned, and is brought up to date by `fold`."""

    result: CaseResult
    serial: str | None = None
    samples: list[Sample] = field(default_factory=list)  # a resumed run starts with some
    awaited: int = 0  # the trials of this round that have not ended
    _folded: int | None = None

    def fold(self) -> None:
        if self._folded != len(self.samples):
            fold(self.result, self.samples)
            self._folded = len(self.samples)


class _Job(NamedTuple):
    plan: Plan
    number: int
    purpose: Purpose


async def run_rounds(
    plans: Sequence[Plan],
    sampler: Sampler,
    attempt: Attempt,
    *,
    lanes: int,
    left_open: Mapping[TrialId, Purpose] | None = None,
    on_done: Callable[[CaseResult], None] = lambda result: None,
    on_round: Callable[[int], None] = lambda trials: None,
) -> None:
    """Run the planned trials and then each further round, `lanes` trials at a time.

    The first round also finishes the trials that a resumed run has `left_open`. `on_done` is called for each case when
    its trials in that round have ended, and `on_round` with the size of each further round.
    """
    by_name = {plan.result.name: plan for plan in plans}
    jobs = [_Job(plan, number, "planned") for plan in plans for number in _missing_trials(plan)]
    jobs += [
        _Job(by_name[case], n, purpose) for (case, n), purpose in (left_open or {}).items() if purpose != "planned"
    ]
    for plan in plans:
        if plan.samples:
            plan.fold()
    await _run_round(jobs, attempt, lanes, on_done)

    results = [plan.result for plan in plans]
    while jobs := list(_numbered(sampler.next_round(results), by_name)):
        on_round(len(jobs))
        await _run_round(jobs, attempt, lanes, lambda result: None)


def _missing_trials(plan: Plan) -> Iterable[int]:
    planned = range(1, plan.result.trials + 1)
    return sorted({*planned} - {sample.number for sample in plan.samples}) if plan.samples else planned


def _numbered(orders: Iterable[Order], plans: Mapping[str, Plan]) -> Iterator[_Job]:
    last: dict[str, int] = {}
    for name, purpose in orders:
        last[name] = (last.get(name) or max(sample.number for sample in plans[name].samples)) + 1
        yield _Job(plans[name], last[name], purpose)


async def _run_round(jobs: Sequence[_Job], attempt: Attempt, lanes: int, on_done: Callable[[CaseResult], None]) -> None:
    for job in jobs:
        job.plan.awaited += 1
    strands = _strands(jobs)

    async def lane() -> None:
        for strand in strands:
            for plan, number, purpose in strand:
                plan.samples.append(Sample.of(await attempt(TrialId(plan.result.name, number), purpose)))
                await asyncio.sleep(0)  # so that the trial is stored, and a signal gets in, before anything follows
                plan.awaited -= 1
                if not plan.awaited:
                    plan.fold()
                    on_done(plan.result)

    async with asyncio.TaskGroup() as group:
        for _ in range(min(lanes, len(jobs))):
            group.create_task(lane())


def _strands(jobs: Sequence[_Job]) -> Iterator[Sequence[_Job]]:
    """Group the jobs into strands, each run in order. A `serial` key makes one long strand, so those start first."""
    serial: dict[str, list[_Job]] = defaultdict(list)
    for job in jobs:
        if job.plan.serial:
            serial[job.plan.serial].append(job)
    yield from serial.values()
    yield from ([job] for job in jobs if not job.plan.serial)
