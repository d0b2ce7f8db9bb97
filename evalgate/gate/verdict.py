"""The one place that decides the verdict and the exit code."""

from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum

from evalgate.baseline.regression import HOW_TO_ACCEPT, assess
from evalgate.common.text import count, listing, score_text, shorten
from evalgate.gate.advice import advise
from evalgate.gate.dilution import dilutions
from evalgate.gate.metrics import by_metric, measure
from evalgate.record.run import CaseResult, Notice, Reason, ReasonKind, Run, Verdict
from evalgate.record.trial import CheckResult, reaches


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
    run.metrics = measure(run)
    run.reasons = [*_errors(run), *_certain_misses(run)]
    run.notices = [*run.warnings, *_reply_warnings(run), *_policy_notices(run)]
    _apply_quarantine(run)
    if run.selection.shard is None:
        run.reasons += _missed_thresholds(run)
        regressions, notices = assess(run)
        run.notices += _beyond_accepting(regressions, run.reasons)
        run.reasons += regressions
        run.notices += notices + advise(run)
        _apply_weakenings(run)
    blocking = {name for reason in run.reasons for name in reason.cases}
    for case in run.cases:
        case.blocking = case.name in blocking
    run.verdict = _verdict(run)


def _verdict(run: Run) -> Verdict:
    if any(reason.kind in ("error", "unknown") for reason in run.reasons):
        return "error"
    if run.reasons:
        return "fail"
    return "partial" if run.selection.shard else "pass"


def _errors(run: Run) -> Iterator[Reason]:
    faults = [*run.faults, *_unsound(run)]
    yield from (Reason(kind="error", message=fault) for fault in faults)
    if unfinished := [case for case in run.cases if case.unfinished]:
        some_ran = any(case.unfinished < case.trials for case in run.cases)
        advice = f"; `evalgate run --resume {run.id}` runs what is left" if some_ran else ""
        message = f"{count(len(unfinished), 'case')} did not finish{advice}."
        yield Reason(kind="error", message=message, cases=[case.name for case in unfinished])
    if broken := [case for case in run.cases if case.error]:
        yield _about(broken, "error", "ended in an error", broken[0].error)
    others = [case for case in run.cases if not case.error and not case.unfinished]
    yield from _with_check(others, "error", "had a check that broke", lambda check: check.status == "error")
    yield from _with_check(run.cases, "unknown", "could not be checked", lambda check: check.effect == "unknown")


def _unsound(run: Run) -> Iterator[str]:
    """What keeps a run from passing though no case shows it."""
    if run.interrupted:
        yield "The run was interrupted."
    elif run.faults:
        return
    elif not run.selection.shard and not any(metric.status != "skipped" for metric in run.metrics.values()):
        yield "Nothing was checked that could fail."
    elif cap := run.policy.max_cost_usd:  # each shard knew only its own cost
        spent = sum(spend.cost_usd or 0 for spend in (run.agent_spend, run.judge_spend, run.user_spend))
        if not reaches(cap, spent):
            yield f"The run cost ${spent:.4g}, which is over `max_cost_usd: {cap:g}`."


def _certain_misses(run: Run) -> Iterator[Reason]:
    """Those that block whatever the other cases did."""
    cases = [case for case in run.cases if not case.quarantine]
    yield from _with_check(  # a quarantined case has no gate of its own, and is not excused from the suite's
        run.cases, "gate", "missed a gate", lambda check: check.missed and check.gate and not check.is_min_score
    )
    yield from _with_check(cases, "gate", "scored under `min_score`", lambda check: check.missed and check.is_min_score)
    for name, metric in run.metrics.items():
        if metric.threshold is None and (metric.failed or metric.errors):

            def missed(check: CheckResult, name: str = name) -> bool:
                return check.metric == name and check.effect == "fail" and not check.gate

            yield from _with_check(cases, "check", f"missed a check in `{name}`, which has no threshold", missed)


