"""Folds a case's trials into its entry in the record."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import fsum
from typing import NamedTuple, Self

from evalgate.common.text import shorten
from evalgate.providers.billing import as_reported
from evalgate.record.calls import Calls, calls_of
from evalgate.record.limits import Quantity
from evalgate.record.run import CaseResult
from evalgate.record.traffic import CaseTraffic, TrialTraffic
from evalgate.record.trial import (
    NOTHING_SPENT,
    WORST_FIRST,
    CheckResult,
    Origin,
    Payment,
    Role,
    Spend,
    Status,
    Trial,
    by_metric,
    misses_a_gate,
    weighted_mean,
)

_DIFFERENCES_KEPT = 50


def with_other_savings(trial: Trial) -> TrialTraffic | None:
    """The trial's traffic, with the savings from replayed verdicts and played-user messages added to the agent's."""
    if trial.traffic is None:
        return None
    saved = [ruling.saved_usd for ruling in trial.rulings if ruling.replayed]
    saved += [move.cost_usd for move in (trial.user.moves if trial.user else ()) if move.replayed]
    calls = trial.traffic.replayed_calls + len(saved)
    return replace(trial.traffic, replayed_calls=calls, saved_usd=_total([trial.traffic.saved_usd, *saved]))


def fold_traffic(planned: Sequence[TrialTraffic]) -> CaseTraffic | None:
    if not planned:
        return None
    differences = {each.identity: each for trial in planned for each in trial.differences}
    return CaseTraffic(
        replayed=sum(trial.source == "replayed" for trial in planned),
        continued=sum(trial.source == "continued" for trial in planned),
        replayed_calls=sum(trial.replayed_calls for trial in planned),
        saved_usd=_total([trial.saved_usd for trial in planned]),
        filled=list(dict.fromkeys(what for trial in planned for what in trial.filled)),
        unseen=next((trial.unseen for trial in planned if trial.unseen), None),
        compared=any(trial.compared and trial.calls for trial in planned),
        replayed_service_calls=sum(trial.replayed_service_calls for trial in planned),
        live_service_calls=sum(trial.live_service_calls for trial in planned),
        other_hosts=sorted({host for trial in planned if trial.replayed_calls for host in trial.other_hosts}),
        differences=list(differences.values())[:_DIFFERENCES_KEPT],
    )


def _total(amounts: Sequence[float | None]) -> float | None:
    return None if None in amounts else sum(filter(None, amounts))


_OUTPUT_LIMIT = 1000


class Sample(NamedTuple):
    """The summary of a trial that stays in memory once the trial is stored."""

    number: int
    planned: bool
    status: Status
    checks: list[CheckResult]
    unfinished: bool = False
    error: str | None = None
    output: str = ""
    seconds: float | None = None
    agent_spend: Spend = NOTHING_SPENT
    judge_spend: Spend = NOTHING_SPENT
    user_spend: Spend = NOTHING_SPENT
    origin: Origin = "live"
    traffic: TrialTraffic | None = None
    retried: bool = False
    saved_spend: Spend = NOTHING_SPENT  # what the agent would have taken for what was replayed or reused
    proven: Sequence[str] = ()
    provider_errors: int = 0  # that retries absorbed
    calls: Calls | None = None

    @classmethod
    def of(cls, trial: Trial) -> Self:
        seconds: float | None = None
        for turn in trial.turns:
            seconds = seconds if turn.seconds is None else (seconds or 0) + turn.seconds
        spends = _spends(trial.payments)
        return cls(
            trial.trial,
            trial.planned,
            trial.status,
            trial.checks,
            trial.unfinished,
            trial.error,
            shorten(trial.turns[-1].reply.output, _OUTPUT_LIMIT) if trial.turns else "",
            seconds,
            spends.get("agent", NOTHING_SPENT),
            spends.get("judge", NOTHING_SPENT),
            spends.get("user", NOTHING_SPENT),
            trial.origin,
            with_other_savings(trial),
            any(not each.provider_failed for each in trial.absorbed),
            _saved_spend(trial),
            trial.proven,
            sum(each.provider_failed for each in trial.absorbed),
            None if trial.status == "error" or trial.unfinished else calls_of(trial),
        )

    @property
    def is_evidence(self) -> bool:
        """Whether it tells the regression rule anything."""
        is_whole = self.status in ("pass", "fail") and not any(check.skip == "no_judge" for check in self.checks)
        return is_whole and self.origin not in ("reused", "graded")

    @property
    def is_scored(self) -> bool:
        return self.planned and not self.unfinished

    def shows(self, result: CheckResult) -> bool:
        """Whether the result may be shown for the case. From an unplanned trial, only a missed gate or an error may."""
        broke = result.status in ("error", "unknown") and not self.unfinished
        return self.is_scored or broke or (result.gate and result.missed)


def _spends(payments: Sequence[Payment]) -> dict[Role, Spend]:
    roles = {payment.role for payment in payments}
    return {role: Spend.of(payment for payment in payments if payment.role == role) for role in roles}


def _saved_spend(trial: Trial) -> Spend:
    if trial.origin == "reused":
        return Spend.of(payment for turn in trial.turns for payment in as_reported(turn.reply))
    return (
        Spend(tokens=trial.traffic.saved_tokens, cost_usd=trial.traffic.saved_usd) if trial.traffic else NOTHING_SPENT
    )


def fold(result: CaseResult, samples: Iterable[Sample]) -> None:
    samples = sorted(samples, key=lambda sample: sample.number)
    scored = [sample for sample in samples if sample.is_scored]
    result.unfinished = result.trials - len(scored)
    if not samples:
        return
    result.agent_spend = Spend.total([sample.agent_spend for sample in samples])
    result.judge_spend = Spend.total([sample.judge_spend for sample in samples])
    result.user_spend = Spend.total([sample.user_spend for sample in samples])
    result.checks = samples[0].checks if len(samples) == 1 else _merged_checks(samples)
    if not scored:
        return
    shown = [sample for sample in samples if not sample.unfinished and _decides(sample)]
    worst_trial = min(shown, key=lambda sample: WORST_FIRST.index(sample.status))
    result.status = "error" if result.unfinished else worst_trial.status
    result.passed = sum(sample.status == "pass" for sample in scored)
    result.origin = _origin({sample.origin for sample in scored})
    result.reused = sum(sample.origin == "reused" for sample in scored)
    result.traffic = fold_traffic([sample.traffic for sample in scored if sample.traffic])
    result.error = next((sample.error for sample in shown if sample.error), None)
    result.output = worst_trial.output
    timings = [sample.seconds for sample in scored if sample.seconds is not None]
    result.seconds = round(fsum(timings) / len(timings), 6) if timings else None
    evidence = [sample for sample in samples if sample.is_evidence]
    result.outcomes, result.reruns = _outcomes(evidence, planned=True), _outcomes(evidence, planned=False)
    result.scores, result.check_outcomes = _scores(evidence), _check_outcomes(result, evidence)
    result.proven = tuple(sorted({demand for sample in evidence for demand in sample.proven}))
    calls = tuple(sample.calls for sample in samples if sample.calls)
    result.calls = calls if any(each.tells for each in calls) else ()
    result.provider_errors = sum(sample.provider_errors for sample in evidence)
    result.retried = sum(sample.retried for sample in evidence)
    if len(samples) > 1 or result.origin != "live" or not result.agent_spend.calls:  # otherwise its spend says it all
        reruns = [each for each in samples if not each.planned]
        paid = [spend for each in reruns for spend in (each.agent_spend, each.judge_spend, each.user_spend)]
        result.reruns_cost_usd = Spend.total(paid).cost_usd
        result.usage = _usage([each for each in samples if each.status in ("pass", "fail")])


def _origin(origins: set[Origin]) -> Origin:
    if len(origins) == 1:
        return next(iter(origins))
    if origins == {"repeated", "improved"}:
        return "improved"
    return "live" if origins <= {"live", "reused"} else "continued"


def _decides(sample: Sample) -> bool:
    """Whether the trial's status counts towards its case's."""
    return sample.planned or sample.status in ("error", "unknown") or misses_a_gate(sample.checks)


def _outcomes(evidence: Iterable[Sample], *, planned: bool) -> str:
    return "".join("1" if sample.status == "pass" else "0" for sample in evidence if sample.planned == planned)


def _check_outcomes(result: CaseResult, evidence: Sequence[Sample]) -> dict[str, str]:
    missed = [[] if sample.status == "pass" else _demands_missed(result, sample) for sample in evidence]
    demands = sorted({demand for each in missed for demand in each})
    return {demand: "".join("0" if demand in each else "1" for each in missed) for demand in demands}


def _demands_missed(result: CaseResult, sample: Sample) -> list[str]:
    checks = zip(result.check_fingerprints, sample.checks, strict=False)
    return [
        demand for fingerprint, check in checks if fingerprint for demand in result.demands_missed(fingerprint, check)
    ]


def _usage(samples: Sequence[Sample]) -> dict[Quantity, list[float]]:
    """A quantity is left out if any trial leaves it unknown."""
    spends = [Spend.total([sample.agent_spend, sample.saved_spend]) for sample in samples]
    readings: dict[Quantity, list[float | None]] = {
        "cost_usd": [spend.cost_usd for spend in spends],
        "tokens": [spend.tokens for spend in spends],
        "seconds": [sample.seconds for sample in samples],
    }
    return {quantity: [each or 0 for each in row] for quantity, row in readings.items() if row and None not in row}


def _merged_checks(samples: Sequence[Sample]) -> list[CheckResult]:
    """Each check as its worst trial had it, with the mean score of the planned ones."""
    merged = []
    for results in zip(*(sample.checks for sample in samples), strict=True):
        rows = list(zip(samples, results, strict=True))
        sample, shown = min([row for row in rows if row[0].shows(row[1])] or rows, key=lambda row: _badness(row[1]))
        scores = [result.score for each, result in rows if each.is_scored and result.score is not None]
        if shown.missed and not sample.planned:
            shown = replace(shown, message=f"{shown.message}\n(in trial {sample.number}; a gate holds in every trial)")
        if scores and shown.score is not None:
            worst_score = min(scores) if min(scores) < max(scores) else None
            shown = replace(shown, score=fsum(scores) / len(scores), worst_score=worst_score)
        merged.append(shown)
    return merged


def _badness(result: CheckResult) -> tuple[int, float]:
    return WORST_FIRST.index("fail" if result.missed else result.status), result.score or 0


def _scores(samples: Sequence[Sample]) -> dict[str, list[float]]:
    scores: dict[str, list[float]] = {}
    for index, sample in enumerate(samples):
        if any(check.score != 1 for check in sample.checks):
            for metric, checks in by_metric(sample.checks).items():
                if (mean := round(weighted_mean(checks), 6)) < 1:
                    scores.setdefault(metric, [1.0] * len(samples))[index] = mean
    return scores
