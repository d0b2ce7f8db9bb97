"""`evalgate run`: from the suite to a stored, decided and reported run."""

from collections.abc import Mapping
from functools import cache

from evalgate.pipeline import earlier
from evalgate.pipeline.execution import execute, noting_signals
from evalgate.pipeline.options import Finished, RunOptions
from evalgate.pipeline.prepare import Prepared, prepare
from evalgate.pipeline.publish import begin, folder_for, publish
from evalgate.record.folder import RunFolder
from evalgate.record.trial import Trial
from evalgate.reports.progress import progress
from evalgate.sampling import planning
from evalgate.sampling.schedule import Plan, run_cases
from evalgate.sampling.watch import Watch
from evalgate.trial.runner import Respond, TrialRunner
from evalgate.trial.services import Services, masker_for


def run_suite(options: RunOptions, environ: Mapping[str, str]) -> Finished:
    prepared = prepare(options, environ)
    with noting_signals(prepared.run):
        finished = record(prepared, environ)
        del prepared  # so that the suite's memory is free by the time the reports are made
        return publish(finished, options.outputs)


def record(prepared: Prepared, environ: Mapping[str, str], replay: Respond | None = None) -> Finished:
    """Run the trials into the run's folder. The run is not decided yet."""
    options, run, config, cases = prepared.options, prepared.run, prepared.suite.config, prepared.cases
    folder, watch = folder_for(run, options.outputs), Watch(config.max_cost_usd, pays_agent=not prepared.recorded)
    services = Services(
        config=config,
        environ=environ,
        replay=replay,
        recorded=prepared.recorded,
        concurrency=options.concurrency,
        params=options.variant.params if options.variant else {},
        no_judge=run.policy.no_judge,
        no_cache=options.no_cache,
    )

    @cache
    def take_over_the_folder() -> None:
        """As late as can be, so that a missing key leaves what the folder held."""
        begin(run, folder, earlier.reusable_trials(options.resume, prepared.plans, watch) if options.resume else ())

    async def work() -> None:
        async with services.runner(cases.values()) as runner:
            take_over_the_folder()
            await _run_trials(prepared, runner, folder, watch)

    if cases:
        execute(work, run, masker_for(config, environ))
    take_over_the_folder()
    run.cases = planning.results(prepared.plans, cases, no_judge=run.policy.no_judge)
    run.conditions.agent_model = ", ".join(sorted(watch.models)[:5]) or None
    if not config.tools:
        run.warnings += watch.likely_typos(cases.values())
    return Finished(run, folder)


async def _run_trials(prepared: Prepared, runner: TrialRunner, folder: RunFolder, watch: Watch) -> None:
    # Trials that wait for a model hold a lane but no agent call, so the two overlap.
    waiting = 2 * prepared.suite.config.judge.concurrency if runner.scorers.judge or runner.scorers.embedder else 0
    with folder.recording() as store, progress(prepared.run.suite, len(prepared.plans)) as on_done:

        async def attempt(plan: Plan, number: int, planned: bool) -> Trial:
            trial = await runner.run(prepared.cases[plan.result.name], number, planned)
            store(trial)
            watch.see(trial)
            return trial

        lanes = runner.concurrency + waiting
        await run_cases(prepared.plans, attempt, lanes=lanes, base=prepared.run.policy.base, on_done=on_done)
