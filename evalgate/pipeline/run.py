"""`evalgate run`: from the suite to a stored, decided and reported run."""

import asyncio
from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING

from evalgate.common.errors import RunError
from evalgate.pipeline.baseline_copy import copy_baseline_trials
from evalgate.pipeline.destinations import begin, folder_for
from evalgate.pipeline.execution import execute, noting_signals
from evalgate.pipeline.options import Finished, RunOptions
from evalgate.pipeline.prepare import Prepared, prepare
from evalgate.pipeline.remasking import mask_again
from evalgate.record.folder import RunFolder
from evalgate.record.journal import TrialId
from evalgate.record.run import Reason
from evalgate.record.trial import Purpose, Trial
from evalgate.reports.progress import progress, round_announcer
from evalgate.sampling import planning
from evalgate.sampling.books import Books
from evalgate.sampling.cost_guard import CostGuard
from evalgate.sampling.rounds import run_rounds
from evalgate.sampling.sampler import Sampler
from evalgate.trial.runner import TrialRunner
from evalgate.trial.services import Services, StoredReplies, masker_for

if TYPE_CHECKING:
    from evalgate.trial.tapping import Tapping

_WARM_UP_DELAY = 0.005  # seconds; long enough for the worker to have been spawned


def run_suite(
    options: RunOptions, environ: Mapping[str, str], before_calls: Callable[[Prepared], None] = lambda prepared: None
) -> Finished:
    prepared = prepare(options, environ)
    before_calls(prepared)
    with noting_signals(prepared.run):
        finished = run_trials(prepared, environ)
        if live := _live_instead(prepared, environ):
            with noting_signals(live.run):
                finished = run_trials(live, environ)
        del prepared, live  # so that the suite's memory is free by the time the reports are made
        from evalgate.pipeline.publish import publish

        return publish(finished, options.outputs)


def run_trials(prepared: Prepared, environ: Mapping[str, str], stored: StoredReplies | None = None) -> Finished:
    """Run the trials into the run's folder. The run is not decided yet."""
    options, run, config, cases = prepared.options, prepared.run, prepared.suite.config, prepared.cases
    folder = folder_for(run, None if prepared.succeeds else options.outputs.out)
    cost_guard = CostGuard(config.max_cost_usd, pays_agent=not prepared.recorded, spent=run.known_cost_usd)
    books = Books(folder, prepared.plans, cost_guard)
    if options.resume:
        books.carry_over(options.resume)
    services, masker = _services(prepared, folder, environ, stored), masker_for(config, environ)

    @cache
    def take_over_the_folder() -> None:
        """As late as can be, so that a missing key leaves what the folder held."""
        finished = filter(books.is_finished, options.resume.trials()) if options.resume else ()
        begin(run, folder, finished, books.open_entries(), [options.resume] if options.resume else [])

    async def work() -> None:
        asyncio.get_running_loop().call_later(_WARM_UP_DELAY, _warm_up)
        async with services.runner(cases.values()) as runner:
            _warm_up()  # if that has not happened yet, it must not add to the first trials' timings
            take_over_the_folder()
            await _run_rounds(prepared, runner, books)

    if cases:
        execute(work, run, masker)
    take_over_the_folder()
    _enter_results(prepared, books)
    if options.baseline:
        copy_baseline_trials(run, [options.baseline.folder], folder)
    mask_again(run, folder, masker, resumed=options.resume is not None)
    return Finished(run, folder, options.baseline, prepared.succeeds)


def _warm_up() -> None:
    """Load what stores and reports the trials, which takes about as long as a worker takes to start."""
    from evalgate.pipeline.publish import load_schemas

    load_schemas()


def _services(
    prepared: Prepared, folder: RunFolder, environ: Mapping[str, str], stored: StoredReplies | None
) -> Services:
    options, reuse = prepared.options, prepared.reuse
    if reuse and reuse.is_total:
        stored = StoredReplies(reuse.respond, reuse.stored.of)  # so the agent is not even started
    tapping = None if stored else _tapping(prepared, folder, environ)
    return Services(
        config=prepared.suite.config,
        environ=environ,
        stored_replies=stored,
        recorded=prepared.recorded,
        concurrency=options.concurrency,
        params=options.variant.settings.params if options.variant else {},
        no_judge=prepared.run.policy.no_judge,
        no_cache=options.no_cache,
        baseline_trials=reuse.stored if reuse else tapping.replayed_trials if tapping else None,
        tapping=tapping,
    )


def _enter_results(prepared: Prepared, books: Books) -> None:
    run, cases = prepared.run, prepared.cases
    try:
        books.close_unfinished(cases, no_judge=run.policy.no_judge)
    except RunError as error:
        run.faults = run.faults or [str(error)]
    run.cases = planning.results(prepared.plans, cases, no_judge=run.policy.no_judge)
    if prepared.reuse:
        prepared.reuse.restart_histories(run.cases)
    run.conditions.agent_model = ", ".join(sorted(books.sightings.models)[:5]) or None
    for message, where in books.sightings.tools.problems(prepared.suite.config, cases.values()):
        file, line = where[:2] if where else (None, None)
        run.unchecked.append(Reason(kind="unknown", message=f"{message}.", file=file, line=line))


def _live_instead(prepared: Prepared, environ: Mapping[str, str]) -> Prepared | None:
    if not (prepared.run.traffic and prepared.run.traffic.stranded):
        return None
    from evalgate.pipeline.traffic import start_again_live

    return start_again_live(prepared, environ)


def _tapping(prepared: Prepared, folder: RunFolder, environ: Mapping[str, str]) -> "Tapping | None":
    config = prepared.suite.config
    if config.traffic == "off" or not config.agent.can_be_tapped:  # a variant may be of another kind
        return None
    from evalgate.pipeline.traffic import start_tapping

    return start_tapping(prepared, folder, environ)


async def _run_rounds(prepared: Prepared, runner: TrialRunner, books: Books) -> None:
    runner_for = prepared.reuse.choosing(runner) if prepared.reuse else lambda ledger: runner

    async def attempt(identity: TrialId, purpose: Purpose) -> Trial:
        ledger = books.open(identity, purpose)  # past the cap, a trial that has begun may finish, but no other begins
        trial = await runner_for(ledger).run(prepared.cases[identity.case], ledger)
        books.close(identity, trial)
        return trial

    # Trials that wait for a model hold a lane but no agent call, so the two overlap.
    asks_models = runner.services.judge or runner.services.embedder
    lanes = runner.concurrency + (2 * prepared.suite.config.judge.concurrency if asks_models else 0)
    sampler = Sampler(prepared.run)
    with progress(prepared.run.suite, len(prepared.plans)) as on_done:
        await run_rounds(
            prepared.plans,
            sampler,
            attempt,
            lanes=lanes,
            left_open=books.left_open | prepared.further,
            on_done=on_done,
            on_round=round_announcer(),
        )
    books.raise_if_stopped()
