"""From the selected cases to the plans that the scheduler works through."""

from collections.abc import Iterable, Mapping, Sequence

from evalgate.checks.base import JudgedCheck
from evalgate.common.errors import Problem, UsageError
from evalgate.record.run import CaseHistory, CaseResult, Quarantine
from evalgate.sampling.schedule import Plan
from evalgate.suite.cases import Case
from evalgate.suite.loader import Suite
from evalgate.suite.source import digest
from evalgate.trial.scorecard import unscored


def is_judged(case: Case) -> bool:
    return any(isinstance(check, JudgedCheck) for _, check in case.checks())


def require_a_real_check(cases: Iterable[Case], *, no_judge: bool) -> None:
    """Refuse a run that could not fail, or that would skip a gate."""
    counts = False
    problems = []
    for case in cases:
        for _, check in case.checks():
            left_out = no_judge and isinstance(check, JudgedCheck)
            counts = counts or not (left_out or check.modifiers.soft or case.quarantine)
            if left_out and case.gates(check):
                message = f"--no-judge would leave out a `gate` of `{case.name}`; run the judge, or select other cases"
                problems.append(Problem(message, check.where))
    if problems:
        raise UsageError(problems)
    if not counts:
        raise UsageError("nothing could fail: every selected check is soft, quarantined or left out by --no-judge")


def make_plans(
    suite: Suite, cases: Iterable[Case], *, trials: int | None, recorded: Mapping[str, int] | None
) -> list[Plan]:
    positions = {case.name: position for position, case in enumerate(suite.cases)}
    plans = []
    for case in cases:
        planned = max(trials or case.trials or suite.config.trials, recorded.get(case.name, 0) if recorded else 0)
        result = CaseResult(
            name=case.name,
            status="error",
            trials=planned,
            passed=0,
            checks=[],
            file=case.where.file,
            line=case.where.line,
            position=positions[case.name],
            tags=case.tags or [],
            description=case.description,
            quarantine=Quarantine(**vars(case.quarantine)) if case.quarantine else None,
            fingerprint=fingerprint(case, suite),
        )
        plans.append(Plan(result, case.serial, rerunnable=recorded is None and not case.quarantine))
    return plans


def fingerprint(case: Case, suite: Suite) -> str:
    """`input`, or `input.judge` for a case that has one."""
    config = suite.config
    return case.fingerprint() + (f".{digest(config.judge.identity(config.judge_model))}" if is_judged(case) else "")


def hand_down(history: Mapping[str, CaseHistory], suite: Suite, plans: Sequence[Plan]) -> dict[str, CaseHistory]:
    """Give each plan its case's history, and return that of the suite's other cases.

    A history follows its input, or renaming a case would hide its regression. It restarts under another judge.
    """
    inputs = {name: each.fingerprint.partition(".")[0] for name, each in history.items()}
    past, strangers = {}, []
    for case in suite.cases:
        if inputs.get(case.name) == case.fingerprint():
            past[case.name] = history[case.name]
        elif case.inputs:
            strangers.append(case)
    unclaimed = {inputs[name]: each for name, each in history.items() if name not in past}
    for case in strangers:
        if renamed := unclaimed.pop(case.fingerprint(), None):
            past[case.name] = renamed
    for plan in plans:
        each, now = past.pop(plan.result.name, None), plan.result.fingerprint
        if each and (each.fingerprint == now or "." not in each.fingerprint or "." not in now):
            plan.result.baseline = each
    return past


def results(plans: Sequence[Plan], cases: Mapping[str, Case], *, no_judge: bool) -> list[CaseResult]:
    """A stopped run still lists the checks of the cases that it never got to."""
    for plan in plans:
        plan.close()
        plan.result.checks = plan.result.checks or unscored(cases[plan.result.name], no_judge=no_judge)
    return [plan.result for plan in plans]
