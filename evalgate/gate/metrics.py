"""Each metric's score, and whether noise or the base branch accounts for one that is under its threshold."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import fsum, inf
from typing import NamedTuple

from evalgate.common.text import count, listing, score_text
from evalgate.record.run import CaseResult, Metric, Reason, Run
from evalgate.record.trial import CheckResult, Status, by_metric, reaches, weighted_mean, worst
from evalgate.regression.evidence import Evidence
from evalgate.regression.noise import Paired, Readings, mean, odds_across_cases, odds_beyond_noise, pair, telling_cases
from evalgate.regression.odds import DOUBTFUL, Sign, from_log


class _Scored(NamedTuple):
    """One case in one metric."""

    score: float
    status: Status


def measure(run: Run) -> dict[str, Metric]:
    """A metric is the mean over cases of each case's weighted mean. Quarantined cases have no part in it.

    None of them has failed yet, since that depends on what blocks.
    """
    counted: dict[str, list[_Scored]] = defaultdict(list)
    shown: dict[str, list[_Scored]] = defaultdict(list)
    for case in run.cases:
        for groups, soft in () if case.quarantine else ((counted, False), (shown, True)):
            for name, checks in by_metric(case.checks, soft=soft).items():
                score = min(weighted_mean(checks), 1 if soft else _ceilings(case).get(name, 1))
                groups[name].append(_Scored(score, _status(checks)))
    metrics = {}
    for name in {**counted, **shown, **run.policy.thresholds}:
        threshold = run.policy.thresholds.get(name)
        metric = _metric(counted.get(name) or shown.get(name, []), threshold.value if threshold else None)
        metric.soft = name in shown and name not in counted
        metric.baseline = run.baseline.metrics.get(name) if run.baseline else None
        if metric.soft or (run.selection.shard and threshold and not metric.errors):
            metric.status = "skipped"
        metrics[name] = metric
    return metrics


def _ceilings(case: CaseResult) -> Mapping[str, float]:
    """A replay repeats the best of the baseline's trials, which must not raise a score above the baseline's own."""
    past = case.baseline
    return past.means if past and case.origin == "repeated" and past.demands == case.demands else {}


def is_held_to_the_baseline(case: CaseResult) -> bool:
    scores = ((ceiling, by_metric(case.checks).get(name)) for name, ceiling in _ceilings(case).items())
    return any(checks and not reaches(ceiling, weighted_mean(checks)) for ceiling, checks in scores)


def _status(checks: Iterable[CheckResult]) -> Status:
    status: Status = "pass"
    for check in checks:
        if check.status != "pass":
            status = worst([status, "fail" if check.missed else check.status])
    return status


def _metric(cases: list[_Scored], threshold: float | None) -> Metric:
    if not cases:
        return Metric(score=None, threshold=threshold, status="skipped")
    score, statuses = mean([each.score for each in cases]), [each.status for each in cases]
    passed, failed = statuses.count("pass"), statuses.count("fail")
    metric = Metric(score=score, threshold=threshold, passed=passed, failed=failed, errors=len(cases) - passed - failed)
    if metric.errors:
        metric.status = "error"
    return metric


_CERTAIN = from_log(inf)


class Shortfall(NamedTuple):
    metric: str
    sign: Sign
    as_low_before: bool = False


class _Case(NamedTuple):
    scores: Readings
    planned: int


def shortfalls(run: Run, metrics: dict[str, Metric], cases: Sequence[Evidence]) -> Iterator[Shortfall]:
    """One for each score that is under its threshold."""
    for name, threshold in run.policy.thresholds.items():
        if not metrics[name].is_under_its_threshold:
            continue
        reason = _reason(run, name, metrics[name])
        if not run.blocks_on_regression and _is_bad_luck(name, cases, threshold.value):
            yield Shortfall(name, Sign(reason, 0, []), as_low_before=True)
            continue
        if not run.blocks_on_regression or _has_new_miss(name, cases):
            yield Shortfall(name, Sign(reason, _CERTAIN, []))
            continue
        scores = _scores(cases, name, threshold.value)
        whole, bar = _paired(scores), threshold.value * len(scores)
        odds = under = odds_beyond_noise(bar - fsum(each.now for each in whole), whole, baseline_weight=0)
        # The base branch is judged by its whole history and by its last run, since it may have changed only lately.
        for paired in () if run.policy.base else (whole, _paired(scores, last_run_only=True)):
            if not reaches(fsum(each.before for each in paired), bar):
                odds = min(odds, _odds_of_a_fall(paired))
        sign = Sign(reason, odds, _telling(odds, scores, whole))
        yield Shortfall(name, sign, as_low_before=odds < DOUBTFUL <= under)


def telling_in_a_shard(run: Run, cases: Sequence[Evidence]) -> Iterator[str]:
    """The cases worth another trial in a shard. It cannot know the whole score, so it looks at any fall in its own."""
    for name, threshold in run.policy.thresholds.items() if run.blocks_on_regression else ():
        if threshold.value and (scores := _scores(cases, name, threshold.value)):
            paired = _paired(scores)
            yield from _telling(_odds_of_a_fall(paired), scores, paired)


def _is_bad_luck(metric: str, cases: Sequence[Evidence], threshold: float) -> bool:
    """Whether the threshold would be reached if the repeated cases had their usual scores, and not their last ones."""
    scores = [
        mean(each.scores_before(metric) or [weighted_mean(checks)]) if each.is_repeat else weighted_mean(checks)
        for each in cases
        if not each.case.quarantine and (checks := by_metric(each.case.checks).get(metric))
    ]
    return any(each.is_repeat for each in cases) and reaches(mean(scores), threshold)


def _has_new_miss(metric: str, cases: Sequence[Evidence]) -> bool:
    missing = (each for each in cases if each.case.status != "pass" and not each.case.quarantine)
    return any(check.metric == metric for each in missing for check in each.new_misses())


def _scores(cases: Sequence[Evidence], metric: str, threshold: float) -> list[_Case]:
    scores = []
    for evidence in cases:
        case = evidence.case
        if case.quarantine or not (checks := by_metric(case.checks).get(metric)):
            continue
        trials, past = len(case.outcomes + case.reruns), case.baseline
        now = case.scores.get(metric, [1.0] * trials) or [round(weighted_mean(checks), 6)]
        before = past.scores.get(metric, [1.0] * len(past.outcomes)) if past else []
        if evidence.is_repeat:
            before = now = [mean(now if case.origin == "improved" else evidence.scores_before(metric) or now)]
        # A case without history counts only if it is under the threshold, so a new easy case cannot hide a fall.
        if before or mean(now) < threshold:
            scores.append(_Case(Readings(case.name, before or [threshold], now), case.trials))
    return scores


def _paired(cases: Sequence[_Case], *, last_run_only: bool = False) -> list[Paired]:
    """Give every case the same number of trials, because reruns that stop at the first pass would raise its mean."""
    shared = min((len(scores.now) for scores, _ in cases if scores.varies), default=1)
    return [
        pair(scores, first_now=max(shared, planned), last_before=planned if last_run_only else None)
        for scores, planned in cases
    ]


def _telling(odds: float, cases: Sequence[_Case], paired: Sequence[Paired]) -> list[str]:
    """The cases worth another trial. All their trials count here, so that those with the fewest catch up first."""
    both = zip(cases, paired, strict=True)
    varying = [each._replace(trials_now=len(scores.now)) for (scores, _), each in both if scores.varies]
    return telling_cases(odds, varying, agreement=odds_across_cases(varying))


def _odds_of_a_fall(paired: Sequence[Paired]) -> float:
    return odds_beyond_noise(fsum(each.before - each.now for each in paired), paired, baseline_weight=1)


def _reason(run: Run, name: str, metric: Metric) -> Reason:
    threshold = run.policy.thresholds[name]
    # A check can pass its own `at_least` and still pull the mean down.
    scored = ((case, by_metric(case.checks).get(name, ())) for case in run.cases if not case.quarantine)
    names = [case.name for case, checks in scored if any(check.missed for check in checks)]
    message = f"`{name}` scored {score_text(metric.score, threshold.value)}, under its threshold of {threshold.value:g}"
    message += f"; {count(len(names), 'case')} missed: {listing(names)}." if names else "."
    return Reason(kind="threshold", message=message, cases=names, file=threshold.file, line=threshold.line)
