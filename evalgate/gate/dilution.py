"""Finds the means that reach their bar only because of what a change added to them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from evalgate.common.text import listing, score_text
from evalgate.gate.metrics import by_metric, weighted_mean
from evalgate.record.run import BaseCase, CaseResult, Run, Weakening
from evalgate.record.trial import CheckResult, reaches


def dilutions(run: Run) -> Iterator[Weakening]:
    if (base := run.base_means) is None:
        return
    counted = [case for case in run.cases if not case.quarantine]
    for metric, threshold in base.thresholds.items():
        if metric in run.policy.thresholds and run.metrics[metric].status == "pass":
            yield from _diluted_metric(metric, threshold, counted, base.cases)
    for case in counted:
        if case.name in base.cases:
            yield from _diluted_min_score(case, base.cases[case.name])


def _diluted_metric(
    metric: str, threshold: float, cases: Sequence[CaseResult], changed: Mapping[str, BaseCase]
) -> Iterator[Weakening]:
    now = _means(metric, {case.name: case.checks for case in cases})
    as_at_base = {case.name: _as_at_base(case.checks, changed[case.name]) for case in cases if case.name in changed}
    before = {name: mean for name, mean in now.items() if name not in changed} | _means(metric, as_at_base)
    lifted = {name for name in now | before if now.get(name, 1) > before.get(name, 0)}
    lifting = [case for case in cases if case.name in lifted]
    if lifting and before and not reaches(fmean(before.values()), threshold):
        names = listing([case.name for case in lifting])
        message = f"`{metric}` reaches its threshold of {threshold:g} only with what was added ({names})"
        yield _weakening(message, fmean(before.values()), fmean(now.values()), threshold, lifting[0])


def _means(metric: str, checks: Mapping[str, Sequence[CheckResult]]) -> dict[str, float]:
    """Of each case that has a part in the metric."""
    return {name: weighted_mean(counted) for name in checks if (counted := by_metric(checks[name]).get(metric))}


def _diluted_min_score(case: CaseResult, base: BaseCase) -> Iterator[Weakening]:
    """It holds in each trial, and the record does not say which misses came together, so all are taken to have."""
    worst = [each if each.worst_score is None else replace(each, score=each.worst_score) for each in case.checks]
    old, mean = _as_at_base(worst, base), next((each for each in worst if each.is_min_score), None)
    if base.min_score and old and mean and mean.status == "pass" and not reaches(weighted_mean(old), base.min_score):
        message = f"`{case.name}` reaches its `min_score` of {base.min_score:g} only with what was added"
        yield _weakening(message, weighted_mean(old), mean.score, base.min_score, case)


def _as_at_base(results: Sequence[CheckResult], base: BaseCase) -> list[CheckResult]:
    """The base revision's checks, each with the lowest score that its successors' scores allow."""
    old = []
    for check in base.checks:
        successors = [(results[position], leverage) for position, leverage in check.successors.items()]
        if all(result.score is not None for result, _ in successors):
            shortfall = sum(leverage * (1 - (result.score or 0)) for result, leverage in successors)
            old.append(replace(successors[0][0], metric=check.metric, weight=check.weight, score=max(0, 1 - shortfall)))
    return old


def _weakening(message: str, before: float, now: float | None, bar: float, case: CaseResult) -> Weakening:
    old, new = f"{score_text(before, bar)} without it", f"{score_text(now, bar)} with it"
    return Weakening(message=message, old=old, new=new, file=case.file, line=case.line, case=case.name)
