"""Finds the means that reach their bar only because of what a change added to them."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace

from evalgate.common.text import listing, score_text
from evalgate.gate.limits import AgentUsage
from evalgate.gate.metrics import shortfalls
from evalgate.record.limits import amount_text
from evalgate.record.run import BaseCase, BaseMeans, CaseResult, Metric, Run, Weakening
from evalgate.record.trial import CheckResult, by_metric, reaches, weighted_mean
from evalgate.regression.evidence import Evidence
from evalgate.regression.noise import mean


def dilutions(run: Run, failed: Container[str | None]) -> Iterator[Weakening]:
    """A weakening for each mean that passes only thanks to additions."""
    if (base := run.base_means) is None:
        return
    counted = [case for case in run.cases if not case.quarantine]
    for metric, threshold in base.thresholds.items():
        if metric in run.policy.thresholds and run.metrics[metric].status == "pass" and metric not in failed:
            yield from _diluted_metric(run, metric, threshold, counted, base.cases)
    for case in counted:
        if case.name in base.cases:
            yield from _diluted_min_score(case, base.cases[case.name])
    yield from _diluted_caps(run, base)


def _diluted_metric(
    run: Run, metric: str, threshold: float, cases: Sequence[CaseResult], changed: Mapping[str, BaseCase]
) -> Iterator[Weakening]:
    now = _means(metric, {case.name: case.checks for case in cases})
    as_at_base = {case.name: _as_at_base(case.checks, changed[case.name]) for case in cases if case.name in changed}
    before = {name: mean for name, mean in now.items() if name not in changed} | _means(metric, as_at_base)
    lifted = {name for name in now | before if now.get(name, 1) > before.get(name, 0)}
    if not lifted or not before or reaches(score := mean(list(before.values())), threshold):
        return
    old_cases = [
        _shifted(case, metric, now.get(case.name, 1), before[case.name]) for case in cases if case.name in before
    ]
    if _would_block(replace(run, cases=old_cases), metric, score, threshold):
        lifting = [case for case in cases if case.name in lifted]
        yield _weakening(
            f"`{metric}` gets past its threshold of {threshold:g}",
            score_text(score, threshold),
            score_text(run.metrics[metric].score, threshold),
            lifting,
        )


def _shifted(case: CaseResult, metric: str, mean: float, old_mean: float) -> CaseResult:
    """The case with each trial's score moved by as much as the additions moved their mean."""
    if not (shift := old_mean - mean):
        return case
    scores = case.scores.get(metric, [1.0] * len(case.outcomes + case.reruns)) or [mean]
    return replace(case, scores={metric: [max(0, score + shift) for score in scores]})


def _would_block(run: Run, metric: str, score: float, threshold: float) -> bool:
    """Under `block_on: regression`, noise or the base branch may account for a score under its threshold."""
    policy = replace(run.policy, thresholds={metric: replace(run.policy.thresholds[metric], value=threshold)})
    metrics = {metric: Metric(score=score, threshold=threshold)}
    found = shortfalls(replace(run, policy=policy), metrics, [Evidence.of(case) for case in run.cases])
    return any(each.sign.blocks or (each.sign.undecided and policy.undecided == "block") for each in found)


def _means(metric: str, checks: Mapping[str, Sequence[CheckResult]]) -> dict[str, float]:
    """The metric's mean in each case that has checks under it."""
    return {name: weighted_mean(counted) for name in checks if (counted := by_metric(checks[name]).get(metric))}


def _diluted_min_score(case: CaseResult, base: BaseCase) -> Iterator[Weakening]:
    """Whether the old checks alone would miss `min_score`.

    `min_score` applies to each trial, and the record does not say which misses fell in the same one. So every check is
    taken at its worst score.
    """
    worst = [each if each.worst_score is None else replace(each, score=each.worst_score) for each in case.checks]
    old = [each for each in _as_at_base(worst, base) if not each.is_implicit]
    mean = next((each for each in worst if each.is_min_score), None)
    if base.min_score and old and mean and mean.status == "pass" and not reaches(weighted_mean(old), base.min_score):
        before, now = score_text(weighted_mean(old), base.min_score), score_text(mean.score, base.min_score)
        yield _weakening(f"a case reaches its `min_score` of {base.min_score:g}", before, now, [case])


def _diluted_caps(run: Run, base: BaseMeans) -> Iterator[Weakening]:
    """Cheap or quick cases pull down the figure that a cap under `limits` applies to."""
    is_new = {name for name, case in base.cases.items() if case.is_new}
    added = [case for case in run.cases if case.name in is_new]
    if not added or not base.limits:
        return
    cases = [
        Evidence.of(replace(case, baseline=None)) for case in run.cases
    ]  # so that new cases count in the figures too
    now = AgentUsage(run, cases)
    before = AgentUsage(run, [each for each in cases if each.case.name not in is_new])
    for measure in sorted(dict(before.over_caps()).keys() - dict(now.over_caps())):
        if measure in base.limits and measure in now.figures():
            was, is_now = (amount_text(measure, usage.figures()[measure].now or 0) for usage in (before, now))
            yield _weakening(f"the run stays within `limits.{measure}`", was, is_now, added)


def _as_at_base(results: Sequence[CheckResult], base: BaseCase) -> list[CheckResult]:
    """The base revision's checks, each with the lowest score that its successors' scores allow."""
    old = []
    for check in base.checks:
        successors = [(results[position], leverage) for position, leverage in check.successors.items()]
        if all(result.score is not None for result, _ in successors):
            shortfall = sum(leverage * (1 - (result.score or 0)) for result, leverage in successors)
            old.append(replace(successors[0][0], metric=check.metric, weight=check.weight, score=max(0, 1 - shortfall)))
    return old


def _weakening(what: str, before: str, now: str, lifting: Sequence[CaseResult]) -> Weakening:
    first = lifting[0]
    return Weakening(
        message=f"{what} only with what was added ({listing([case.name for case in lifting])})",
        old=f"{before} without it",
        new=f"{now} with it",
        file=first.file,
        line=first.line,
        case=first.name,
    )
