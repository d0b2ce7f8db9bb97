"""Runs of the same cases under several variants, side by side. `compare --json` prints these fields."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, TypeAlias

from evalgate.record.run import CaseResult, Run
from evalgate.record.trial import Spend, Status
from evalgate.reports.recommendation import Contender, Interval, Recommendation, rate_interval, recommend

Finding: TypeAlias = Literal["better", "worse", "noise", "unknown"]


@dataclass(kw_only=True)
class Gap:
    """A variant's pass rate less the first variant's, paired by case."""

    value: float
    interval: Interval
    finding: Finding  # `unknown` if it hangs on trials that ended in an error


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
    difference: Gap | None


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
    recommendation: Recommendation
    variants: list[Standing]
    differing: list[Disagreement]  # the widest gap first
    warnings: list[str]


def compare(runs: Mapping[str, Run]) -> Comparison:
    """Every run must have the same cases, in the same order."""
    first = next(iter(runs.values()))
    contenders = [_contender(name, run, max(1, len(runs) - 1)) for name, run in runs.items()]
    standings = [_standing(each, runs[each.name], contenders[0]) for each in contenders]
    warnings = ["The judge's checks were left out (--no-judge)."] if first.policy.no_judge else []
    warnings += [
        f"{name}: {reason.message}"
        for name, run in runs.items()
        for reason in run.reasons
        if reason.kind in ("error", "unknown")
    ]
    return Comparison(
        suite=first.suite,
        cases=len(first.cases),
        recommendation=recommend(contenders, judged=not first.policy.no_judge),
        variants=standings,
        differing=_disagreements(runs),
        warnings=warnings,
    )


def _contender(name: str, run: Run, comparisons: int) -> Contender:
    return Contender(
        name=name,
        rates=[_rate(case) for case in run.cases],
        rates_at_best=[_rate_at_best(case) for case in run.cases],
        cost_usd=_spend_of_a_trial(run)[0],
        missed_a_gate=any(reason.kind == "gate" for reason in run.reasons),
        falls_short=any(reason.kind in ("threshold", "limit") for reason in run.reasons),
        comparisons=comparisons,
    )


def _standing(contender: Contender, run: Run, first: Contender) -> Standing:
    trials = sum(case.trials for case in run.cases)
    cost, tokens = _spend_of_a_trial(run)
    seconds = [case.seconds for case in run.cases if case.seconds is not None]
    passed = sum(case.passed for case in run.cases)
    return Standing(
        name=contender.name,
        run=run.id,
        trials=trials,
        passed=passed,
        errors=sum(map(_erred, run.cases)),
        pass_rate=contender.rate,
        interval=rate_interval(contender.rates, trials),
        cost_usd=cost,
        tokens=tokens,
        seconds=fmean(seconds) if seconds else None,
        passes_per_dollar=passed / trials / cost if cost else None,
        passes_per_million_tokens=passed / trials * 1e6 / tokens if tokens else None,
        difference=None if contender is first else _difference(contender, first),
    )


def _spend_of_a_trial(run: Run) -> tuple[float | None, float | None]:
    """Dollars and tokens. A call that ended in an error did not say what it spent, so its case is left out."""
    answered = [case for case in run.cases if not (case.error or case.unfinished)]
    if 2 * len(answered) <= len(run.cases):
        return None, None
    spend, trials = Spend.total([case.agent_spend for case in answered]), sum(case.trials for case in answered)
    return spend.cost_usd and spend.cost_usd / trials, spend.tokens and spend.tokens / trials


def _difference(contender: Contender, first: Contender) -> Gap:
    (low, high), (least, most) = contender.lead_over(first), first.lead_over(contender)
    at_worst: Finding = "better" if low > 0 else "worse" if high < 0 else "noise"
    at_best: Finding = "better" if most < 0 else "worse" if least > 0 else "noise"
    is_unmeasured = at_worst == "noise" and (contender.errs_often or first.errs_often)
    finding = "unknown" if is_unmeasured or at_worst != at_best else at_worst
    return Gap(value=contender.rate - first.rate, interval=(low, -least), finding=finding)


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


def _rate_at_best(case: CaseResult) -> float:
    return 1 - case.outcomes.count("0") / case.trials if _erred(case) and case.trials else _rate(case)


def _erred(case: CaseResult) -> bool:
    return case.status in ("error", "unknown")
