"""The one place that decides what blocks, and so the verdict and the exit code."""

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

from evalgate.common.text import count, listing
from evalgate.gate.advice import advise
from evalgate.gate.findings import Finding, Kind, find
from evalgate.gate.limits import AgentUsage
from evalgate.gate.metrics import is_held_to_the_baseline, measure
from evalgate.record.limits import UsageFigure
from evalgate.record.run import Acceptable, Notice, Reason, Run, Verdict
from evalgate.regression.evidence import Evidence
from evalgate.regression.rule import notices_of_history
from evalgate.regression.writes import notices_of_unseen_writes


class Waiver(NamedTuple):
    """When a finding does not block, and what is said of it then."""

    applies: Callable[[Run, Reason], bool]
    prefix: str | None = ""  # of the notice; None for no notice
    is_warning: bool = True


_ACCEPTED = Waiver(lambda run, reason: run.accepts_regression_of(reason.cases), "Accepted: ")
_REGRESSIONS_WARN = Waiver(
    lambda run, reason: reason.kind == "regression" and run.policy.regression == "warn",
    "Not blocking (`regression: warn`): ",
)
_DOUBTS_WARN = Waiver(lambda run, _: run.policy.undecided == "warn", "Undecided: ")

# A finding blocks unless one of its kind's waivers applies.
WAIVERS: dict[Kind, Sequence[Waiver]] = {
    "unchecked": (),
    "gate": (),
    "new_miss": (),
    "threshold": (),
    "cap": (),
    "miss": [Waiver(lambda run, _: run.blocks_on_regression, None)],  # the regression rule weighs it instead
    "regression": [_ACCEPTED, _REGRESSIONS_WARN],
    "rise": [_ACCEPTED],
    "doubt": [each._replace(prefix=_DOUBTS_WARN.prefix) for each in (_DOUBTS_WARN, _ACCEPTED, _REGRESSIONS_WARN)],
    "weakening": [
        Waiver(lambda run, _: run.policy.accepts("weakening"), "Accepted: "),
        Waiver(lambda run, _: run.policy.weakening == "warn", "Not blocking (`weakening: warn`): "),
    ],
    "expired_quarantine": [Waiver(lambda run, _: not run.policy.base)],  # it is no pull request's fault
    "not_compared": [Waiver(lambda *_: True)],
    "noise": [Waiver(lambda *_: True, is_warning=False)],
}


class Exit(IntEnum):
    PASS = 0
    FAIL = 1
    USAGE = 2
    ERROR = 3
    INTERRUPTED = 130


def exit_code(run: Run) -> int:
    if run.interrupted:
        return Exit.INTERRUPTED
    if run.verdict in ("pass", "partial") or (run.verdict == "fail" and run.policy.report_only):
        return Exit.PASS
    return Exit.FAIL if run.verdict == "fail" else Exit.ERROR


def decide(run: Run) -> None:
    """Fill in the metrics, the reasons and the verdict. Deciding twice gives the same result."""
    cases = [Evidence.of(case) for case in run.cases]
    run.metrics, usage = measure(run), AgentUsage(run, cases)
    findings, blocking, waived = find(run, cases, usage), [], []
    for finding in findings:
        waiver = next((each for each in WAIVERS[finding.kind] if each.applies(run, finding.reason)), None)
        if waiver is None:
            blocking.append(finding)
        elif waiver.prefix is not None:
            waived.append(_notice(finding.reason, waiver))
    for_good = {
        name for each in blocking if not WAIVERS[each.kind] or each.kind == "miss" for name in each.reason.cases
    }
    run.reasons = [_with_remedy(run, each, for_good) for each in blocking]
    run.verdict = _verdict(run)
    run.notices = [*run.warnings, *_policy_notices(run), *waived]
    if not run.selection.shard:
        _hold_back_histories(run, findings, blocking)
        run.notices += [*notices_of_history(run, cases), *advise(run)] if run.baseline or run.policy.base else ()
        run.notices += [*notices_of_unseen_writes(run), *_idle_passes(run)] if run.baseline else ()
    blocked = {name for reason in run.reasons for name in reason.cases}
    for case in run.cases:
        case.blocking = case.name in blocked
    run.usage = usage.figures()
    _mark_metrics(run, findings, blocking)
    _mark_limits(run, findings, blocking)


def _verdict(run: Run) -> Verdict:
    if any(reason.kind in ("error", "unknown") for reason in run.reasons):
        return "error"
    if run.reasons:
        return "fail"
    return "partial" if run.selection.shard else "pass"


def _notice(reason: Reason, waiver: Waiver) -> Notice:
    file, line = (None, None) if reason.kind == "weakening" else (reason.file, reason.line)  # each has its own place
    message = f"{waiver.prefix}{reason.message}"
    return Notice(message=message, level="warning" if waiver.is_warning else "notice", file=file, line=line)


def _hold_back_histories(run: Run, findings: Sequence[Finding], blocking: Sequence[Finding]) -> None:
    """A change that got worse hands on its baseline's histories, or in a chain of runs it would come to look normal."""
    got_worse = any(each.kind in ("regression", "rise", "doubt") for each in findings) or (
        run.blocks_on_regression and any(each.kind != "weakening" for each in blocking)
    )
    run.may_have_regressed = got_worse and not (run.policy.base or run.policy.accepts("regression"))
    for case in run.cases if run.may_have_regressed else ():
        case.history = case.baseline


