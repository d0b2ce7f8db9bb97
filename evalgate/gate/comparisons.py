"""The part of the verdict that needs the whole run: thresholds, regressions and limits, and what lets them through."""

from collections.abc import Sequence, Set
from dataclasses import replace

from evalgate.baseline.evidence import Evidence
from evalgate.baseline.regression import Assessment, assess
from evalgate.common.text import listing
from evalgate.gate.limits import AgentUsage
from evalgate.gate.thresholds import shortfalls
from evalgate.record.acceptance import Acceptable
from evalgate.record.limits import UsageFigure
from evalgate.record.run import Notice, Reason, Run

_HOW_TO_ACCEPT_LATE = "pass --accept once (on GitHub: merge a pull request with the label evalgate:accept)"


def how_to_accept(kind: Acceptable) -> str:
    return f"pass `--accept-only {kind}` (on GitHub: the label evalgate:accept-{kind})"


def apply_comparisons(run: Run, cases: Sequence[Evidence], usage: AgentUsage) -> None:
    found = assess(run, cases)
    _apply_thresholds(run, cases, found)
    _apply_limits(run, usage, found)
    _apply_regressions(run, found.regressions)
    _apply_doubts(run, found.doubts)
    run.notices += found.notices
    got_worse = found.regressions or found.doubts or (run.blocks_on_regression and run.reasons)
    run.uncleared = bool(got_worse) and not (run.policy.base or run.policy.accepts("regression"))
    if run.uncleared:
        # Hand on the old histories. Otherwise, in a chain of runs that each serve as the next baseline, the fault would
        # come to look normal.
        for case in run.cases:
            case.history = case.baseline


def _apply_thresholds(run: Run, cases: Sequence[Evidence], found: Assessment) -> None:
    for name, sign, as_low_before in list(shortfalls(run, run.metrics, cases)):
        if sign.blocks:
            run.reasons.append(sign.reason)
            continue
        assert run.baseline
        metric = run.metrics[name]
        metric.status = "pass"
        if sign.undecided:
            metric.allowance = "undecided"
            found.add(sign)
            continue
        metric.allowance = "as_low_before" if as_low_before else "noise"
        why = f"It was as low {run.baseline.where}" if as_low_before else "That is within the suite's noise"
        run.notices.append(_notice(sign.reason, f"{sign.reason.message} {why}, so it does not block."))


def _apply_limits(run: Run, usage: AgentUsage, found: Assessment) -> None:
    for measure, reason in (*usage.unknown(), *usage.over_caps()):
        run.reasons.append(reason)
        run.usage.setdefault(measure, UsageFigure(now=None)).status = "unknown" if reason.kind == "unknown" else "fail"
    for measure, sign in usage.rises():
        found.add(sign)
        if sign.blocks and not _excuse(run, sign.reason):
            run.usage[measure].status = "fail"
        elif not (sign.blocks or sign.undecided):
            why = "That is within the noise, so it does not block."
            run.notices.append(_notice(sign.reason, f"{sign.reason.message} {why}"))
    for measure, notice in usage.uncompared():
        run.notices.append(notice)
        run.usage[measure].status = "skipped"


def _apply_regressions(run: Run, regressions: Sequence[Reason]) -> None:
    blocked = {name for reason in run.reasons for name in reason.cases}
    blocking = [reason for reason in regressions if not _excuse(run, reason)]
    run.reasons += (replace(each, message=f"{each.message} {_remedy(run, each, blocked)}") for each in blocking)
    run.notices += (_warning(each, f"{why}: {each.message}") for each in regressions if (why := _excuse(run, each)))


def _apply_doubts(run: Run, doubts: Sequence[Reason]) -> None:
    for doubt in doubts:
        if run.policy.undecided == "warn" or _excuse(run, doubt):
            run.notices.append(_warning(doubt, f"Undecided: {doubt.message}"))
        else:
            remedy = f"That blocks under `undecided: block`. Allow more trials, or {how_to_accept('regression')}."
            run.reasons.append(replace(doubt, kind="undecided", message=f"{doubt.message} {remedy}", odds=None))


def _excuse(run: Run, reason: Reason) -> str | None:
    if run.policy.accepts("regression"):
        return "Accepted"
    only_warns = reason.kind == "regression" and run.policy.regression == "warn"
    return "Not blocking (`regression: warn`)" if only_warns else None


def _remedy(run: Run, regression: Reason, blocked: Set[str]) -> str:
    """`blocked` holds the cases that block for another reason, which accepting the regression would not clear."""
    how = _HOW_TO_ACCEPT_LATE if run.policy.base else how_to_accept("regression")
    if not (both := [name for name in regression.cases if name in blocked]):
        return f"Fix the agent or, if this is intended, {how}."
    edit = f"edit {listing(both)} to expect it, as accepting waives no gate, check or threshold"
    others = f". For the other cases, {how}" * (len(both) < len(regression.cases))
    return f"Fix the agent or, if this is intended, {edit}{others}."


def _notice(reason: Reason, message: str) -> Notice:
    return Notice(message=message, file=reason.file, line=reason.line)


def _warning(reason: Reason, message: str) -> Notice:
    return replace(_notice(reason, message), level="warning")
