"""Scores: of a case's checks, and of each metric over the cases."""

from collections import defaultdict
from collections.abc import Iterable
from math import fsum

from evalgate.record.run import Metric, Run
from evalgate.record.trial import CheckResult, Status, by_metric, weighted_mean, worst


def measure(run: Run) -> dict[str, Metric]:
    """A metric is the mean over cases of each case's weighted mean. Quarantined cases have no part in it.

    None of them has failed yet, since that depends on what blocks.
    """
    counted: dict[str, list[list[CheckResult]]] = defaultdict(list)
    shown: dict[str, list[list[CheckResult]]] = defaultdict(list)
    for case in run.cases:
        for groups, soft in () if case.quarantine else ((counted, False), (shown, True)):
            for name, checks in by_metric(case.checks, soft=soft).items():
                groups[name].append(checks)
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


def _status(checks: Iterable[CheckResult]) -> Status:
    status: Status = "pass"
    for check in checks:
        if check.status != "pass":
            status = worst([status, "fail" if check.missed else check.status])
    return status


def _metric(cases: list[list[CheckResult]], threshold: float | None) -> Metric:
    if not cases:
        return Metric(score=None, threshold=threshold, status="skipped")
    score = fsum(map(weighted_mean, cases)) / len(cases)
    statuses = list(map(_status, cases))
    passed, failed = statuses.count("pass"), statuses.count("fail")
    metric = Metric(score=score, threshold=threshold, passed=passed, failed=failed, errors=len(cases) - passed - failed)
    if metric.errors:
        metric.status = "error"
    return metric
