"""Cases that ended in the same error, so that it is shown once."""

import re
from collections.abc import Hashable, Iterable

from evalgate.record.run import CaseResult, Run
from evalgate.reports import wording

_NOT_MEASURED = "not measured: "
_TRY_AGAIN = " Run it again, or raise `retries`."
_FRAME = re.compile(r'^\s*File ".*", line \d+.*', re.MULTILINE)


def grouped(run: Run, cases: Iterable[CaseResult]) -> list[list[CaseResult]]:
    """In their order. A case with no error, or with a miss beside it, stands alone."""
    groups: dict[Hashable, list[CaseResult]] = {}
    for case in cases:
        is_shared = case.error and not wording.findings(case) and not case.quarantine
        key = (_kind(text(case)), case.blocking, wording.error_age(run, case)) if is_shared else case.name
        groups.setdefault(key, []).append(case)
    return list(groups.values())


def _kind(error: str) -> Hashable:
    """One exception from one place is one error, whatever value it quotes."""
    frames = _FRAME.findall(error)
    return (*frames, error.partition(": ")[0]) if frames else error


def other_wordings(group: list[CaseResult]) -> list[str]:
    """`NAME: its first line`, for each way in which the error reads otherwise than in the first case."""
    names: dict[str, str] = {}
    for case in group:
        names.setdefault(text(case).partition("\n")[0], case.name)
    return [f"{name}: {line}" for line, name in names.items()][1:]


def own_diffs(run: Run, group: list[CaseResult]) -> list[str]:
    """The diffs that `text` leaves out, where the run's changes show the edit as another case met it."""
    shown = {change.difference.diff for change in run.traffic.changes} if run.traffic else set()
    diffs = (case.traffic.differences[0].diff for case in group if case.traffic and text(case) != (case.error or ""))
    return [diff for diff in dict.fromkeys(diffs) if diff not in shown]


def text(case: CaseResult) -> str:
    """A trial that could not go live ends its error with a diff, which is shown among the run's changes."""
    error = case.error or ""
    if error.startswith(_NOT_MEASURED) and case.traffic and case.traffic.differences:
        cause, found, _ = error.partition(f" {case.traffic.differences[0].summary}:\n")
        return cause if found else error
    return error


def without_remedy(case: CaseResult) -> str:
    return text(case).removesuffix(_TRY_AGAIN)


def remedy(error: str) -> str:
    if error.endswith(_TRY_AGAIN):
        return "The model's provider failed, which says nothing of this change." + _TRY_AGAIN
    if error.startswith(f"{_NOT_MEASURED}a live call needs "):
        return "Run it where the key is set: only the model can answer a request that the baseline never made."
    return "Mend the error, and run it again."
