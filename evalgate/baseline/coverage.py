"""Finds the new checks that, alone or together, are provably as strict as an old check."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from itertools import chain
from typing import Any, NamedTuple

from evalgate.checks.base import Check
from evalgate.checks.containment import Contains, ContainsAny, Equals
from evalgate.checks.structure import IsJson, JsonSchema
from evalgate.checks.tool_guardrails import NoTools, ToolsNotUsed
from evalgate.checks.tools import ToolsUsed
from evalgate.parsing.shapes import listed


class Successor(NamedTuple):
    """A new check that stands in for an old one.

    The old check's score falls short of 1 by at most `leverage` times as much as this check's does.
    """

    position: int  # among the new case's checks
    leverage: float


class _Offer(NamedTuple):
    position: int
    item: int


def _as_contains(check: Check) -> Contains:
    return Contains.model_construct(value=listed(check.value), modifiers=check.modifiers, where=check.where)


def _has_one_of(new: Contains, old: ContainsAny) -> bool:
    return any(_implies(new, part) for part in _parts(_as_contains(old)))


# Tests of whether a new check of the first kind is as strict as an old check of the second.
_ACROSS_KINDS: dict[tuple[type[Check], type[Check]], Callable[[Any, Any], bool]] = {
    (Equals, Contains): lambda new, old: _as_contains(new).implies(old),
    (Contains, ContainsAny): _has_one_of,
    (JsonSchema, IsJson): lambda _, old: old.value is True,
    (NoTools, ToolsNotUsed): lambda _new, _old: True,
}


def covering(old: Check, candidates: Mapping[int, Check]) -> list[Successor]:
    """The candidates that together ask for all that `old` does, or an empty list.

    `candidates` are keyed by their position in the case, with the preferred ones first.
    """
    for position, new in candidates.items():
        if (new.value == old.value or new.at_least < 1) and _implies(new, old):
            return [Successor(position, 1)]
    return _item_by_item(old, {position: new for position, new in candidates.items() if new.at_least == 1})


def _item_by_item(old: Check, candidates: Mapping[int, Check]) -> list[Successor]:
    """Cover each item of the old check separately.

    A list may have been split over several checks, and one stricter item may cover two old ones.
    """
    offers = {
        _Offer(position, item): part for position, new in candidates.items() for item, part in enumerate(_parts(new))
    }
    by_spelling = defaultdict(list)
    for offer, part in offers.items():
        by_spelling[_spelling(part)].append(offer)
    resting: Counter[_Offer] = Counter()
    for part in _parts(old):
        alike = sorted(by_spelling[_spelling(part)], key=resting.__getitem__)
        if not (found := next((each for each in chain(alike, offers) if _implies(offers[each], part)), None)):
            return []
        resting[found] += 1
    leverage, shares = {}, _shares(old)
    for position, new in candidates.items():
        if demands := max((count for offer, count in resting.items() if offer.position == position), default=0):
            leverage[position] = min(demands, shares) * _shares(new) / shares
    return [Successor(*each) for each in leverage.items()]


def _spelling(check: Check) -> str:
    return repr(check.value).casefold()


def is_comparable(new: Check, old: Check) -> bool:
    return type(new) is type(old) or ((type(new), type(old)) in _ACROSS_KINDS and new.at_least == 1)


def _implies(new: Check, old: Check) -> bool:
    return new.implies(old) if type(new) is type(old) else _ACROSS_KINDS[type(new), type(old)](new, old)


def _parts(check: Check) -> list[Check]:
    if check.itemwise:
        return [check.model_copy(update={"value": [item]}) for item in check.value]
    return [check]


def _shares(check: Check) -> int:
    """Into how many equal shares its score is divided."""
    if isinstance(check, Contains):
        return len(set(check.value))
    return len(check.value) if isinstance(check, ToolsUsed) else 1
