"""Each case's last trials, as they are handed from one baseline to the next."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from evalgate.common.errors import UsageError
from evalgate.record.run import Baseline, CaseHistory, CaseResult, ReasonKind, Run
from evalgate.record.trial import by_metric, weighted_mean
from evalgate.regression.evidence import ENOUGH, KEPT, Evidence, Track

_NO_BASELINE = {
    "failed": "it ran only the cases that had missed (--failed)",
    "grade": "it scored stored replies again (grade)",
    "compare": "it compared variants (compare)",
    "variant": "it ran a variant (--variant)",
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
        suite_digest=baseline.conditions.suite_digest,
        metrics={name: metric.score for name, metric in baseline.metrics.items() if metric.score is not None},
        blocked=_blocked(baseline),
        writes=baseline.policy.writes,
    )
    histories = {
        case.name: past if past.usage else replace(past, usage=case.usage_by_trial(), means=_means(case))
        for case in baseline.cases
        if (past := case.history or case.baseline)
    }
    return origin, baseline.unselected | histories


def of_every_case(run: Run) -> list[CaseHistory]:
    """The histories that the run hands on."""
    return [*run.unselected.values(), *(past for case in run.cases if (past := case.history or case.baseline))]


def _means(case: CaseResult) -> dict[str, float]:
    if case.status not in ("pass", "fail"):
        return {}
    return {metric: mean for metric, checks in by_metric(case.checks).items() if (mean := weighted_mean(checks)) < 1}


def _blocked(baseline: Run) -> dict[ReasonKind, list[str]]:
    blocked: dict[ReasonKind, list[str]] = {}
    for reason in baseline.reasons:
        if reason.kind in ("error", "unknown", "gate"):
            blocked.setdefault(reason.kind, []).extend(reason.cases)
    return blocked


def continued(evidence: Evidence) -> CaseHistory | None:
    """The case's history with today's planned trials added, unless they drew on the baseline's recording."""
    if not evidence.whole.now or evidence.has_replays:
        return evidence.case.baseline
    added = len(evidence.case.outcomes)
    return _history(evidence, {track: _extended(track, added) for track in evidence.tracks}, added, keep_scores=True)


def settled(
    evidence: Evidence, *, fallen: Collection[Track], slid: Collection[str], accepted: bool, at_least: int = 0
) -> CaseHistory | None:
    """The case's history after a run of the base branch, in which the `fallen` tracks broke and some metrics `slid`.

    It takes `at_least` so many of the run's trials.
    """
    past = evidence.case.baseline
    if not evidence.whole.now:
        return forgotten(past) if past and slid else past
    sliding = {track for check, track in evidence.by_demand() if check.metric in slid}
    sliding |= {evidence.whole} if sliding else set()
    added = _unconditional_trials(evidence, 0 if sliding else evidence.shortest_history)
    added = max(added, min(at_least, len(evidence.whole.now)))

    def restarts(track: Track) -> bool:
        return track in fallen or track.is_mended or (track.was_broken and evidence.recovered(track))

    def following(track: Track) -> Track:
        if restarts(track):
            return Track(track.now[-KEPT:], "", track in fallen and not accepted)
        kept = track._replace(before="") if track in sliding and not track.was_broken else track
        return _extended(kept, added)._replace(was_broken=track.was_broken and not accepted)

    tracks, restarted = {track: following(track) for track in evidence.tracks}, any(map(restarts, evidence.tracks))
    scored = len(evidence.whole.now) if restarted else added
    return _history(evidence, tracks, scored, keep_scores=not (restarted or sliding))


def forgotten(past: CaseHistory) -> CaseHistory:
    """What is left of a history once the whole suite has slid."""
    if past.broken or past.broken_checks:
        return past
    return replace(past, outcomes="", scores={}, checks=dict.fromkeys(past.checks))


def restart_retries(cases: Iterable[Evidence]) -> None:
    """Restart the counts of retried trials, so that a rise on the base branch is not blamed on later pull requests."""
    for each in cases:
        if each.case.history and each.whole.now:
            _count_retries(each.case.history, None, each.case.retried, len(each.whole.now))


def _unconditional_trials(evidence: Evidence, kept: int) -> int:
    """How many of a base run's trials would have run whatever their outcomes. The others would bias a history."""
    planned = len(evidence.case.outcomes)
    return min(len(evidence.whole.now), max(planned, ENOUGH - kept))


def _extended(track: Track, trials: int) -> Track:
    return Track((track.before + track.now[:trials])[-KEPT:], "", track.was_broken)


def _history(evidence: Evidence, following: dict[Track, Track], scored: int, *, keep_scores: bool) -> CaseHistory:
    """Build the history that the next run inherits.

    `following` maps each track to its next state, and the first `scored` trials add their scores.
    """
    case, past, whole = evidence.case, evidence.case.baseline, following[evidence.whole]
    checks = {demand: following[track] for demands in evidence.checks.values() for demand, track in demands.items()}
    never_missed = "1" * len(whole.before)
    history = CaseHistory(
        fingerprint=case.fingerprint,
        player=case.player,
        demands=case.demands,
        outcomes=whole.before,
        broken=whole.was_broken,
        output=case.output,
        scores=_scores(past if keep_scores and evidence.has_the_same_checks else None, case.scores, scored),
        checks={each: None if track.before == never_missed else track.before for each, track in checks.items()},
        broken_checks=[each for each, track in checks.items() if track.was_broken],
    )
    _count_retries(history, past, case.retried, len(evidence.whole.now))
    return history


def _scores(past: CaseHistory | None, today: dict[str, list[float]], trials: int) -> dict[str, list[float]]:
    old, length = (past.scores, len(past.outcomes)) if past else ({}, 0)
    if not (old or today):
        return {}
    rows = {
        metric: (old.get(metric, [1.0] * length) + today.get(metric, [1.0] * trials)[:trials])[-KEPT:]
        for metric in old | today
    }
    return {metric: row for metric, row in rows.items() if min(row, default=1) < 1}


def _count_retries(history: CaseHistory, past: CaseHistory | None, retried: int, trials: int) -> None:
    """Set a history's count of retried trials. Older ones fade in proportion, so that it stays `KEPT` trials long."""
    old_retried, old_trials = (past.retried, past.retried_of) if past else (0.0, 0)
    history.retried_of = min(KEPT, old_trials + trials)
    history.retried = round((old_retried + retried) * history.retried_of / (old_trials + trials), 3)
