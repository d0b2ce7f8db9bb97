"""All that is wrong with a run, or may be. `verdict.py` decides which of it blocks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, TypeAlias

from evalgate.common.text import count, listing, opening_line, shorten
from evalgate.gate.dilution import dilutions
from evalgate.gate.limits import AgentUsage
from evalgate.gate.metrics import shortfalls
from evalgate.record.limits import Measure
from evalgate.record.run import Allowance, CaseResult, Reason, ReasonKind, Run
from evalgate.record.trial import CheckResult, reaches
from evalgate.regression.evidence import Evidence
from evalgate.regression.odds import Sign, rounded
from evalgate.regression.rule import assess
from evalgate.regression.writes import hidden_writes

Kind: TypeAlias = Literal[
    "unchecked",  # an error, or an `unknown`
    "gate",  # or a `min_score`
    "miss",  # in a metric with no threshold
    "new_miss",  # one that no history can excuse
    "threshold",
    "cap",
    "expired_quarantine",
    "regression",
    "rise",  # past a relative limit
    "doubt",  # the trials could neither clear nor confirm it
    "noise",  # chance or the base branch explains it
    "not_compared",
    "weakening",
]


class Finding(NamedTuple):
    kind: Kind
    reason: Reason
    metric: str | None = None  # whose threshold it is about
    measure: Measure | None = None  # whose limit it is about
    allowance: Allowance | None = None  # what explains a score under its threshold


def find(run: Run, cases: Sequence[Evidence], usage: AgentUsage) -> list[Finding]:
    """A shard leaves all that needs the whole run to `merge`."""
    found = [
        *(Finding("unchecked", _beside_the_baseline(run, reason)) for reason in _errors(run)),
        *(Finding("gate", _beside_the_baseline(run, reason)) for reason in _missed_gates(cases)),
        *_misses(run, cases),
        *_expired_quarantines(run),
    ]
    if not run.selection.shard:
        regressions = assess(run, cases)
        found += [
            *_thresholds(run, cases),
            *_limits(usage),
            *(Finding("unchecked", reason) for reason in hidden_writes(run)),
            *(_after_an_error(run, _weighed(each)) for each in regressions),
        ]
        found += _weakenings(run, under={each.metric for each in found if each.kind == "threshold"})
    return found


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
    yield from _with_checks(_checks(others, lambda check: check.status == "error"), "error", "had a check that broke")
    yield from _with_checks(
        _checks(run.cases, lambda check: check.effect == "unknown"), "unknown", "could not be checked"
    )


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


def _missed_gates(cases: Sequence[Evidence]) -> Iterator[Reason]:
    """A quarantined case has no gate of its own, and is not excused from the suite's."""
    missed = [(each.case, check) for each in cases for check in each.own_misses() if check.gate]
    floors = [(case, check) for case, check in missed if check.is_min_score and not case.quarantine]
    yield from _with_checks([each for each in missed if not each[1].is_min_score], "gate", "missed a gate")
    yield from _with_checks(floors, "gate", "scored under `min_score`")


def _misses(run: Run, cases: Sequence[Evidence]) -> Iterator[Finding]:
    missing = [each for each in cases if each.case.status != "pass" and not each.case.quarantine]
    for reason in _by_metric(run, [(each.case, each.own_misses()) for each in missing], "a check"):
        yield Finding("miss", reason)
    if unlucky := [each.case for each in missing if each.case.status == "fail" and not each.own_misses()]:
        yield Finding("noise", _about(unlucky, "check", "only repeated a miss that the baseline had by bad luck"))
    if run.blocks_on_regression:
        for reason in _by_metric(run, [(each.case, each.new_misses()) for each in missing], "a check without history"):
            yield Finding("new_miss", reason)


def _by_metric(run: Run, cases: Sequence[tuple[CaseResult, Sequence[CheckResult]]], what: str) -> Iterator[Reason]:
    """A reason for each metric that has no threshold and a miss among these checks."""
    missed: dict[str, dict[str, tuple[CaseResult, CheckResult]]] = {name: {} for name in run.metrics}
    for case, checks in cases:
        for check in checks:
            if check.effect == "fail" and not check.gate and check.metric not in run.policy.thresholds:
                missed[check.metric].setdefault(case.name, (case, check))
    for name, found in missed.items():
        if found:
            results, checks = zip(*found.values(), strict=True)
            reason = _about(results, "check", f"missed {what} in `{name}`, which has no threshold")
            yield replace(reason, file=checks[0].file, line=checks[0].line)


def _expired_quarantines(run: Run) -> Iterator[Finding]:
    if expired := [case for case in run.cases if case.quarantine and case.quarantine.until < run.started.date()]:
        reason = _about(expired, "check", "stayed in quarantine past the date")
        remedy = "Mend the agent and remove `quarantine`, or give it a new date."
        yield Finding("expired_quarantine", reason.advising(remedy))


