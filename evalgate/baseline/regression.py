"""The regression rule: which cases to rerun, whether the agent got worse, and what each case's history becomes."""

from collections import Counter
from dataclasses import dataclass, field, replace
from math import fsum

from evalgate.baseline.evidence import CONFIRM, ENOUGH, KEPT, Evidence, forgotten, usually_passes
from evalgate.baseline.odds import Tally, a_few_broke, the_suite_slid
from evalgate.common.text import count, listing
from evalgate.record.run import CaseHistory, CaseResult, Notice, Reason, Run

BLOCKING_ODDS = 10
# Once a change is known to be on the base branch, weaker signs are enough to retire the history from before it.
RESTARTING_ODDS = 2

HOW_TO_ACCEPT = "pass --accept (on GitHub: the label evalgate:accept)"
_HOW_TO_ACCEPT_LATE = "pass --accept once (on GitHub: merge a pull request with the label evalgate:accept)"


def wants_rerun(past: CaseHistory | None, outcomes: str, reruns: str, *, base: bool) -> bool:
    """Whether a case needs one more trial, after its planned `outcomes` and the `reruns` so far."""
    before, now = past.outcomes if past else "", outcomes + reruns
    if not outcomes or len(now) >= CONFIRM:
        return False
    if past and past.broken:
        return base and 2 * now.count("0") <= CONFIRM  # it is fixed if it passes half of its trials
    if base and len(before + now) < ENOUGH:
        return True
    if usually_passes(before):
        return "1" not in now
    return base and bool(before) and "0" not in now


@dataclass(slots=True)
class _Finding:
    """What got worse. Empty if chance explains the run."""

    broke: list[Evidence] = field(default_factory=list)
    slid: list[Evidence] = field(default_factory=list)  # the cases that show a slide of the whole suite


def assess(run: Run) -> tuple[list[Reason], list[Notice]]:
    """Compare a whole run with its baseline, and set each case's `change`, `comparison` and `history`."""
    cases = [Evidence.of(case, base=run.policy.base) for case in run.cases]
    compared = [each for each in cases if each.comparable]
    finding = _find(compared, BLOCKING_ODDS)
    if run.policy.base:
        _settle_histories(run, cases, finding)
    else:
        for each in cases:
            each.case.history = each.continuing(each.case.baseline)
    if not run.baseline:
        return [], []

    where = f"on {run.baseline.branch}" if run.baseline.branch else "in the baseline"
    for each in cases:
        each.case.change, each.case.comparison = each.change, each.comparison(where)
    for each in finding.broke + finding.slid:
        each.case.change = "regressed"

    reasons = _regressions(finding, compared, where) + (_unmended(cases) if run.policy.base else [])
    notices = _doubts(compared) + (_unchecked(run, cases) if run.policy.base else _too_short(cases, where))
    if run.policy.regression == "block" and not run.policy.accept:
        remedy = f"Fix the agent or, if this is intended, {_HOW_TO_ACCEPT_LATE if run.policy.base else HOW_TO_ACCEPT}."
        return [replace(reason, message=f"{reason.message} {remedy}") for reason in reasons], notices
    excuse = "Accepted" if run.policy.accept else "Not blocking (`regression: warn`)"
    return [], [_warning(f"{excuse}: {reason.message}", reason) for reason in reasons] + notices


def _find(cases: list[Evidence], bar: float) -> _Finding:
    tallies = [Tally.of(each.before, each.now) for each in cases]
    breakage, culprits = a_few_broke(Counter(tallies))
    if (breakage + _slide(cases)) / 2 < bar:
        return _Finding()
    broke, rest = list[Evidence](), list[Evidence]()
    for each, tally in zip(cases, tallies, strict=True):
        (broke if breakage >= bar and tally in culprits else rest).append(each)
    if broke and _slide(rest) < bar:  # the broken cases alone look like a slide, so ask the others
        return _Finding(broke)
    worse = [each for each in rest if _share(each.fair) < _share(each.before)]
    return _Finding(broke, [each for each in worse if usually_passes(each.before)] or worse)


def _slide(cases: list[Evidence]) -> float:
    return the_suite_slid(Counter(Tally.of(each.before, each.fair) for each in cases))


