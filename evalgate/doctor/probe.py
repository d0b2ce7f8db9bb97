"""One trial of one case, made as `evalgate run` makes it, but with no judge and nothing kept."""

from collections.abc import Mapping
from contextlib import redirect_stderr
from dataclasses import replace
from io import StringIO
from pathlib import Path

from evalgate.pipeline.options import Finished, Outputs
from evalgate.pipeline.prepare import Prepared
from evalgate.pipeline.run import run_trials


def probe(whole: Prepared, out: Path, environ: Mapping[str, str]) -> Finished:
    """The case is the first of the shortest. The other cases' fixtures and custom checks are imported all the same."""
    plan = min(whole.plans, key=lambda plan: (bool(plan.result.quarantine), len(whole.cases[plan.result.name].inputs)))
    one = replace(
        whole,
        options=replace(whole.options, outputs=Outputs(out=out)),
        run=replace(whole.run, policy=replace(whole.run.policy, no_judge=True), warnings=[], faults=[]),
        plans=[replace(plan, result=replace(plan.result, trials=1), rerunnable=False, samples=[])],
    )
    with redirect_stderr(StringIO()):  # the run's progress
        finished = run_trials(one, environ)
    if finished.run.interrupted:
        raise KeyboardInterrupt
    return finished
