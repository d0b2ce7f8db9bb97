"""The one place that decides the verdict and the exit code."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from enum import IntEnum

from evalgate.baseline.evidence import Evidence
from evalgate.common.text import count, listing, shorten
from evalgate.gate.comparisons import apply_comparisons, how_to_accept
from evalgate.gate.dilution import dilutions
from evalgate.gate.limits import AgentUsage
from evalgate.gate.metrics import measure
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
    run.metrics, cases, usage = measure(run), [Evidence.of(case) for case in run.cases], AgentUsage(run)
    run.usage = usage.figures()
    run.reasons = [*_errors(run), *_missed_gates(run), *_missed_checks(run, cases)]
    _note_what_the_baseline_shares(run)
    run.notices = [*run.warnings, *_policy_notices(run)]
    _apply_quarantine(run)
    if run.selection.shard is None:
        apply_comparisons(run, cases, usage)
        if run.baseline or run.policy.base:
            from evalgate.gate.advice import advise

            run.notices += advise(run)
        _apply_weakenings(run)
    blocking = {name for reason in run.reasons for name in reason.cases}
    for case in run.cases:
        case.blocking = case.name in blocking
    if run.blocks_on_regression:
        _allow_old_misses(run)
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
    yield from map(replace, run.unchecked)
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
    """The errors of the run as a whole, which no single case shows."""
    if run.interrupted:
        yield "The run was interrupted."
    elif run.faults:
        return
    elif not run.selection.shard and not any(metric.status != "skipped" for metric in run.metrics.values()):
        yield "Nothing was checked that could fail."
    elif (cap := run.policy.max_cost_usd) and not reaches(cap, run.known_cost_usd):  # a shard knew only its own cost
        yield f"The run cost ${run.known_cost_usd:.4g}, which is over `max_cost_usd: {cap:g}`."


def _missed_gates(run: Run) -> Iterator[Reason]:
    cases = [case for case in run.cases if not case.quarantine]
    yield from _with_check(  # a quarantined case has no gate of its own, and is not excused from the suite's
        run.cases, "gate", "missed a gate", lambda check: check.missed and check.gate and not check.is_min_score
    )
    yield from _with_check(cases, "gate", "scored under `min_score`", lambda check: check.missed and check.is_min_score)


def _missed_checks(run: Run, cases: Sequence[Evidence]) -> Iterator[Reason]:
    """The misses in metrics that have no threshold. `block_on: regression` leaves out those that have a history."""
    missed: dict[str, dict[str, tuple[CaseResult, CheckResult]]] = {name: {} for name in run.metrics}
    for each in cases:
        if each.case.status != "pass" and not each.case.quarantine:
            for check in each.new_misses() if run.blocks_on_regression else each.case.checks:
                if check.effect == "fail" and not check.gate and check.metric not in run.policy.thresholds:
                    missed[check.metric].setdefault(each.case.name, (each.case, check))
    what = "a check without history" if run.blocks_on_regression else "a check"
    for name, found in missed.items():
        if found:
            results, checks = zip(*found.values(), strict=True)
            reason = _about(results, "check", f"missed {what} in `{name}`, which has no threshold")
            yield replace(reason, file=checks[0].file, line=checks[0].line)


def _note_what_the_baseline_shares(run: Run) -> None:
    if not (run.baseline and run.baseline.blocked):
        return
    former_names = {case.name: case.baseline_name or case.name for case in run.cases}
    for reason in run.reasons:
        blocked = set(run.baseline.blocked.get(reason.kind, ()))
        if shared := [name for name in reason.cases if former_names[name] in blocked]:
            which = "" if shared == reason.cases else f" for {listing(shared)}"
            reason.message = f"{reason.message.removesuffix('.')}. That is so {run.baseline.where} too{which}."


def _allow_old_misses(run: Run) -> None:
    """A metric with no threshold is shown as failed only if one of its misses is in a case that blocks."""
    blocking = (check for case in run.cases if case.blocking for check in case.checks)
    failed = {check.metric for check in blocking if check.effect == "fail"}
    for name, metric in run.metrics.items():
        if metric.threshold is None and not metric.soft:
            metric.allowance = "old_misses"
            if metric.status == "fail" and name not in failed:
                metric.status = "pass"


def _with_check(
    cases: Sequence[CaseResult], kind: ReasonKind, what: str, test: Callable[[CheckResult], bool]
) -> Iterator[Reason]:
    found = [(case, check) for case in cases for check in case.checks if check.status != "pass" and test(check)]
    if found:
        check = found[0][1]
        reason = _about(
            list({case.name: case for case, _ in found}.values()),
            kind,
            what,
            check.message if kind in ("error", "unknown") else None,
        )
        reason.file, reason.line = check.file, check.line
        yield reason


def _about(cases: Sequence[CaseResult], kind: ReasonKind, what: str, cause: str | None = None) -> Reason:
    names = [case.name for case in cases]
    message = f"{count(len(names), 'case')} {what}: {listing(names)}."
    if cause:
        first_line = cause.partition("\n")[0].removesuffix(":")
        message += f" {'The first cause' if len(names) > 1 else 'Cause'}: {shorten(first_line, 200)}"
    return Reason(kind=kind, message=message, cases=names, file=cases[0].file, line=cases[0].line)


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
    accepted = run.policy.accepts("weakening")
    if run.policy.weakening == "block" and not accepted:
        message += f". Undo that or, if it is intended, {how_to_accept('weakening')}."
        run.reasons.append(Reason(kind="weakening", message=message, file=first.file, line=first.line))
    else:
        excuse = "Accepted" if accepted else "Not blocking (`weakening: warn`)"
        run.notices.append(Notice(message=f"{excuse}: {message}.", level="warning"))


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
    if reused := [case.reused for case in run.cases if case.reused]:
        share = f"{len(reused):,} of {count(len(run.cases), 'case')} ({count(sum(reused), 'trial')})"
        yield Notice(
            message=f"Nothing under `watch` has changed, so the baseline's replies were reused for {share}. "
            "They were checked anew, and cost no agent call; --live calls the agent."
        )
    if shard := run.selection.shard:
        yield Notice(message=f"This is shard {shard.index} of {shard.total}: `evalgate merge` gives the verdict.")
