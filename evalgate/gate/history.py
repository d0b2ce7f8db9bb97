"""Each case's last trials, handed from one baseline to the next."""

from evalgate.errors import UsageError
from evalgate.record import Baseline, CaseHistory, CaseResult, Run

KEPT = 10  # trials in a full history
ENOUGH = 3  # a run of the base branch tops each history up to this

_NO_BASELINE = {
    "failed": "it ran only the cases that had missed (--failed)",
    "grade": "it scored stored replies again (grade)",
    "compare": "it compared variants (compare)",
}


def inherit(baseline: Run) -> tuple[Baseline, dict[str, CaseHistory]]:
    """What a run takes over from its baseline: where it came from, and each case's history by name."""
    if baseline.selection.shard:
        raise UsageError(f"run {baseline.id} cannot be a baseline: it is one shard; name the run that `merge` wrote")
    if why := _NO_BASELINE.get(baseline.kind):
        raise UsageError(f"run {baseline.id} cannot be a baseline: {why}; name a plain `evalgate run`")
    origin = Baseline(
        id=baseline.id,
        commit=baseline.conditions.commit,
        branch=baseline.conditions.branch,
        metrics={name: metric.score for name, metric in baseline.metrics.items() if metric.score is not None},
    )
    histories = {case.name: history for case in baseline.cases if (history := case.history or case.baseline)}
    return origin, baseline.unselected | histories


def usually_passes(outcomes: str) -> bool:
    return 2 * outcomes.count("1") >= len(outcomes) > 0


def fair_trials(case: CaseResult, *, base: bool) -> str:
    """The trials that would have run whatever their results. Other reruns follow a miss and end on a pass."""
    past = case.baseline.outcomes if case.baseline else ""
    top_up = ENOUGH - len(past) - len(case.outcomes) if base else 0
    return case.outcomes + case.reruns[: max(top_up, 0)]


def extended(past: CaseHistory | None, case: CaseResult, trials: str) -> CaseHistory:
    """The history after `trials`, which are the case's first ones of this run. With no `past` it starts afresh."""
    outcomes, scores = (past.outcomes, past.scores) if past else ("", {})
    fresh: dict[str, list[float]] = getattr(case, "scores", {})
    joined = {
        metric: (scores.get(metric, [1.0] * len(outcomes)) + fresh.get(metric, [1.0] * len(trials))[: len(trials)])
        for metric in scores | fresh
    }
    return CaseHistory(
        fingerprint=case.fingerprint,
        outcomes=(outcomes + trials)[-KEPT:],
        broken=bool(past and past.broken),
        output=case.output,
        scores={metric: row[-KEPT:] for metric, row in joined.items() if min(row[-KEPT:]) < 1},
    )
