"""Why a run is red and what to do about it, with each case named once."""

import re
from collections.abc import Iterable, Iterator

from evalgate.common.text import count, listing
from evalgate.record.run import CaseResult, Reason, Run
from evalgate.reports import shared_errors

_THAT_CASE, _THOSE_CASES = "That case also ", "Those cases also "


def told_once(run: Run, named: Iterable[str] = (), *, with_remedies: bool = True) -> Iterator[str]:
    """Each reason, less its list of cases and their error if those are `named` elsewhere or by an earlier reason."""
    cases, known, last = {case.name: case for case in run.cases}, set(named), list[str]()
    for reason in run.reasons:
        text = reason.message
        for remedy in () if with_remedies else reason.remedies:
            text = text.replace(f" {remedy}", "")
        if reason.cases and known.issuperset(reason.cases):
            text = _without_names(text, [cases[name] for name in reason.cases if name in cases])
            if reason.cases == last and text.startswith(subject := f"{count(len(last), 'case')} "):
                text = (_THAT_CASE if len(last) == 1 else _THOSE_CASES) + text.removeprefix(subject)
        known.update(reason.cases)
        last = reason.cases
        yield text


def _without_names(text: str, cases: list[CaseResult]) -> str:
    compared = listing([f"{case.name} ({case.comparison})" for case in cases], 3)
    for names in (compared, listing([case.name for case in cases])):
        text = text.replace(f": {names}.", ".", 1)
    return text


def joined(texts: Iterable[str]) -> list[str]:
    """`1 case missed a gate and regressed.`, for two short reasons about the same cases."""
    found: list[str] = []
    for text in texts:
        rest = text.removeprefix(_THAT_CASE).removeprefix(_THOSE_CASES)
        if rest != text and found and found[-1].endswith(".") and not re.search(r"\. |[,:;\n]", found[-1]):
            found[-1] = f"{found[-1][:-1]} and {rest}"
        else:
            found.append(text)
    return found


def without_cause(text: str) -> str:
    """For where the error itself is shown. What the baseline had of it stays."""
    for label in (" Cause: ", " The first cause: "):
        start, found, rest = text.partition(label)
        if found:
            _, so, baseline = rest.rpartition(" That is so ")
            return start + so + baseline if so else start
    return text


def remedies(run: Run) -> list[str]:
    """What to do, each thing once."""
    advised = {name for reason in run.reasons if reason.remedies for name in reason.cases}
    steps: list[str] = []
    for reason in run.reasons:
        if reason.remedies or not (reason.cases and advised.issuperset(reason.cases)):
            steps += reason.remedies or _usual_remedies(run, reason)
    return list(dict.fromkeys(steps))


def _usual_remedies(run: Run, reason: Reason) -> list[str]:
    names = set(reason.cases)
    cases = [case for case in run.cases if case.name in names]
    match reason.kind:
        case "gate" | "check" | "threshold" if cases and all(case.change == "already_failing" for case in cases):
            branch = (run.baseline and run.baseline.branch) or "the base branch"
            return [f"Mend it on {branch} first: it fails there without this change."]
        case "gate" | "check" | "threshold":
            return ["Fix the agent or, if this is intended, edit the checks to expect the new behaviour."]
        case "limit":
            return ["Bring the figure down or, if this is intended, raise it under `limits`."]
        case "error" if not any(case.unfinished for case in cases):
            return [shared_errors.remedy(case.error) for case in cases if case.error]
    return []
