"""Which of the config's `writes` a case's checks speak of. The regression rule watches the others."""

from collections.abc import Iterable, Iterator, Sequence

from evalgate.checks.base import Check
from evalgate.checks.calls import may_overlap
from evalgate.checks.tools import NoTools, ToolsNotUsed, ToolsUsed
from evalgate.suite.cases import Case


def checked_writes(cases: Iterable[Case], writes: Sequence[str]) -> dict[str, list[str]]:
    return {case.name: names for case in cases if writes and (names := _spoken_of(case, writes))}


def _spoken_of(case: Case, writes: Sequence[str]) -> list[str]:
    names: set[str] = set()
    for turn, check in (each for each in case.checks if not each[1].modifiers.soft):
        is_rule = any(check is rule for rule in case.rules)
        if not is_rule:
            names.update(_demanded(check))
        if is_rule or turn is None or len(case.inputs) == 1:  # or other turns go unguarded
            names.update(_forbidden(check))
    return sorted(name for name in names if any(may_overlap(name, each) for each in writes))


def _demanded(check: Check) -> set[str]:
    """The tools that it cannot pass without. A glob may be met by another tool, and an `any_of` in another way."""
    if check.alternatives:
        return set.intersection(
            *({name for each in checks for name in _demanded(each)} for checks in check.alternatives)
        )
    entries = check.value if isinstance(check, ToolsUsed) and check.at_least == 1 else []
    entries = [each for each in entries if each.status != "error" and not (each.times == 0 and each.args)]
    return {each.name for each in entries if "*" not in each.name}


def _forbidden(check: Check) -> Iterator[str]:
    """A guardrail that lets some calls through, such as a limit or an order, does not say that any should be made."""
    if isinstance(check, NoTools):
        yield "*"
    elif isinstance(check, ToolsNotUsed):
        yield from (
            each.name for each in check.value if not each.args and each.calls_needed == 1 and each.status != "error"
        )
