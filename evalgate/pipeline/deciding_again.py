"""A finished run's results, under what is accepted now."""

from dataclasses import replace

from evalgate.pipeline.destinations import begin, folder_for
from evalgate.pipeline.options import Finished, Outputs
from evalgate.pipeline.publish import copy_baseline_trials, publish
from evalgate.record.folder import StoredRun
from evalgate.record.run import Notice, Run


def decide_again(stored: StoredRun, now: Run, why: Notice, outputs: Outputs) -> Finished:
    """`now` is the run that was prepared in its place. Both are of one step of a workflow."""
    then, source = stored.run, stored.folder
    assert then.step
    assert now.step
    run = replace(
        then,
        id=now.id,
        started=now.started,
        conditions=replace(then.conditions, commit=now.conditions.commit),
        policy=now.policy,
        step=replace(now.step, notices=now.step.notices + 1),
        warnings=[why, *now.warnings[: now.step.notices], *then.warnings[then.step.notices :]],
        own_spend={},
    )
    folder = folder_for(run, outputs.out)
    begin(run, folder, source.trials(), sources=[source])
    copy_baseline_trials(run, [source.baseline], folder)
    return publish(Finished(run, folder), outputs)
