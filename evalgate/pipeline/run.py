"""`evalgate run`: from the suite to a stored, decided and reported run."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache
from typing import TYPE_CHECKING

from evalgate.agents.base import Setting
from evalgate.common.errors import RunError
from evalgate.common.files import state_dir
from evalgate.common.text import listing
from evalgate.pipeline.destinations import begin, folder_for
from evalgate.pipeline.execution import execute, noting_signals
from evalgate.pipeline.options import Finished, RunOptions
from evalgate.pipeline.prepare import Prepared, prepare
from evalgate.pipeline.publish import copy_baseline_trials, publish
from evalgate.pipeline.remasking import mask_again
from evalgate.providers.billing import CostGuard
from evalgate.record.folder import RunFolder
from evalgate.record.journal import TrialId
from evalgate.record.run import Notice, Reason
from evalgate.record.traffic import FOLLOW_THE_VARIABLE
from evalgate.record.trial import Purpose, Trial
from evalgate.reports.console import progress, round_announcer
from evalgate.scoring.services import custom_checks, start_services
from evalgate.trials import planning
from evalgate.trials.idleness import passed_by_doing_nothing
from evalgate.trials.imports import noting_imports
from evalgate.trials.rounds import run_rounds
from evalgate.trials.runner import TrialRunner
from evalgate.trials.sampler import Sampler
from evalgate.trials.store import TrialStore
from evalgate.trials.users import ModelPlayer

if TYPE_CHECKING:
    from evalgate.traffic.run_recorder import RunRecorder


def run_suite(
    options: RunOptions, environ: Mapping[str, str], before_calls: Callable[[Prepared], None] = lambda prepared: None
) -> Finished:
    prepared = prepare(options, environ)
    before_calls(prepared)
    with noting_signals(prepared.run):
        finished = run_trials(prepared, environ)
        if live := _second_start(prepared, environ):
            with noting_signals(live.run):
                finished = run_trials(live, environ)
        del prepared, live  # so that the suite's memory is free by the time the reports are made
        return publish(finished, options.outputs)


def _second_start(first: Prepared, environ: Mapping[str, str]) -> Prepared | None:
    if not (first.run.traffic and first.run.traffic.needs_live_restart):
        return None
    from evalgate.pipeline.traffic import start_again_live

    return start_again_live(first, environ)


def run_trials(prepared: Prepared, environ: Mapping[str, str]) -> Finished:
    """Run the trials into the run's folder. The run is not decided yet."""
    options, run, config = prepared.options, prepared.run, prepared.suite.config
    folder = folder_for(run, None if prepared.succeeds else options.outputs.out)
    cap = CostGuard(config.max_cost_usd, prepared.pays_the_agent, config.prices, spent=run.known_cost_usd)
    store = TrialStore(folder, prepared.plans, cap)
    if options.resume:
        store.carry_over(options.resume)
    recorder = _recorder(prepared, folder, cap, environ)

    @cache
    def take_over_the_folder() -> None:
        """As late as can be, so that a missing key leaves what the folder held."""
        finished = filter(store.is_finished, options.resume.trials()) if options.resume else ()
        begin(run, folder, finished, store.open_entries(), [options.resume] if options.resume else [])
        if options.resume and options.resume.path.resolve() != folder.path.resolve():
            options.resume.note_resumed_as(run, folder)

    async def work() -> None:
        async with _start_runner(prepared, recorder, environ) as runner:
            take_over_the_folder()
            await _run_rounds(prepared, runner, store)
            if run.baseline and not run.policy.base:
                results = (plan.result for plan in prepared.plans)
                run.idle_passes = await passed_by_doing_nothing(results, prepared.cases, runner.services)

    if prepared.cases:
        execute(work, run, prepared.masker)
    take_over_the_folder()
    _enter_results(prepared, store, recorder)
    if recorder:
        _end_recording(prepared, folder, recorder)
    if options.baseline:
        copy_baseline_trials(run, [options.baseline.folder], folder)
    mask_again(run, folder, prepared.masker, resumed=options.resume is not None)
    return Finished(run, folder, options.baseline, prepared.succeeds)


def _recorder(
    prepared: Prepared, folder: RunFolder, cap: CostGuard, environ: Mapping[str, str]
) -> "RunRecorder | None":
    config = prepared.suite.config  # a variant may be an agent of another kind
    if config.traffic == "off" or not (config.agent.can_be_observed and prepared.replies.needs_the_agent):
        return None
    from evalgate.pipeline.traffic import start_recording

    return start_recording(prepared, folder, cap, environ)


def _end_recording(prepared: Prepared, folder: RunFolder, recorder: "RunRecorder") -> None:
    from evalgate.pipeline.carrying import carry_recordings

    run = prepared.run
    run.add_stray_spend(recorder.router.strays.take_the_rest())
    if change := recorder.changed_since:
        recorder.record.has_two_agents = True
        run.faults.append(f"{change.summary} since the run that this resumes, so it holds two agents; run it afresh.")
    carry_recordings(prepared, folder, recorder)


