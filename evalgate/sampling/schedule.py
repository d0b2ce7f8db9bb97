"""Which trial runs when: the planned ones, and the reruns that the regression rule asks for."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from evalgate.baseline.regression import wants_rerun
from evalgate.record.run import CaseResult
from evalgate.record.trial import Trial
from evalgate.sampling.tally import Sample, fold, outcomes


@dataclass(slots=True)
class Plan:
    """One case's share of a run. Its `result` says how many trials are planned, and is filled in as they end."""

    result: CaseResult
    serial: str | None = None
    rerunnable: bool = True
    samples: list[Sample] = field(default_factory=list)  # a resumed run starts with some
    done: bool = False

    def missing_trials(self) -> Iterator[int]:
        finished = {sample.number for sample in self.samples}
        return (number for number in range(1, self.result.trials + 1) if number not in finished)

    def needs_rerun(self, *, base: bool) -> bool:
        if not self.rerunnable or not (base or self.result.baseline):
            return False
        if not all(sample.is_evidence for sample in self.samples):
            return False
        planned, reruns = outcomes(self.samples, planned=True), outcomes(self.samples, planned=False)
        return wants_rerun(self.result.baseline, planned, reruns, base=base)

    def close(self) -> None:
        if not self.done:
            fold(self.result, self.samples)
            self.samples, self.done = [], True


Attempt = Callable[[Plan, int, bool], Awaitable[Trial]]  # given the trial's number, and whether it is planned
Job = tuple[Plan, int | None]  # a planned trial, or None if only reruns may be left


async def run_cases(
    plans: Sequence[Plan],
    attempt: Attempt,
    *,
    lanes: int,
    base: bool = False,
    on_done: Callable[[CaseResult], None] = lambda result: None,
) -> None:
    """Run `lanes` trials at a time, and close each plan when its last trial ends."""
    strands = _strands(plans)

    async def lane() -> None:
        for strand in strands:
            for plan, number in strand:
                await work(plan, number)
                await asyncio.sleep(0)  # an attempt that never waits must not shut out a cancellation

    async def work(plan: Plan, number: int | None) -> None:
        if number is not None:
            plan.samples.append(Sample.of(await attempt(plan, number, True)))
        if (
            len(plan.samples) < plan.result.trials
            or sum(sample.planned for sample in plan.samples) < plan.result.trials
        ):
            return
        while plan.needs_rerun(base=base):
            plan.samples.append(
                Sample.of(await attempt(plan, max(sample.number for sample in plan.samples) + 1, False))
            )
        plan.close()
        on_done(plan.result)

    async with asyncio.TaskGroup() as group:
        for _ in range(lanes):
            group.create_task(lane())


def _strands(plans: Sequence[Plan]) -> Iterator[Iterable[Job]]:
    """A strand's jobs run one after another. Those of a `serial` key are one strand, and start first, being long."""
    serial: dict[str, list[Plan]] = {}
    for plan in plans:
        if plan.serial:
            serial.setdefault(plan.serial, []).append(plan)
    for group in serial.values():
        yield chain.from_iterable(map(_jobs, group))
    yield from ([job] for plan in plans if not plan.serial for job in _jobs(plan))


def _jobs(plan: Plan) -> Iterator[Job]:
    numbers = plan.missing_trials()
    yield plan, next(numbers, None)
    yield from ((plan, number) for number in numbers)
