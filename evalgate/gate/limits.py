"""The agent's cost, tokens and time for one trial, compared with the baseline's and with `limits`."""

from collections.abc import Iterator, Sequence
from math import ceil, fsum, isclose
from typing import NamedTuple

from evalgate.common.text import count, listing
from evalgate.record.limits import MEASURES, Limit, Measure, Quantity, UsageFigure, amount_text
from evalgate.record.run import CaseResult, Reason, Run
from evalgate.record.trial import reaches
from evalgate.regression.evidence import Evidence
from evalgate.regression.noise import Paired, Readings, mean, odds_across_cases, odds_beyond_noise, pair, telling_cases
from evalgate.regression.odds import DOUBTFUL, Sign

_JITTER_SECONDS = 0.01  # a smaller rise in time says more about the machine than about the agent
_TO_BE_KNOWN: dict[Quantity, str] = {
    "cost_usd": "have the agent return `cost_usd`, or `usage` and a priced `model`",
    "tokens": "have the agent return `usage`",
    "seconds": "recorded replies have no time",
}


class _Case(NamedTuple):
    result: CaseResult
    readings: Readings  # the baseline's side is empty where it is unknown


class AgentUsage:
    """A run's usage, without errored or quarantined cases. Replayed and reused trials count at their original cost."""

    def __init__(self, run: Run, evidence: Sequence[Evidence]) -> None:
        self._run = run
        self._cases: dict[Quantity, list[_Case]] = {quantity: [] for quantity in _TO_BE_KNOWN}
        self._lacking: dict[Quantity, list[str]] = {quantity: [] for quantity in _TO_BE_KNOWN}
        for each in evidence:
            case = each.case
            if case.status not in ("pass", "fail") or case.quarantine:
                continue
            before, now = case.baseline.usage if case.baseline else {}, case.usage_by_trial()
            for quantity, cases in self._cases.items():
                if readings := now.get(quantity):
                    cases.append(_Case(case, _readings(each, before.get(quantity, ()), readings)))
                else:
                    self._lacking[quantity].append(case.name)

    def figures(self) -> dict[Measure, UsageFigure]:
        """Where there is a baseline, both figures are of the cases that the two runs share."""
        figures = {}
        for measure in MEASURES:
            if cases := self._compared(measure) or self._known(measure):
                before = _figure(measure, cases, before=True) if cases[0].readings.before else None
                figures[measure] = UsageFigure(now=_figure(measure, cases), baseline=before)
        return figures

    def unknown(self) -> Iterator[tuple[Measure, Reason]]:
        for measure, limit in self._run.policy.limits.items():
            quantity = MEASURES[measure].quantity
            if names := self._lacking[quantity]:
                message = (
                    f"`limits: {measure}` could not be checked, because it is unknown for {count(len(names), 'case')}: "
                    f"{listing(names)}; {_TO_BE_KNOWN[quantity]}."
                )
                yield measure, Reason(kind="unknown", message=message, file=limit.file, line=limit.line)

    def over_caps(self) -> Iterator[tuple[Measure, Reason]]:
        for measure, limit in self._limits(relative=False):
            if (cases := self._known(measure)) and not reaches(limit.value, now := _figure(measure, cases)):
                message = f"{_subject(measure)} is {amount_text(measure, now)}, over `limits: {{{measure}: {limit}}}`"
                message += f"; the highest are {_highest(measure, cases)}."
                yield measure, Reason(kind="limit", message=message, file=limit.file, line=limit.line)

    def rises(self) -> Iterator[tuple[Measure, Sign]]:
        """One for each figure that rose by more than its limit, whether or not noise explains that."""
        for measure, limit in self._limits(relative=True):
            if not (cases := self._compared(measure)) or not self._run.baseline:
                continue
            before, now = _figure(measure, cases, before=True), _figure(measure, cases)
            jitter = _JITTER_SECONDS if MEASURES[measure].percentile else 0
            allowed = max(before * (1 + limit.value), before + jitter)
            if reaches(allowed, now):
                continue
            message = (
                f"{_subject(measure)} rose from {amount_text(measure, before)} {self._run.baseline.where} "
                f"to {amount_text(measure, now)}, past `limits: {{{measure}: {limit}}}`; "
                f"the highest are {_highest(measure, cases)}."
            )
            reason = Reason(kind="limit", message=message, file=limit.file, line=limit.line)
            readings = [each for _, each in cases]
            if percentile := MEASURES[measure].percentile:
                yield measure, _weigh_percentile(reason, readings, percentile, before, allowed)
            else:
                yield measure, _weigh_mean(reason, readings, 1 + limit.value)

    def uncompared(self) -> Iterator[tuple[Measure, Reason]]:
        for measure, limit in self._limits(relative=True):
            if self._known(measure) and not self._compared(measure):
                why = "the baseline has no figure for these cases" if self._run.baseline else "there is no baseline"
                message = f"`limits: {{{measure}: {limit}}}` was not checked, because {why}."
                yield measure, Reason(kind="limit", message=message, file=limit.file, line=limit.line)

    def _limits(self, *, relative: bool) -> Iterator[tuple[Measure, Limit]]:
        return ((measure, limit) for measure, limit in self._run.policy.limits.items() if limit.relative == relative)

    def _known(self, measure: Measure) -> list[_Case]:
        """The cases to measure, or none if any lacks the measure, since a figure for only some would mislead."""
        quantity = MEASURES[measure].quantity
        return [] if self._lacking[quantity] else self._cases[quantity]

    def _compared(self, measure: Measure) -> list[_Case]:
        return [case for case in self._known(measure) if case.readings.before]


