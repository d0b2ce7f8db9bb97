"""The run that `evalgate draft` learns from. It asks no judge, and is never green or a baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from evalgate.common.errors import RunError
from evalgate.pipeline.conditions import new_run
from evalgate.pipeline.execution import noting_signals
from evalgate.pipeline.options import RunOptions
from evalgate.pipeline.prepare import Prepared, require_traffic
from evalgate.pipeline.publish import store
from evalgate.pipeline.run import run_trials
from evalgate.record.folder import StoredRun
from evalgate.record.run import Reason, Selection
from evalgate.suite.cases import Case
from evalgate.suite.loader import Suite
from evalgate.trials import planning

_NO_VERDICT = "This run was made by `evalgate draft`, and has no verdict; `evalgate run` gives one."


def run_for_a_draft(suite: Suite, cases: Sequence[Case], trials: int, environ: Mapping[str, str]) -> StoredRun:
    config = suite.config
    require_traffic(config, cases)
    config.agent.require_cases(config.root, {case.name for case in suite.cases})
    free = {case.name: case.with_checks([each for each in case.checks if not each[1].needs]) for case in cases}
    recorded = config.agent.recorded_trials(config.root)
    run = new_run(suite, environ)
    run.kind, run.selection = "draft", Selection(names=list(free), trials=trials if recorded is None else 1)
    run.policy = replace(run.policy, no_judge=True)
    run.unchecked.append(Reason(kind="unknown", message=_NO_VERDICT))
    masker = config.masker(environ)
    run.conditions.agent = masker.text(run.conditions.agent)
    plans = planning.make_plans(suite, free.values(), trials=run.selection.trials, recorded=recorded)
    with noting_signals(run):
        finished = run_trials(Prepared(RunOptions(config=config.path), suite, run, free, plans, masker), environ)
        store(finished)
    if run.interrupted:
        raise KeyboardInterrupt
    if run.faults:
        raise RunError("\n".join(run.faults))
    return finished
