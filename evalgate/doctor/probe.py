"""One trial of one case, made as `evalgate run` makes it, but with no judge and nothing kept."""

from collections.abc import Mapping
from contextlib import redirect_stderr
from dataclasses import dataclass, replace
from io import StringIO
from pathlib import Path
from typing import Self

from evalgate.pipeline.options import Finished, Outputs
from evalgate.pipeline.prepare import Prepared
from evalgate.pipeline.run import run_trials
from evalgate.record.trial import Trial
from evalgate.sampling.rounds import Plan
from evalgate.trial.reuse import Replies


@dataclass
class Probe:
    finished: Finished
    trial: Trial | None  # None if the run stopped first

    @property
    def key_variables(self) -> list[str]:
        """The key variable that the agent's model calls used. Empty if several were set, as it could be any of them."""
        of_the_run, of_the_trial = self.finished.run.traffic, self.trial.traffic if self.trial else None
        at_hand = of_the_run.key_variables if of_the_run and of_the_trial and of_the_trial.calls else []
        return at_hand if len(at_hand) == 1 else []

    @classmethod
    def run(cls, whole: Prepared, out: Path, environ: Mapping[str, str], *, replaying: Self | None = None) -> Self:
        """Run one case. The other cases' fixtures and custom checks are still imported, to find their errors."""
        plan, config = _cheapest(whole), whole.suite.config
        if config.traffic == "observe":  # so that a second probe is free, and is not led astray by the model's noise
            config = config.model_copy(update={"traffic": "replay"})
        baseline = replaying.finished if replaying else None
        result = replace(plan.result, trials=1, baseline_name=plan.result.name if replaying else None)
        one = replace(
            whole,
            options=replace(whole.options, outputs=Outputs(out=out), baseline=baseline),
            suite=replace(whole.suite, config=config),
            run=replace(whole.run, policy=replace(whole.run.policy, no_judge=True), warnings=[], faults=[]),
            replies=Replies(),
            plans=[replace(plan, result=result, rerunnable=False, samples=[])],
        )
        with redirect_stderr(StringIO()):  # the run's progress
            finished = run_trials(one, environ)
        if finished.run.interrupted:
            raise KeyboardInterrupt
        return cls(finished, next((each for each in finished.folder.trials() if not each.unfinished), None))


def _cheapest(whole: Prepared) -> Plan:
    def cost(plan: Plan) -> tuple[bool, bool, int]:
        case = whole.cases[plan.result.name]
        return bool(case.quarantine), bool(case.user), len(case.inputs)

    return min(whole.plans, key=cost)
