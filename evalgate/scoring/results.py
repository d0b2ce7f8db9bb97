"""A trial's list of results: one for each of the case's checks, and one for its `min_score`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from evalgate.checks.base import Check
from evalgate.common.text import score_text
from evalgate.record.trial import MIN_SCORE, CheckResult, by_metric, reaches, weighted_mean
from evalgate.suite.cases import Case

_LEFT_OUT = "left out by --no-judge"


def blank_result(case: Case, turn: int | None, check: Check) -> CheckResult:
    """A check's result before it is scored. It starts as an error, so a check that never runs cannot pass."""
    modifiers = check.modifiers
    return CheckResult(
        check=check.key,
        metric=check.metric,
        status="error",
        score=None,
        message="not checked: there was no reply",
        file=check.where.file,
        line=check.where.line,
        label=_label(case, turn, check) if check.one_per_item else check.label,
        turn=turn,
        weight=modifiers.weight,
        gate=case.gates(check),
        soft=modifiers.soft,
        guardrail=any(part.forbids for part in check.parts()),
    )


def _label(case: Case, turn: int | None, check: Check) -> str | None:
    """The items of one list share a key and a line, so each is named by its own words."""
    place = turn, check.key, check.where.file, check.where.line
    alike = sum((at, each.key, each.where.file, each.where.line) == place for at, each in case.checks)
    if alike < 2 or not isinstance(check.value, str):
        return check.label
    return f"{check.label or check.key}: {' '.join(check.value.split())}"


def left_out_by_no_judge(case: Case) -> dict[int, CheckResult]:
    """By position among the case's checks."""
    return {
        position: replace(blank_result(case, turn, check), status="skipped", skip="no_judge", message=_LEFT_OUT)
        for position, (turn, check) in enumerate(case.checks)
        if "judge" in check.needs
    }


def with_blanks(case: Case, known: Mapping[int, CheckResult]) -> list[CheckResult]:
    return [known.get(position) or blank_result(case, *each) for position, each in enumerate(case.checks)]


def unscored(case: Case, *, no_judge: bool) -> list[CheckResult]:
    return with_blanks(case, left_out_by_no_judge(case) if no_judge else {})


def with_min_score(case: Case, results: Sequence[CheckResult]) -> list[CheckResult]:
    if (floor := case.min_score) is None:
        return list(results)
    where = case.places.of("min_score")
    result = CheckResult(
        check=MIN_SCORE,
        metric=MIN_SCORE,
        status="skipped",
        score=None,
        message="",
        file=where.file,
        line=where.line,
        weight=0,
        gate=True,
    )
    counted = [check for checks in by_metric(results).values() for check in checks if not check.is_implicit]
    if counted and all(check.score is not None for check in counted):
        result.score = weighted_mean(counted)
        result.status = "pass" if reaches(result.score, floor) else "fail"
        result.message = f"expected a mean score of at least {floor:g}\ngot {score_text(result.score, floor)}"
    return [*results, result]