@asynccontextmanager
async def _start_runner(
    prepared: Prepared, recorder: "RunRecorder | None", environ: Mapping[str, str]
) -> AsyncIterator[TrialRunner]:
    """Start what the cases need, and only that. A missing key or program is a `UsageError`, before any agent call."""
    options, config, cases, replies = prepared.options, prepared.suite.config, prepared.cases.values(), prepared.replies
    concurrency, ask, player = options.concurrency or config.concurrency, None, None
    router, its_environ = (recorder.router, recorder.agent_environment) if recorder else (None, environ)
    has_verdicts = replies.stored is not None and replies.origin != "graded"
    asks_the_judge = not prepared.run.policy.no_judge and any(map(planning.is_judged, cases))
    async with AsyncExitStack() as stack:
        imported = stack.enter_context(noting_imports(prepared.run, prepared.suite, prepared.sources))
        workers = await stack.enter_async_context(config.workers(its_environ, router))
        workers.imported = imported
        # The judge comes first, so that its client loads while the agent starts.
        services = await stack.enter_async_context(
            start_services(
                config,
                cases,
                environ,
                workers,
                prepared.masker,
                no_judge=not asks_the_judge,
                cache_dir=state_dir() / "cache" if asks_the_judge and not options.no_cache else None,
                has_verdicts=has_verdicts,
            )
        )
        services.params = options.variant.settings.params if options.variant else {}
        if replies.needs_the_agent:
            if any(case.has_model_as_user for case in cases):
                player = await stack.enter_async_context(ModelPlayer(config, environ, workers, replies.stored))
            setting = Setting(
                root=config.root,
                environ=its_environ,
                workers=workers,
                judge=config.judge,
                concurrency=concurrency,
                masker=prepared.masker,
                recorders=router.recorders if router else None,
                importing=router.importing if router else None,
                strays=router.strays if router else None,
                late_calls=prepared.late_calls,
            )
            ask = await stack.enter_async_context(config.agent.start(setting))
            functions = (
                name for case in cases for name in (case.fixture or config.fixture, case.user and case.user.python)
            )
            await workers.preload(sorted({name for name in functions if name}))
        await workers.preload(custom_checks(cases))
        yield TrialRunner(
            services=services, ask=ask, concurrency=concurrency, replies=replies, model_player=player, recorder=recorder
        )


def _enter_results(prepared: Prepared, store: TrialStore, recorder: "RunRecorder | None") -> None:
    run, cases = prepared.run, prepared.cases
    try:
        store.close_unfinished(cases, no_judge=run.policy.no_judge)
    except RunError as error:
        run.faults = run.faults or [str(error)]
    run.cases = planning.results(prepared.plans, cases, no_judge=run.policy.no_judge)
    prepared.replies.restart_histories(run.cases)
    run.conditions.agent_model = ", ".join(sorted(store.sightings.models)[:5]) or None
    run.unchecked += prepared.unchecked
    for message, where in store.sightings.tools.problems(prepared.suite.config, cases.values()):
        file, line = where[:2] if where else (None, None)
        run.unchecked.append(Reason(kind="unknown", message=f"{message}.", file=file, line=line))
    stored, baseline = prepared.replies.stored, prepared.options.baseline
    before = stored.traffic if stored else baseline.run.traffic if baseline else None
    offered, trials = before.offered if before else None, recorder.baseline_trials if recorder else None
    store.sightings.tools.enter_offered(run, prepared.suite.config, cases.values(), offered, trials)
    if unrecorded := sorted(store.sightings.unrecorded):
        message = f"The model repeated a secret in {listing(unrecorded)}, so those calls are not recorded for replay."
        run.warnings.append(Notice(message=message, level="warning"))
    if recorder and recorder.replaying and run.policy.base and recorder.saw_no_call:
        message = f"No model call was seen, so pull requests have nothing to replay. {FOLLOW_THE_VARIABLE}"
        run.warnings.append(Notice(message=message, level="warning"))


async def _run_rounds(prepared: Prepared, runner: TrialRunner, store: TrialStore) -> None:
    async def attempt(identity: TrialId, purpose: Purpose) -> Trial:
        ledger = store.open(identity, purpose)  # past the cap, a trial that has begun may finish, but no other begins
        trial = await runner.run(prepared.cases[identity.case], ledger)
        store.close(identity, trial)
        if runner.recorder:  # now, so that the sampler knows what is left to spend
            prepared.run.add_stray_spend(runner.recorder.router.strays.take())
        return trial

    # Trials that wait for a model hold a lane but no agent call, so the two overlap.
    asks_models = runner.services.judge or runner.services.embedder
    lanes = runner.concurrency + (2 * prepared.suite.config.judge.concurrency if asks_models else 0)
    sampler = Sampler(prepared.run)
    with progress(prepared.run.suite, len(prepared.plans), drafting=prepared.run.kind == "draft") as on_done:
        await run_rounds(
            prepared.plans,
            sampler,
            attempt,
            lanes=lanes,
            left_open=store.left_open | prepared.further,
            on_done=on_done,
            on_round=round_announcer(),
        )
    store.raise_if_stopped()