def _share(outcomes: str) -> float:
    return outcomes.count("1") / len(outcomes)


def _settle_histories(run: Run, cases: list[Evidence], finding: _Finding) -> None:
    """The base branch is what pull requests are compared with: drop the history that no longer describes it."""
    accepted, compared = run.policy.accept, [each for each in cases if each.comparable]
    stale = _find(compared, RESTARTING_ODDS) if accepted or finding.broke else finding
    broke, outdated = ({each.case.name for each in found.broke} for found in (finding, stale))
    slid = bool(finding.slid or stale.slid)
    edited = run.baseline and run.baseline.suite_digest != run.conditions.suite_digest
    if accepted and not (edited or outdated or any(each.was_broken for each in cases)):
        # With nothing else to accept, it was a slide, even if this run happens to show little of it.
        slid |= fsum(_share(each.fair) - _share(each.before) for each in compared) < 0
    for each in cases:
        case = each.case
        if each.turned or case.name in outdated:
            case.history = each.restarted(broken=case.name in broke and not accepted)
            continue
        case.history = each.continuing(forgotten(case.baseline) if slid and case.baseline else case.baseline)
        if accepted and each.now and case.history:
            case.history.broken = False
    if slid:
        run.unselected = {name: forgotten(past) for name, past in run.unselected.items()}


def _regressions(finding: _Finding, compared: list[Evidence], where: str) -> list[Reason]:
    reasons = [_reason(f"{count(len(finding.broke), 'case')} regressed", finding.broke)] if finding.broke else []
    if finding.slid:
        now = sum(_share(each.fair) for each in compared) / len(compared)
        before = sum(_share(each.before) for each in compared) / len(compared)
        opening = f"The pass rate fell from {before:.1%} {where} to {now:.1%}, more than chance explains"
        reasons.append(_reason(opening, finding.slid))
    return reasons


def _unmended(cases: list[Evidence]) -> list[Reason]:
    still = [each for each in cases if each.was_broken and each.now and not each.turned and not each.case.quarantine]
    return [_reason(f"{count(len(still), 'case')} regressed earlier and did not recover", still)] if still else []


def _reason(opening: str, cases: list[Evidence]) -> Reason:
    first = cases[0].case
    names = [each.case.name for each in cases]
    return Reason(
        kind="regression", message=f"{opening}: {_named(cases)}.", cases=names, file=first.file, line=first.line
    )


def _warning(message: str, place: Reason | CaseResult) -> Notice:
    return Notice(message=message, level="warning", file=place.file, line=place.line)


def _named(cases: list[Evidence]) -> str:
    return listing([f"{each.case.name} ({each.case.comparison})" for each in cases], 3)


def _doubts(compared: list[Evidence]) -> list[Notice]:
    """The suspects that were neither cleared nor blocked."""
    doubtful = [each for each in compared if each.suspect and each.case.change != "regressed"]
    if not doubtful:
        return []
    if all(len(each.now) < CONFIRM for each in doubtful):
        why = "Without reruns there is too little"
    else:
        why = "The history is too " + ("short" if any(len(each.before) < KEPT for each in doubtful) else "noisy")
    message = f"{why} to tell whether {count(len(doubtful), 'case')} regressed: {_named(doubtful)}."
    return [_warning(message, doubtful[0].case)]


def _too_short(cases: list[Evidence], where: str) -> list[Notice]:
    short = sum(len(each.before) < ENOUGH for each in cases)
    if 2 * short <= len(cases):
        return []
    message = (
        f"The history is too short to tell most regressions from noise: for {short:,} of {count(len(cases), 'case')} "
        f"there are fewer than {ENOUGH} trials {where}. Each run with --base adds to it."
    )
    return [Notice(message=message)]


def _unchecked(run: Run, cases: list[Evidence]) -> list[Notice]:
    names = [each.case.name for each in cases if each.was_broken and not each.now]
    names += sorted(name for name, past in run.unselected.items() if past.broken)
    message = f"This run did not measure {count(len(names), 'case')} that regressed earlier: {listing(names)}."
    return [Notice(message=message, level="warning")] if names else []