def _thresholds(run: Run, cases: Sequence[Evidence]) -> Iterator[Finding]:
    for name, sign, as_low_before in shortfalls(run, run.metrics, cases):
        if sign.blocks:
            yield Finding("threshold", sign.reason, name)
        elif sign.undecided:
            yield _weighed(sign)._replace(metric=name, allowance="undecided")
        elif as_low_before and run.baseline:
            reason = _with(sign.reason, f"It was as low {run.baseline.where}, so it does not block.")
            yield Finding("noise", reason, name, allowance="as_low_before")
        else:
            reason = _with(sign.reason, "That is within the suite's noise, so it does not block.")
            yield Finding("noise", reason, name, allowance="noise")


def _limits(usage: AgentUsage) -> Iterator[Finding]:
    yield from (Finding("unchecked", reason, measure=measure) for measure, reason in usage.unknown())
    yield from (Finding("cap", reason, measure=measure) for measure, reason in usage.over_caps())
    yield from (_weighed(sign, "rise")._replace(measure=measure) for measure, sign in usage.rises())
    yield from (Finding("not_compared", reason, measure=measure) for measure, reason in usage.uncompared())


def _weighed(sign: Sign, kind: Kind = "regression") -> Finding:
    reason = replace(sign.reason, odds=rounded(sign.odds) if sign.is_weighed else None)
    if sign.blocks:
        return Finding(kind, reason)
    if not sign.undecided:
        return Finding("noise", _with(reason, "That is within the noise, so it does not block."))
    why = "There were too few trials to tell whether that is chance."
    return Finding("doubt", _with(reason, why) if sign.is_weighed else reason)


def _weakenings(run: Run, under: set[str | None]) -> Iterator[Finding]:
    """A metric that is `under` its threshold anyway owes no pass to what was added."""
    run.weakenings += [each for each in dilutions(run, under) if each not in run.weakenings]
    if run.weakenings:
        first, message = run.weakenings[0], f"{count(len(run.weakenings), 'change')} weakened the suite."
        yield Finding("weakening", Reason(kind="weakening", message=message, file=first.file, line=first.line))


def _beside_the_baseline(run: Run, reason: Reason) -> Reason:
    if not (run.baseline and (blocked := set(run.baseline.blocked.get(reason.kind, ())))):
        return reason
    former_names = {case.name: case.baseline_name or case.name for case in run.cases}
    if shared := [name for name in reason.cases if former_names[name] in blocked]:
        which = "" if shared == reason.cases else f" for {listing(shared)}"
        reason.message = f"{reason.message.removesuffix('.')}. That is so {run.baseline.where} too{which}."
        if not run.policy.base:
            branch = run.baseline.branch or "the base branch"
            return reason.advising(f"Mend it on {branch} first or, if that has been done, run {branch} again.")
    return reason


def _after_an_error(run: Run, finding: Finding) -> Finding:
    unmeasured = set(run.baseline.blocked.get("error", ())) if run.baseline and not run.policy.base else set()
    unmeasured -= {case.name for case in run.cases if case.awaits_a_base_run}  # the remedy says more of those
    if not (run.baseline and (names := [name for name in finding.reason.cases if name in unmeasured])):
        return finding
    doubt = (
        f"The last run {run.baseline.where} did not measure {listing(names)}, so the fault may be there: run it again."
    )
    return finding._replace(reason=finding.reason.advising(doubt))


def _with(reason: Reason, sentence: str) -> Reason:
    return replace(reason, message=f"{reason.message} {sentence}")


def _checks(cases: Sequence[CaseResult], test: Callable[[CheckResult], bool]) -> list[tuple[CaseResult, CheckResult]]:
    return [(case, check) for case in cases for check in case.checks if check.status != "pass" and test(check)]


def _with_checks(found: Sequence[tuple[CaseResult, CheckResult]], kind: ReasonKind, what: str) -> Iterator[Reason]:
    if found:
        cases, check = list({case.name: case for case, _ in found}.values()), found[0][1]
        reason = _about(cases, kind, what, check.message if kind in ("error", "unknown") else None)
        yield replace(reason, file=check.file, line=check.line)


def _about(cases: Sequence[CaseResult], kind: ReasonKind, what: str, cause: str | None = None) -> Reason:
    names = [case.name for case in cases]
    message = f"{count(len(names), 'case')} {what}: {listing(names)}."
    if cause:
        message += f" {'The first cause' if len(names) > 1 else 'Cause'}: {shorten(opening_line(cause), 200)}"
    return Reason(kind=kind, message=message, cases=names, file=cases[0].file, line=cases[0].line)
