"""`evalgate run`: from the suite to a stored, decided and reported run."""

from collections.abc import Callable, Mapping, Sequence

from evalgate.agents.base import Setting
from evalgate.files import state_dir
from evalgate.folder import RunFolder
from evalgate.pipeline import earlier
from evalgate.pipeline.execution import execute
from evalgate.pipeline.options import Finished, RunOptions
from evalgate.pipeline.prepare import Prepared, prepare
from evalgate.pipeline.publish import begin, folder_for, publish
from evalgate.record import Run, Trial
from evalgate.reports.progress import progress
from evalgate.runner import planning
from evalgate.runner.schedule import Plan, run_cases
from evalgate.runner.services import masker_for, open_scorers, open_workers
from evalgate.runner.trials import TrialRunner, asking
from evalgate.runner.watch import Watch
from evalgate.suite.cases import Case


def run_suite(options: RunOptions, environ: Mapping[str, str]) -> Finished:
    return publish(record_run(options, environ), options.outputs)


def record_run(options: RunOptions, environ: Mapping[str, str]) -> Finished:
    """Run the trials. The suite is let go on the way out, so that it is not held while the reports are made."""
    prepared = prepare(options, environ)
    run, config = prepared.run, prepared.suite.config
    folder = folder_for(run, options.outputs)
    watch = Watch(config.max_cost_usd, pays_agent=not prepared.recorded)
    started = False

    def start() -> None:
        nonlocal started
        started = True
        begin(run, folder, earlier.reusable_trials(options.resume, prepared.plans, watch) if options.resume else ())

    execute(_run_trials(prepared, folder, watch, start, environ), run, masker_for(config, environ))
    if not started:
        start()
    run.cases = planning.results(prepared.plans, prepared.cases, no_judge=run.policy.no_judge)
    run.conditions.agent_model = ", ".join(sorted(watch.models)[:5]) or None
    if not config.tools:
        run.warnings += watch.likely_typos(prepared.cases.values())
    return Finished(run, folder)


async def _run_trials(
    prepared: Prepared, folder: RunFolder, watch: Watch, start: Callable[[], None], environ: Mapping[str, str]
) -> None:
    options, run, cases, config = prepared.options, prepared.run, prepared.cases, prepared.suite.config
    if not cases:
        return
    concurrency = options.concurrency or config.concurrency
    checks = (check for case in cases.values() for _, check in case.checks())
    cache_dir = None if options.no_cache or not run.conditions.judge_model else state_dir() / "cache"
    async with (
        open_workers(config, environ) as workers,
        open_scorers(config, checks, workers, environ, no_judge=run.policy.no_judge, cache_dir=cache_dir) as scorers,
        config.agent.start(
            Setting(root=config.root, environ=environ, workers=workers, judge=config.judge, concurrency=concurrency)
        ) as ask,
    ):
        if fixtures := {fixture for case in cases.values() if (fixture := case.fixture or config.fixture)}:
            await workers.preload(sorted(fixtures))
        runner = TrialRunner(
            respond=asking(ask, config, timed=not prepared.recorded),
            workers=workers,
            scorers=scorers,
            concurrency=concurrency,
            timeout=config.timeout,
            retries=0 if prepared.recorded else config.retries,
            fixture=config.fixture,
            params=options.variant.params if options.variant else {},
        )
        start()
        await record_trials(run, folder, runner, cases, prepared.plans, watch, config.judge.concurrency)


async def record_trials(
    run: Run,
    folder: RunFolder,
    runner: TrialRunner,
    cases: Mapping[str, Case],
    plans: Sequence[Plan],
    watch: Watch,
    judge_concurrency: int,
) -> None:
    # Trials that wait for a model hold a lane but no agent call, so the two overlap.
    lanes = runner.concurrency + (2 * judge_concurrency if runner.scorers.judge or runner.scorers.embedder else 0)
    with folder.recording() as record, progress(run.suite, len(plans)) as on_done:

        async def attempt(plan: Plan, number: int, planned: bool) -> Trial:
            trial = await runner.run(cases[plan.result.name], number, planned)
            record(trial)
            watch.see(trial)
            return trial

        await run_cases(plans, attempt, lanes=lanes, base=run.policy.base, on_done=on_done)
