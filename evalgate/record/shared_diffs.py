"""A long diff that many cases share is stored once, among the run's changes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from evalgate.record.run import CaseResult, Run
from evalgate.record.traffic import Difference, RequestChange

_WORTH_SHARING = 500  # characters


def positions_of(changes: Sequence[RequestChange]) -> dict[str, int]:
    diffs = (change.difference.diff for change in changes)
    return {diff: position for position, diff in enumerate(diffs) if len(diff) > _WORTH_SHARING}


def referring(differences: Iterable[Difference], positions: Mapping[str, int]) -> list[Difference]:
    return [
        replace(each, diff="", diff_in=positions[each.diff]) if each.diff in positions else each for each in differences
    ]


def as_stored(case: CaseResult, positions: Mapping[str, int]) -> CaseResult:
    if not (positions and case.traffic):
        return case
    return replace(case, traffic=replace(case.traffic, differences=referring(case.traffic.differences, positions)))


def restore_diffs(run: Run) -> None:
    diffs = dict(enumerate(change.difference.diff for change in run.traffic.changes)) if run.traffic else {}
    for traffic in (case.traffic for case in run.cases if case.traffic):
        traffic.differences = [
            each if each.diff_in is None else replace(each, diff=diffs.get(each.diff_in, ""), diff_in=None)
            for each in traffic.differences
        ]
