"""`evalgate grade`: today's checks on a stored run's replies, with no agent call."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from evalgate.common.errors import UsageError
from evalgate.common.text import count, listing
from evalgate.pipeline.conditions import new_run
from evalgate.pipeline.destinations import refuse_to_overwrite
from evalgate.pipeline.execution import noting_signals
from evalgate.pipeline.options import Finished, RunOptions
from evalgate.pipeline.prepare import Prepared
from evalgate.pipeline.publish import publish
from evalgate.pipeline.run import run_trials
from evalgate.record.folder import RunFolder, StoredRun
from evalgate.record.journal import TrialId
from evalgate.record.run import CaseResult, Run, Selection
from evalgate.record.trial import Purpose, misses_a_gate
from evalgate.suite.cases import Case
from evalgate.suite.loader import Suite, load_suite
from evalgate.suite.selection import in_shard, select
from evalgate.trials import planning
from evalgate.trials.reuse import to_grade


def grade_run(source: RunFolder, options: RunOptions, environ: Mapping[str, str]) -> Finished:
    refuse_to_overwrite([source], options.outputs)
    stored = source.read_run()
    suite = load_suite(options.config or _config_of(stored))
    trials = {case.name: case.trials for case in stored.cases}
    cases = {case.name: case for case in _cases_to_grade(suite, stored, options.selection)}
    planning.require_a_real_check(cases.values(), no_judge=options.no_judge)
    run = _new_run(stored, suite, cases, environ, no_judge=options.no_judge)
    run.selection = options.selection if options.selection.names else stored.selection
    plans = planning.make_plans(suite, cases.values(), trials=stored.selection.trials, recorded=trials)
    further = _further_trials(source, [plan.result for plan in plans], cases)
    replies = to_grade(StoredRun(stored, source), suite.config, cases, [plan.result for plan in plans], further)
    prepared = Prepared(options, suite, run, cases, plans, suite.config.masker(environ), replies, further)
    with noting_signals(run):
        return publish(run_trials(prepared, environ), options.outputs)


def _cases_to_grade(suite: Suite, stored: Run, asked: Selection) -> list[Case]:
    """The named cases, or else all those that the stored run would select today."""
    had = {case.name for case in stored.cases}
    if asked.names:
        due = cases = select(suite.cases, asked)
    else:
        due = in_shard(select(suite.cases, stored.selection), stored.selection.shard)
        cases = [case for case in suite.cases if case.name in had]
    if absent := [case.name for case in due if case.name not in had]:
        raise UsageError(
            f"run {stored.id} has no reply for {count(len(absent), 'case')}: {listing(absent)}; "
            "use `evalgate run`, or name the cases to grade after the run"
        )
    return cases


def _config_of(stored: Run) -> Path | None:
    path = Path(stored.conditions.config)
    return path if path.is_file() else None


def _new_run(
    stored: Run, suite: Suite, cases: Mapping[str, Case], environ: Mapping[str, str], *, no_judge: bool
) -> Run:
    """The checks are today's, but the agent and its commit are the stored run's."""
    run, then = new_run(suite, environ), stored.conditions
    judged = not no_judge and any(map(planning.is_judged, cases.values()))
    run.kind = "grade"
    run.policy = replace(run.policy, no_judge=no_judge, max_cost_usd=None)
    run.conditions = replace(
        run.conditions,
        commit=then.commit,
        branch=then.branch,
        edited=then.edited,
        sources_digest=then.sources_digest,
        agent=then.agent,
        judge_model=suite.config.judge.name(suite.config.judge_model) if judged else None,
    )
    return run


def _further_trials(
    source: RunFolder, results: Iterable[CaseResult], cases: Mapping[str, Case]
) -> dict[TrialId, Purpose]:
    """The unplanned trials of the cases that have a gate. They are not scored, but a gate holds in every trial."""
    return {
        TrialId(result.name, trial.trial): trial.purpose
        for result in results
        if (case := cases[result.name]).min_score or any(case.gates(check) for _, check in case.checks)
        for trial in source.trials_of(result.name)
        if trial.trial > result.trials and (trial.status != "error" or misses_a_gate(trial.checks))
    }