def _mark_metrics(run: Run, findings: Sequence[Finding], blocking: Sequence[Finding]) -> None:
    """A metric has failed if its threshold blocks or, with none, if a case that blocks has a miss in it."""
    missed = {check.metric for case in run.cases if case.blocking for check in case.checks if check.effect == "fail"}
    under = {each.metric for each in blocking if each.kind == "threshold"}
    allowances = {each.metric: each.allowance for each in findings}
    for name, metric in run.metrics.items():
        has_no_bar = metric.threshold is None and not metric.soft
        metric.allowance = "old_misses" if has_no_bar and run.blocks_on_regression else allowances.get(name)
        if metric.status == "pass" and (metric.failed and name in missed if has_no_bar else name in under):
            metric.status = "fail"


def _mark_limits(run: Run, findings: Sequence[Finding], blocking: Sequence[Finding]) -> None:
    for each in findings:
        if each.measure and each.kind == "unchecked":
            run.usage[each.measure] = UsageFigure(now=None, status="unknown")
        elif each.measure and each.kind == "not_compared":
            run.usage[each.measure].status = "skipped"
        elif each.measure and each.kind != "doubt" and each in blocking:
            run.usage[each.measure].status = "fail"


def _with_remedy(run: Run, finding: Finding, for_good: Set[str]) -> Reason:
    """`for_good` holds the cases that block for a reason which accepting would not clear."""
    reason = finding.reason
    match finding.kind:
        case "regression" | "rise" if awaiting := _awaiting_a_base_run(run, reason):
            branch = (run.baseline and run.baseline.branch) or "the base branch"
            remedy = (
                f"This may not be this change's doing: {branch} has an accepted change with no base run yet for "
                f"{listing(awaiting)}. Run {branch} again (`--base`; on GitHub, re-run its latest workflow run), and "
                "then this. What still blocks then is this change's own."
            )
        case "regression" | "rise":
            remedy = f"Fix the agent or, if this is intended, {_how_to_clear(run, reason, for_good)}."
        case "weakening":
            remedy = f"Undo the weakening or, if it is intended, {_how_to_accept('weakening')}."
        case "doubt":
            remedy = f"That blocks under `undecided: block`. Allow more trials, or {_how_to_accept('regression')}."
            reason = replace(reason, kind="undecided", odds=None)
        case _:
            return reason
    return reason.advising(remedy)


def _awaiting_a_base_run(run: Run, reason: Reason) -> list[str]:
    names = (case.name for case in run.cases if case.awaits_a_base_run and not run.policy.base)
    return [name for name in names if not reason.cases or name in reason.cases]


def _how_to_accept(kind: Acceptable) -> str:
    return f"pass `--accept-only {kind}` (on GitHub: the label evalgate:accept-{kind})"


def _how_to_clear(run: Run, regression: Reason, for_good: Set[str]) -> str:
    late = "pass --accept once (on GitHub: merge a pull request with the label evalgate:accept)"
    how = late if run.policy.base else _how_to_accept("regression")
    if not (both := [name for name in regression.cases if name in for_good]):
        return how
    edit = f"edit {listing(both)} to expect the new behaviour"
    return edit if len(both) == len(regression.cases) else f"{edit}. For the other cases, {how}"


def _idle_passes(run: Run) -> Iterator[Notice]:
    if names := run.idle_passes:
        first = next(case for case in run.cases if case.name == names[0])
        message = (
            f"An agent that does nothing would pass {count(len(names), 'new or edited case')}: {listing(names)}. "
            "Add a check of what it must say or do, such as `contains` or `tools_used`."
        )
        yield Notice(message=message, file=first.file, line=first.line)


def _policy_notices(run: Run) -> Iterator[Notice]:
    if run.policy.no_judge:
        message = "The judge's checks were left out (--no-judge), so they prove nothing."
        if run.blocks_on_regression:
            message += " Their cases cannot be compared with their history, so there even a flaky check's miss blocks."
        yield Notice(message=message, level="warning")
    if run.policy.block_on == "regression" and not run.baseline and any(each.kind == "check" for each in run.reasons):
        yield Notice(message="There is no baseline to tell old misses from new ones, so every miss blocks.")
    if run.policy.report_only:
        yield Notice(message="This run only reports (--report-only): a miss does not fail the build.")
    if errors := sum(case.provider_errors for case in run.cases):
        yield Notice(message=f"`retries` absorbed {count(errors, 'failure')} of the model's provider.")
    if any(map(is_held_to_the_baseline, run.cases)):
        yield Notice(message="A replay of the baseline's best trial counts with the score that the baseline had.")
    if reused := [case.reused for case in run.cases if case.reused]:
        share = f"{len(reused):,} of {count(len(run.cases), 'case')} ({count(sum(reused), 'trial')})"
        yield Notice(
            message=f"Nothing under `watch` has changed, so the baseline's replies were reused for {share}. "
            "They were checked anew, and cost no agent call; --live calls the agent."
        )
    if shard := run.selection.shard:
        yield Notice(message=f"This is shard {shard.index} of {shard.total}: `evalgate merge` gives the verdict.")
