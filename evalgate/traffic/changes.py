"""What changed in the requests of a whole run: its cases' differences, grouped."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from evalgate.common.text import count
from evalgate.record.run import CaseResult
from evalgate.record.traffic import Difference, RequestChange


def group_changes(cases: Iterable[CaseResult]) -> list[RequestChange]:
    """The most widespread first, each with the diff that most of its cases have."""
    groups: dict[tuple[str, str], dict[str, Difference]] = defaultdict(dict)
    for case in cases:
        for difference in case.traffic.differences if case.traffic else ():
            groups[difference.summary, difference.varies][case.name] = difference
    changes = [
        RequestChange(
            summary=f"{summary} in {count(len(group), 'case')}",
            difference=Counter(group.values()).most_common(1)[0][0],
            cases=list(group),
        )
        for (summary, _), group in groups.items()
    ]
    return sorted(changes, key=lambda change: -len(change.cases))
