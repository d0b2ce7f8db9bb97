"""The changes that a run's cases share."""

from collections import defaultdict
from collections.abc import Sequence

from evalgate.common.text import count
from evalgate.record.run import CaseResult
from evalgate.record.traffic import Difference, RequestChange


def group_changes(cases: Sequence[CaseResult]) -> list[RequestChange]:
    """One for each distinct edit. Those whose cases are most nearly the blocked ones come first."""
    blocked = {case.name for case in cases if case.blocking}
    missed = {case.name for case in cases if case.status != "pass"}
    groups: dict[tuple[str, str], dict[str, Difference]] = defaultdict(dict)
    for case in sorted(cases, key=lambda case: not case.blocking):  # so that a group shows a blocked case's diff
        for difference in case.traffic.differences if case.traffic else ():
            groups[difference.identity][case.name] = difference
    ranked = sorted(groups.values(), key=lambda each: (-_overlap(each, blocked), -_overlap(each, missed), -len(each)))
    return [_change(group) for group in ranked]


def _overlap(group: dict[str, Difference], names: set[str]) -> float:
    both = sum(name in names for name in group)
    return both / (len(group) + len(names) - both)


def _change(group: dict[str, Difference]) -> RequestChange:
    first = next(iter(group.values()))
    return RequestChange(summary=f"{first.summary} in {count(len(group), 'case')}", difference=first, cases=list(group))
