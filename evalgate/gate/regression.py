"""The regression rule: which cases to rerun, whether the agent got worse, and what each case's history becomes."""

from collections import Counter
from dataclasses import dataclass, field, replace

from evalgate.gate.history import ENOUGH, extended, fair_trials, usually_passes
from evalgate.gate.odds import Tally, a_few_broke, the_suite_slid
from evalgate.record import CaseHistory, CaseResult, Change, Notice, Reason, Run
from evalgate.text import count, listing

CONFIRM = 8  # trials that confirm a case as broken or fixed
BLOCKING_ODDS = 10
# The base run of an accepted change measures it anew, and may by chance find less than the pull request did.
ACCEPTED_ODDS = 2


def wants_rerun(past: CaseHistory | None, outcomes: str, reruns: str, *, base: bool) -> bool:
    """Whether a case needs one more trial, after its planned `outcomes` and the `reruns` so far."""
    before, now = past.outcomes if past else "", outcomes + reruns
    if not outcomes or len(now) >= CONFIRM:
        return False
    if base and len(before + now) < ENOUGH:
        return True
    if past and past.broken:
        return base and 2 * now.count("0") <= CONFIRM  # it can still pass half of its trials
    if usually_passes(before):
        return "1" not in now
    return base and bool(before) and "0" not in now


@dataclass(slots=True)
class _Finding:
    """What got worse. Empty if chance explains the run."""

    broke: list[CaseResult] = field(default_factory=list)
    slid: list[CaseResult] = field(default_factory=list)  # the cases that show a slide of the whole suite


def assess(run: Run) -> tuple[list[Reason], list[Notice]]:
    """Compare a whole run with its baseline, and set each case's `change`, `comparison` and `history`."""
    policy, where = run.policy, _where(run)
    compared = [case for case in run.cases if _comparable(case)]
    finding = _find(compared, BLOCKING_ODDS, base=policy.base)
    regressed = {case.name for case in finding.broke + finding.slid}
    if run.baseline:
        for case in run.cases:
            case.change = "regressed" if case.name in regressed else _change(case)
            case.comparison = _comparison(case, where)
    _hand_down(run, _find(compared, ACCEPTED_ODDS, base=True) if policy.base and policy.accept else finding)

    reasons = _reasons(run, finding, compared)
    notices = _doubts(run, compared)
    if not policy.accept and policy.regression == "block":
        return [replace(reason, message=f"{reason.message} {_remedy(run)}") for reason in reasons], notices
    excuse = "Accepted" if policy.accept else "Not blocking (`regression: warn`)"
    return [], [Notice(message=f"{excuse}: {reason.message}", level="warning") for reason in reasons] + notices


def _before(case: CaseResult) -> str:
    return case.baseline.outcomes if case.baseline else ""


def _now(case: CaseResult) -> str:
    return case.outcomes + case.reruns


def _was_broken(case: CaseResult) -> bool:
    return bool(case.baseline and case.baseline.broken)


def _comparable(case: CaseResult) -> bool:
    return bool(_before(case) and case.outcomes and not case.quarantine and not _was_broken(case))


def _find(cases: list[CaseResult], bar: float, *, base: bool) -> _Finding:
    def slide(among: list[CaseResult]) -> float:
        return the_suite_slid(Counter(Tally.of(_before(case), fair_trials(case, base=base)) for case in among))

    tallies = [Tally.of(_before(case), _now(case)) for case in cases]
    breakage, culprits = a_few_broke(Counter(tallies))
    if (breakage + slide(cases)) / 2 < bar:
        return _Finding()
    if breakage < bar:
        culprits = set()
    broke = [case for case, tally in zip(cases, tallies, strict=True) if tally in culprits]
    rest = [case for case, tally in zip(cases, tallies, strict=True) if tally not in culprits]
    if broke and slide(rest) < bar:  # broken cases alone look like a slide too
        return _Finding(broke)
    worse = [case for case in rest if _share(fair_trials(case, base=base)) < _share(_before(case))]
    return _Finding(broke, [case for case in worse if usually_passes(_before(case))] or worse)


