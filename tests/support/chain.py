"""Runs whose trials are scripted, each taking an earlier one as its baseline."""

from datetime import UTC, datetime
from itertools import chain, repeat

from evalgate.baseline.evidence import inherit
from evalgate.baseline.regression import assess, wants_rerun
from evalgate.record.run import CaseHistory, CaseResult, Conditions, Policy, Run

STEADY = {f"steady_{number}": "1" for number in range(19)}


def main_with(histories):
    """A baseline that holds these outcomes, by case."""
    run = empty_run()
    run.unselected = {name: CaseHistory(fingerprint="f", outcomes=outcomes) for name, outcomes in histories.items()}
    return run


def steady_main(trials=10, **others):
    return main_with(dict.fromkeys(STEADY, "1" * trials) | others)


def empty_run(**fields):
    started = datetime(2026, 1, 1, tzinfo=UTC)
    return Run(id="r1", suite="evals", started=started, conditions=Conditions(branch="main"), **fields)


def case_result(name, outcomes, **fields):
    status = "error" if not outcomes else "fail" if "0" in outcomes else "pass"
    defaults = {"status": status, "checks": [], "trials": len(outcomes) or 1, "file": "cases.yaml", "line": 1}
    return CaseResult(name=name, passed=outcomes.count("1"), outcomes=outcomes, fingerprint="f", **defaults | fields)


def play(scripts, baseline=None, *, trials=1, rerun=True, fields=None, **policy):
    """Each case's trials follow its script, whose last outcome repeats. An empty script is an error."""
    origin, histories = inherit(baseline) if baseline else (None, {})
    run = empty_run(policy=Policy(**policy), baseline=origin)
    for name, script in scripts.items():
        outcomes = chain(script, repeat(script[-1:]))
        planned = "".join(next(outcomes) for _ in range(trials))
        case = case_result(name, planned, baseline=histories.pop(name, None), **(fields or {}).get(name, {}))
        while rerun and wants_rerun(case.baseline, case.outcomes, case.reruns, base=run.policy.base):
            case.reruns += next(outcomes)
        run.cases.append(case)
    run.unselected = histories
    run.reasons, run.notices = assess(run)
    return run


def by_name(run):
    return {case.name: case for case in run.cases}


def handed_down(run):
    return {name: history.outcomes for name, history in inherit(run)[1].items()}


def blamed(run):
    return [name for reason in run.reasons for name in reason.cases]
