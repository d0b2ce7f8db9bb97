"""Folds a case's trials into its entry in the record, without keeping their transcripts."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import fsum
from typing import NamedTuple, Self

from evalgate.common.text import shorten
from evalgate.gate.metrics import by_metric, weighted_mean
from evalgate.record.reply import Reply
from evalgate.record.run import CaseResult
from evalgate.record.trial import WORST_FIRST, CheckResult, Ruling, Spend, Status, Trial
from evalgate.trial.scorecard import LEFT_OUT

_OUTPUT_LIMIT = 1000
_NOTHING = Spend()


class Sample(NamedTuple):
    """What is left of a trial once it is stored."""

    number: int
    planned: bool
    status: Status
    checks: list[CheckResult]
    error: str | None = None
    output: str = ""
    seconds: float | None = None
    agent_spend: Spend = _NOTHING
    judge_spend: Spend = _NOTHING

    @classmethod
    def of(cls, trial: Trial) -> Self:
        timings = [turn.seconds for turn in trial.turns if turn.seconds is not None]
        return cls(
            trial.trial,
            trial.planned,
            trial.status,
            trial.checks,
            trial.error,
            shorten(trial.turns[-1].reply.output, _OUTPUT_LIMIT) if trial.turns else "",
            sum(timings) if timings else None,
            spend(turn.reply for turn in trial.turns),
            spend(trial.rulings),
        )

    @property
    def is_evidence(self) -> bool:
        """Whether it tells the regression rule anything."""
        return self.status in ("pass", "fail") and not any(check.message == LEFT_OUT for check in self.checks)


def spend(calls: Iterable[Reply | Ruling]) -> Spend:
    each = [Spend(calls=1, tokens=call.usage.total if call.usage else None, cost_usd=call.cost_usd) for call in calls]
    return Spend.total(each) if each else _NOTHING


def outcomes(samples: Iterable[Sample], *, planned: bool) -> str:
    evidence = (sample for sample in samples if sample.planned == planned and sample.is_evidence)
    return "".join("1" if sample.status == "pass" else "0" for sample in evidence)


def fold(result: CaseResult, samples: Iterable[Sample]) -> None:
    """Scores come from the planned trials alone, but an error in a rerun is an error too."""
    samples = sorted(samples, key=lambda sample: sample.number)
    planned = [sample for sample in samples if sample.planned]
    result.unfinished = result.trials - len(planned)
    if not planned:
        return
    shown = [sample for sample in samples if sample.planned or sample.status in ("error", "unknown")]
    worst = min(shown, key=lambda sample: WORST_FIRST.index(sample.status))
    result.status = "error" if result.unfinished else worst.status
    result.passed = sum(sample.status == "pass" for sample in planned)
    result.error = next((sample.error for sample in shown if sample.error), None)
    result.output = worst.output
    result.checks = shown[0].checks if len(shown) == 1 else _merged_checks(shown)
    timings = [sample.seconds for sample in planned if sample.seconds is not None]
    result.seconds = round(fsum(timings) / len(timings), 6) if timings else None
    result.agent_spend = Spend.total([sample.agent_spend for sample in samples])
    result.judge_spend = Spend.total([sample.judge_spend for sample in samples])
    result.outcomes, result.reruns = outcomes(samples, planned=True), outcomes(samples, planned=False)
    result.scores = _scores([sample for sample in samples if sample.is_evidence])


def _merged_checks(samples: Sequence[Sample]) -> list[CheckResult]:
    """Each check as its worst trial had it, with the mean score of the planned ones."""
    merged = []
    for results in zip(*(sample.checks for sample in samples), strict=True):
        rows = list(zip(samples, results, strict=True))
        shown = [result for sample, result in rows if sample.planned or result.status in ("error", "unknown")]
        worst = min(
            shown, key=lambda result: (WORST_FIRST.index("fail" if result.missed else result.status), result.score or 0)
        )
        scores = [result.score for sample, result in rows if sample.planned and result.score is not None]
        merged.append(worst if worst.score is None else replace(worst, score=fsum(scores) / len(scores)))
    return merged


def _scores(samples: Sequence[Sample]) -> dict[str, list[float]]:
    scores: dict[str, list[float]] = {}
    for index, sample in enumerate(samples):
        if any(check.score != 1 for check in sample.checks):
            for metric, checks in by_metric(sample.checks).items():
                if (mean := round(weighted_mean(checks), 6)) < 1:
                    scores.setdefault(metric, [1.0] * len(samples))[index] = mean
    return scores