def _readings(evidence: Evidence, before: Sequence[float], now: Sequence[float]) -> Readings:
    """Pair a case's readings. One that repeats the baseline takes all its readings, so the two figures agree."""
    repeats = evidence.is_repeat and all(any(isclose(old, new) for old in before) for new in now)
    return Readings(evidence.case.name, before, before if repeats else now)


def _figure(measure: Measure, cases: Sequence[_Case], *, before: bool = False) -> float:
    """The measure over these cases. Each weighs the same, however many further trials were bought of it."""
    rows = [(readings.before if before else readings.now, case.trials) for case, readings in cases]
    if percentile := MEASURES[measure].percentile:
        values = sorted([value for row, planned in rows for value in row[:planned]])
        return values[ceil(percentile * len(values) / 100) - 1]
    return mean([mean(row) for row, _ in rows])


def _weigh_mean(reason: Reason, cases: Sequence[Readings], factor: float) -> Sign:
    paired = [pair(each) for each in cases]
    varying = [each for each, readings in zip(paired, cases, strict=True) if readings.varies]
    odds = odds_beyond_noise(fsum(each.now - factor * each.before for each in paired), paired, baseline_weight=factor)
    agreement = odds_across_cases(varying, baseline_weight=factor)
    return Sign(reason, _trusted(odds, varying, agreement), telling_cases(odds, varying, agreement=agreement))


def _weigh_percentile(
    reason: Reason, cases: Sequence[Readings], percentile: int, before: float, allowed: float
) -> Sign:
    """Weigh a percentile by counting slow trials: the 95th is past `allowed` if more than 5% of the trials are.

    If a larger share of the baseline's trials was past the baseline's own percentile, that share is expected instead.
    """
    slow = [
        Readings(case, [each > before for each in old], [each > allowed for each in new]) for case, old, new in cases
    ]
    paired = [pair(each) for each in slow]
    varying = [each for each, readings in zip(paired, slow, strict=True) if readings.varies]
    expected = max(fsum(each.before for each in paired), len(paired) * (1 - percentile / 100))
    odds = odds_beyond_noise(fsum(each.now for each in paired) - expected, paired, baseline_weight=1)
    # A cold start or a busy moment slows every case at once, so their agreement is no reason to stop buying.
    return Sign(reason, _trusted(odds, varying, odds_across_cases(varying)), telling_cases(odds, varying, agreement=0))


def _trusted(odds: float, varying: Sequence[Paired], agreement: float) -> float:
    """The odds to act on. With one trial on each side the noise is unknown, so only the cases' agreement counts."""
    single = all(each.trials_before == each.trials_now == 1 for each in varying)
    return max(DOUBTFUL, agreement) if odds and single else odds


def _subject(measure: Measure) -> str:
    return f"The agent's {MEASURES[measure].title} for a trial"


def _highest(measure: Measure, cases: Sequence[_Case]) -> str:
    top = sorted(((mean(readings.now), readings.case) for _, readings in cases), reverse=True)[:3]
    return ", ".join(f"{name} ({amount_text(measure, amount)})" for amount, name in top)
