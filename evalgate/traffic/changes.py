"""The changes that a run's cases share."""

from collections import defaultdict
from collections.abc import Sequence

from evalgate.common.text import count
from evalgate.record.calls import ToolChange
from evalgate.record.run import CaseResult
from evalgate.record.traffic import Difference, RequestChange
from evalgate.traffic.differences import FEWER_CALLS


def group_changes(cases: Sequence[CaseResult]) -> list[RequestChange]:
    """One for each distinct edit. Those whose cases are most nearly the blocked ones come first, and noise last."""
    blocked = {case.name for case in cases if case.blocking}
    missed = {case.name for case in cases if case.status != "pass"}
    groups: dict[tuple[str, str], dict[str, Difference]] = defaultdict(dict)
    for case in sorted(cases, key=lambda case: not case.blocking):  # so that a group shows a blocked case's diff
        for difference in case.traffic.differences if case.traffic else ():
            if not (case.error and difference.summary == FEWER_CALLS):  # the error says why
                groups[difference.identity][case.name] = difference

    def rank(group: dict[str, Difference]) -> tuple[float, ...]:
        first = next(iter(group.values()))
        is_a_new_tool = first.kind == "tool" and first.summary.endswith("was added")
        suspicion = (first.kind == "model", not is_a_new_tool, len(group))
        return not first.volatile, _overlap(group, blocked), _overlap(group, missed), *suspicion

    return [_change(group) for group in sorted(groups.values(), key=rank, reverse=True)]


def beyond_renames(tool_changes: Sequence[ToolChange], changes: Sequence[RequestChange]) -> list[ToolChange]:
    """It is no news that the cases which called a renamed tool now call it by its new name."""
    cases = {(each.tool, each.is_new): set(each.cases) for each in tool_changes if not each.blocks}
    pairs = [((each.difference.former, False), (each.difference.name, True)) for each in changes]
    told = {key for old, new in pairs if old in cases and cases[old] == cases.get(new) for key in (old, new)}
    return [each for each in tool_changes if (each.tool, each.is_new) not in told]


def _overlap(group: dict[str, Difference], names: set[str]) -> float:
    both = sum(name in names for name in group)
    return both / (len(group) + len(names) - both)


def _change(group: dict[str, Difference]) -> RequestChange:
    first = next(iter(group.values()))
    return RequestChange(summary=f"{first.summary} in {count(len(group), 'case')}", difference=first, cases=list(group))