def _missed_thresholds(run: Run) -> Iterator[Reason]:
    for name, threshold in run.policy.thresholds.items():
        if (metric := run.metrics[name]).status != "fail":
            continue
        # A check can pass its own `at_least` and still pull the mean down.
        scored = ((case, by_metric(case.checks).get(name, ())) for case in run.cases if not case.quarantine)
        names = [case.name for case, checks in scored if any(check.missed for check in checks)]
        message = (
            f"`{name}` scored {score_text(metric.score, threshold.value)}, under its threshold of {threshold.value:g}"
        )
        message += f"; {count(len(names), 'case')} missed: {listing(names)}." if names else "."
        yield Reason(kind="threshold", message=message, cases=names, file=threshold.file, line=threshold.line)


def _with_check(
    cases: Sequence[CaseResult], kind: ReasonKind, what: str, test: Callable[[CheckResult], bool]
) -> Iterator[Reason]:
    if found := [case for case in cases if any(map(test, case.checks))]:
        check = next(filter(test, found[0].checks))
        reason = _about(found, kind, what, check.message if kind in ("error", "unknown") else None)
        reason.file, reason.line = check.file, check.line
        yield reason


def _about(cases: Sequence[CaseResult], kind: ReasonKind, what: str, cause: str | None = None) -> Reason:
    names = [case.name for case in cases]
    message = f"{count(len(names), 'case')} {what}: {listing(names)}."
    if cause:
        message += f" {'The first cause' if len(names) > 1 else 'Cause'}: {shorten(cause.partition(chr(10))[0], 200)}"
    return Reason(kind=kind, message=message, cases=names, file=cases[0].file, line=cases[0].line)


def _beyond_accepting(regressions: Sequence[Reason], others: Sequence[Reason]) -> Iterator[Notice]:
    blocked = {name for reason in others for name in reason.cases}
    if both := [name for reason in regressions for name in reason.cases if name in blocked]:
        advice = "If the new behaviour is intended, change the case to expect it, and accept that."
        yield Notice(
            message=f"Accepting waives no gate, check or threshold, so {listing(both)} would still block. {advice}"
        )


def _apply_quarantine(run: Run) -> None:
    expired = [case for case in run.cases if case.quarantine and case.quarantine.until < run.started.date()]
    if not expired:
        return
    reason = _about(expired, "check", "stayed in quarantine past the date")
    reason.message += " Mend the agent and remove `quarantine`, or give it a new date."
    if run.policy.base:
        run.reasons.append(reason)
    else:
        run.notices.append(Notice(message=reason.message, level="warning", file=reason.file, line=reason.line))


def _apply_weakenings(run: Run) -> None:
    run.weakenings += [each for each in dilutions(run) if each not in run.weakenings]
    if not run.weakenings:
        return
    first = run.weakenings[0]
    message = f"{count(len(run.weakenings), 'change')} weakened the suite"
    if run.policy.weakening == "block" and not run.policy.accept:
        message += f". Undo that or, if it is intended, {HOW_TO_ACCEPT}."
        run.reasons.append(Reason(kind="weakening", message=message, file=first.file, line=first.line))
    else:
        excuse = "Accepted" if run.policy.accept else "Not blocking (`weakening: warn`)"
        run.notices.append(Notice(message=f"{excuse}: {message}.", level="warning"))


def _reply_warnings(run: Run) -> Iterator[Notice]:
    """One notice for all the cases that share a warning."""
    cases: dict[str, list[CaseResult]] = {}
    for case in run.cases:
        for warning in case.warnings:
            cases.setdefault(warning, []).append(case)
    for warning, shared in cases.items():
        names = listing([case.name for case in shared], 3)
        yield Notice(message=f"In {names}, {warning}.", level="warning", file=shared[0].file, line=shared[0].line)


def _policy_notices(run: Run) -> Iterator[Notice]:
    if run.policy.no_judge:
        yield Notice(message="The judge's checks were left out (--no-judge), so they prove nothing.", level="warning")
    if run.policy.report_only:
        yield Notice(message="This run only reports (--report-only): a miss does not fail the build.")
    if reused := [case.reused for case in run.cases if case.reused]:
        share = f"{len(reused):,} of {count(len(run.cases), 'case')} ({count(sum(reused), 'trial')})"
        yield Notice(
            message=f"Nothing under `watch` has changed, so the baseline's replies were reused for {share}. "
            "They were checked anew, and cost no agent call; --live calls the agent."
        )
    if shard := run.selection.shard:
        yield Notice(message=f"This is shard {shard.index} of {shard.total}: `evalgate merge` gives the verdict.")
