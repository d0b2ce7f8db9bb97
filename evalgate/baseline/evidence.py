"""Each case's last trials, handed from one baseline to the next, and how today's trials compare with them."""

from dataclasses import dataclass, replace
from typing import Self

from evalgate.common.errors import UsageError
from evalgate.record.run import Baseline, CaseHistory, CaseResult, Change, Run

KEPT = 10  # trials in a full history
ENOUGH = 3  # a run of the base branch tops each history up to this
CONFIRM = 8  # trials that confirm a case as broken or fixed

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
    )
    histories = {case.name: history for case in baseline.cases if (history := case.history or case.baseline)}
    return origin, baseline.unselected | histories


def usually_passes(outcomes: str) -> bool:
    return 2 * outcomes.count("1") >= len(outcomes) > 0


def forgotten(past: CaseHistory) -> CaseHistory:
    """What is left of a history once the whole suite has slid."""
    return past if past.broken else replace(past, outcomes="", scores={})


@dataclass(slots=True)
class Evidence:
    """One case's trials, in its history and in this run."""

    case: CaseResult
    before: str
    now: str
    fair: str  # those of `now` that would have run whatever their results; other reruns follow a miss
    was_broken: bool

    @classmethod
    def of(cls, case: CaseResult, *, base: bool) -> Self:
        before, was_broken = (case.baseline.outcomes, case.baseline.broken) if case.baseline else ("", False)
        now = case.outcomes + case.reruns
        fair = now[: max(len(case.outcomes), ENOUGH - len(before))] if base else case.outcomes
        return cls(case, before, now, fair, was_broken)

    @property
    def comparable(self) -> bool:
        return bool(self.before and self.now and not self.was_broken and not self.case.quarantine)

    @property
    def suspect(self) -> bool:
        return usually_passes(self.before) and "1" not in self.now

    @property
    def turned(self) -> bool:
        """Its trials confirm that its history is out of date, for better or for worse."""
        if self.was_broken:
            return usually_passes(self.now) and self.case.status in ("pass", "fail") and not self.case.unfinished
        usual = "1" if usually_passes(self.before) else "0"
        return bool(self.before) and len(self.now) >= CONFIRM and usual not in self.now

    @property
    def change(self) -> Change | None:
        """What there is to say of it, short of a regression."""
        if not self.now:
            return None
        if not self.before:
            return None if self.case.baseline else "new"
        if self.was_broken:
            return "fixed" if self.turned else "already_failing"
        if "0" not in self.now:
            return "fixed" if self.turned or "1" not in self.before else None
        if "1" not in self.before + self.now:
            return "already_failing"
        return None if self.suspect else "flaky"

    def comparison(self, where: str) -> str:
        if not self.now:
            return ""
        past = f"{self.before.count('1')} of {len(self.before)}" if self.before else "no history"
        return f"{self.now.count('1')} of {len(self.now)} now, {past} {where}"

    def continuing(self, past: CaseHistory | None) -> CaseHistory | None:
        """That history with the fair trials added."""
        return self._history(past, self.fair) if self.fair else past

    def restarted(self, *, broken: bool) -> CaseHistory:
        return replace(self._history(None, self.now), broken=broken)

    def _history(self, past: CaseHistory | None, trials: str) -> CaseHistory:
        outcomes, old = (past.outcomes, past.scores) if past else ("", {})
        new, scores = self.case.scores, {}
        for metric in old | new:
            row = old.get(metric, [1.0] * len(outcomes)) + new.get(metric, [1.0] * len(trials))[: len(trials)]
            if min(row := row[-KEPT:]) < 1:
                scores[metric] = row
        return CaseHistory(
            fingerprint=self.case.fingerprint,
            demands=self.case.demands,
            outcomes=(outcomes + trials)[-KEPT:],
            broken=bool(past and past.broken),
            output=self.case.output,
            scores=scores,
        )
