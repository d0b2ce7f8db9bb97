"""Finds the means that reach their bar only because of what a change added to them."""

from collections.abc import Iterator, Sequence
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
    metric: str, threshold: float, cases: Sequence[CaseResult], changed: dict[str, BaseCase]
) -> Iterator[Weakening]:
    before, now, lifting = [], [], []
    for case in cases:
        new = by_metric(case.checks).get(metric, [])
        old = by_metric(_as_at_base(case, changed[case.name])).get(metric, []) if case.name in changed else new
        before += [weighted_mean(old)] if old else []
        now += [weighted_mean(new)] if new else []
        if old is not new and (not (old and new) or now[-1] > before[-1]) and (old or new):
            lifting.append(case)
    if lifting and before and not reaches(fmean(before), threshold):
        names = listing([case.name for case in lifting])
        message = f"`{metric}` reaches its threshold of {threshold:g} only with what was added ({names})"
        yield _weakening(message, fmean(before), fmean(now), threshold, lifting[0])


def _diluted_min_score(case: CaseResult, base: BaseCase) -> Iterator[Weakening]:
    """It holds in each trial, and the record has the mean of all, so every miss is taken to be in one of them."""
    old = _as_at_base(case, base, concentration=case.trials)
    mean = next((check for check in case.checks if check.is_min_score), None)
    if base.min_score and old and mean and mean.status == "pass" and not reaches(weighted_mean(old), base.min_score):
        message = f"`{case.name}` reaches its `min_score` of {base.min_score:g} only with what was added"
        yield _weakening(message, weighted_mean(old), mean.score, base.min_score, case)


def _as_at_base(case: CaseResult, base: BaseCase, concentration: int = 1) -> list[CheckResult]:
    """The base revision's checks, each with the lowest score that its successors' scores allow."""
    results = []
    for check in base.checks:
        successors = [(case.checks[position], leverage) for position, leverage in check.successors.items()]
        if all(result.score is not None for result, _ in successors):
            shortfall = sum(leverage * (1 - (result.score or 0)) for result, leverage in successors)
            score = max(0.0, 1 - concentration * shortfall)
            results.append(replace(successors[0][0], metric=check.metric, weight=check.weight, score=score))
    return results


def _weakening(message: str, before: float, now: float | None, bar: float, case: CaseResult) -> Weakening:
    old, new = f"{score_text(before, bar)} without it", f"{score_text(now, bar)} with it"
    return Weakening(message=message, old=old, new=new, file=case.file, line=case.line, case=case.name)