def _share(outcomes: str) -> float:
    return outcomes.count("1") / len(outcomes)


def _confirmed(case: CaseResult) -> bool:
    """Its trials leave no doubt that its history is out of date, for better or worse."""
    before, now = _before(case), _now(case)
    if _was_broken(case):
        return usually_passes(now)
    return bool(before) and len(now) >= CONFIRM and ("1" if usually_passes(before) else "0") not in now


def _change(case: CaseResult) -> Change | None:
    """What there is to say of a case that did not regress."""
    before, now = _before(case), _now(case)
    if not now:
        return None
    if not case.baseline:
        return "new"
    if _was_broken(case):
        return "fixed" if usually_passes(now) else "already_failing"
    if not before:
        return None
    if "0" not in now:
        return "fixed" if "1" not in before or _confirmed(case) else None
    if "1" not in before + now:
        return "already_failing"
    return None if "1" not in now and ("0" not in before or _confirmed(case)) else "flaky"


def _comparison(case: CaseResult, where: str) -> str:
    before, now = _before(case), _now(case)
    if not now:
        return ""
    past = f"{before.count('1')} of {len(before)}" if before else "no history"
    return f"{now.count('1')} of {len(now)} now, {past} {where}"


def _where(run: Run) -> str:
    return f"on {run.baseline.branch}" if run.baseline and run.baseline.branch else "in the baseline"


def _hand_down(run: Run, finding: _Finding) -> None:
    """Set the histories that the next run inherits. Only a run of the base branch restarts or marks one."""
    base = run.policy.base
    broke = {case.name for case in finding.broke}
    for case in run.cases:
        if not case.outcomes:
            case.history = case.baseline
        elif base and (case.name in broke or _confirmed(case)):
            case.history = extended(None, case, _now(case))
            case.history.broken = case.name in broke
        else:
            case.history = extended(case.baseline, case, fair_trials(case, base=base))
        if base and finding.slid and case.history and not case.history.broken and not _confirmed(case):
            case.history = extended(None, case, fair_trials(case, base=base))
        if base and run.policy.accept and case.outcomes and case.history:
            case.history.broken = False
    if base and finding.slid:
        run.unselected = {
            name: past if past.broken else replace(past, outcomes="", scores={})
            for name, past in run.unselected.items()
        }


def _reasons(run: Run, finding: _Finding, compared: list[CaseResult]) -> list[Reason]:
    where, reasons = _where(run), []
    if finding.broke:
        reasons.append(_reason(f"{count(len(finding.broke), 'case')} regressed", finding.broke))
    if finding.slid:
        now = sum(_share(fair_trials(case, base=run.policy.base)) for case in compared) / len(compared)
        before = sum(_share(_before(case)) for case in compared) / len(compared)
        opening = f"The suite passes less often than chance explains ({now:.1%} of trials now, {before:.1%} {where})"
        reasons.append(_reason(opening, finding.slid))
    still = [case for case in run.cases if _was_broken(case) and case.change == "already_failing"]
    if run.policy.base and (still := [case for case in still if not case.quarantine]):
        reasons.append(_reason(f"{count(len(still), 'case')} broke earlier and did not recover", still))
    return reasons


def _reason(opening: str, cases: list[CaseResult]) -> Reason:
    return Reason(
        kind="regression",
        message=f"{opening}: {_named(cases)}.",
        cases=[case.name for case in cases],
        file=cases[0].file,
        line=cases[0].line,
    )


def _named(cases: list[CaseResult]) -> str:
    return listing([f"{case.name} ({case.comparison})" for case in cases], 3)


def _remedy(run: Run) -> str:
    how = (
        "run once with --accept"
        if run.policy.base
        else "accept it with --accept (on GitHub, the label evalgate:accept)"
    )
    return f"Fix the agent or, if the change is intended, {how}."


def _doubts(run: Run, compared: list[CaseResult]) -> list[Notice]:
    return []
