"""Runs of the same cases under several variants, side by side. `compare --json` prints these fields."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, TypeAlias

from evalgate.record.run import CaseResult, Run
from evalgate.record.trial import Status
from evalgate.reports.intervals import Interval, difference_interval, rate_interval

Finding: TypeAlias = Literal["better", "worse", "noise", "unknown"]


@dataclass(kw_only=True)
class Difference:
    """A variant's pass rate less the first variant's, paired by case."""

    value: float
    interval: Interval
    finding: Finding  # `unknown` if either had errors


@dataclass(kw_only=True)
class Standing:
    """One variant. Cost, tokens and seconds are the agent's, for one trial; None is unknown."""

    name: str
    run: str
    trials: int
    passed: int
    errors: int  # cases with an error or missing evidence; such a trial is not a pass
    pass_rate: float
    interval: Interval
    cost_usd: float | None
    tokens: float | None
    seconds: float | None
    passes_per_dollar: float | None
    passes_per_million_tokens: float | None
    difference: Difference | None


@dataclass(kw_only=True)
class Cell:
    status: Status
    passed: int
    trials: int


@dataclass(kw_only=True)
class Disagreement:
    name: str
    variants: dict[str, Cell]


@dataclass(kw_only=True)
class Comparison:
    suite: str
    cases: int
    variants: list[Standing]
    differing: list[Disagreement]  # the widest gap first
    warnings: list[str]


def compare(runs: Mapping[str, Run]) -> Comparison:
    """Every run must have the same cases, in the same order."""
    first = next(iter(runs.values()))
    standings = [
        _standing(name, run, None if run is first else _difference(run, first, len(runs) - 1))
        for name, run in runs.items()
    ]
    warnings = ["The judge's checks were left out (--no-judge)."] * first.policy.no_judge + [
        f"{name}: {reason.message}"
        for name, run in runs.items()
        for reason in run.reasons
        if reason.kind in ("error", "unknown")
    ]
    return Comparison(
        suite=first.suite, cases=len(first.cases), variants=standings, differing=_disagreements(runs), warnings=warnings
    )


def _standing(name: str, run: Run, difference: Difference | None) -> Standing:
    rates = [_rate(case) for case in run.cases]
    trials, passed = sum(case.trials for case in run.cases), sum(case.passed for case in run.cases)
    # A call that ended in an error spent something too, and did not say what.
    unreported = any(case.error or case.unfinished for case in run.cases)
    cost, tokens = (None, None) if unreported else (run.agent_spend.cost_usd, run.agent_spend.tokens)
    seconds = [case.seconds for case in run.cases if case.seconds is not None]
    return Standing(
        name=name,
        run=run.id,
        trials=trials,
        passed=passed,
        errors=_errors(run),
        pass_rate=fmean(rates),
        interval=rate_interval(rates, trials),
        cost_usd=None if cost is None else cost / trials,
        tokens=None if tokens is None else tokens / trials,
        seconds=fmean(seconds) if seconds else None,
        passes_per_dollar=passed / cost if cost else None,
        passes_per_million_tokens=passed * 1e6 / tokens if tokens else None,
        difference=difference,
    )


def _difference(run: Run, first: Run, comparisons: int) -> Difference:
    differences = [_rate(case) - _rate(other) for case, other in zip(run.cases, first.cases, strict=True)]
    low, high = difference_interval(differences, comparisons)
    finding: Finding = "better" if low > 0 else "worse" if high < 0 else "noise"
    if _errors(run) or _errors(first):
        finding = "unknown"
    return Difference(value=fmean(differences), interval=(low, high), finding=finding)


def _disagreements(runs: Mapping[str, Run]) -> list[Disagreement]:
    def gap(row: tuple[CaseResult, ...]) -> float:
        return max(map(_rate, row)) - min(map(_rate, row))

    rows = filter(gap, zip(*(run.cases for run in runs.values()), strict=True))
    return [
        Disagreement(
            name=row[0].name,
            variants={
                name: Cell(status=case.status, passed=case.passed, trials=case.trials)
                for name, case in zip(runs, row, strict=True)
            },
        )
        for row in sorted(rows, key=gap, reverse=True)
    ]


def _rate(case: CaseResult) -> float:
    return case.passed / case.trials if case.trials else 0.0


def _errors(run: Run) -> int:
    return sum(case.status in ("error", "unknown") for case in run.cases)
