"""Which checks of a case's new version provably ask for all that one of its old checks did, at the same price."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from evalgate.baseline.keys import weakened_keys
from evalgate.checks.base import Check
from evalgate.checks.containment import Contains, ContainsAny, Equals
from evalgate.checks.structure import IsJson, JsonSchema
from evalgate.checks.tools import NoTools, ToolsNotUsed, ToolsUsed
from evalgate.parsing.shapes import listed
from evalgate.suite.cases import Case
from evalgate.suite.config import Config

TurnChecks = list[tuple[int | None, Check]]


def _as_contains(check: Check) -> Contains:
    return Contains.model_construct(value=listed(check.value), modifiers=check.modifiers, where=check.where)


def _has_one_of(new: Contains, old: ContainsAny) -> bool:
    return any(_implies(new, part) for part in _parts(_as_contains(old)))


# When a check of the first kind asks for all that one of the second does.
_ACROSS_KINDS: dict[tuple[type[Check], type[Check]], Callable[[Any, Any], bool]] = {
    (Equals, Contains): lambda new, old: _as_contains(new).implies(old),
    (Contains, ContainsAny): _has_one_of,
    (JsonSchema, IsJson): lambda _, old: old.value is True,
    (NoTools, ToolsNotUsed): lambda _new, _old: True,
}


class Successor(NamedTuple):
    """The old check's score falls short of 1 by at most `leverage` times as much as this check's does."""

    position: int  # among the new case's checks
    leverage: float


@dataclass
class CaseEdit:
    """Two versions of one case."""

    old: Case
    new: Case
    old_config: Config
    new_config: Config

    @cached_property
    def old_checks(self) -> TurnChecks:
        return _by_turn(self.old)

    @cached_property
    def new_checks(self) -> TurnChecks:
        return _by_turn(self.new)

    @cached_property
    def successors(self) -> list[list[Successor]]:
        """For each old check; none if it was removed or loosened."""
        found, taken = [], set[int]()
        for turn, check in self.old_checks:
            found.append(self._successors(turn, check, taken))
            taken.update(each.position for each in found[-1])
        return found

    def _successors(self, turn: int | None, old: Check, taken: set[int]) -> list[Successor]:
        binding = {
            position: new
            for position, (its_turn, new) in enumerate(self.new_checks)
            if its_turn == turn and _comparable(new, old) and self._as_binding(old, new)
        }
        # Two identical checks each get a successor of their own, if there are two.
        for position, new in sorted(binding.items(), key=lambda each: each[0] in taken):
            if (new.value == old.value or new.at_least < 1) and _implies(new, old):
                return [Successor(position, 1)]
        return _item_by_item(old, {position: new for position, new in binding.items() if new.at_least == 1})

    def _as_binding(self, old: Check, new: Check) -> bool:
        """Whether a miss costs as much as it did."""
        before, now = old.modifiers, new.modifiers
        if new.at_least < old.at_least or (before is not now and any(weakened_keys(before, now))):
            return False
        if self.old.gates(old) and not self.new.gates(new):
            return False
        if before.soft or (self.new.gates(new) and new.at_least == 1 and now.weight == before.weight):
            return True
        in_a_mean = old.metric in self.old_config.thresholds or new.metric in self.new_config.thresholds
        if in_a_mean and new.metric != old.metric:
            return False
        return now.weight == before.weight or not (in_a_mean or self.old.min_score)


def _item_by_item(old: Check, candidates: dict[int, Check]) -> list[Successor]:
    """A list of demands may be split over several checks, and two demands may rest on one stricter one."""
    offers = [(position, part) for position, new in candidates.items() for part in _parts(new)]
    by_text = {repr(part.value): number for number, (_, part) in enumerate(offers)}
    resting: Counter[int] = Counter()
    for part in _parts(old):
        likely_first = (by_text.get(repr(part.value), 0), *range(len(offers))) if offers else ()
        offer = next((number for number in likely_first if _implies(offers[number][1], part)), None)
        if offer is None:
            return []
        resting[offer] += 1
    leverage: dict[int, float] = {}
    for offer, demands in resting.items():
        position = offers[offer][0]
        at_stake = min(demands, _shares(old)) / _shares(old)
        leverage[position] = max(leverage.get(position, 0), at_stake * _shares(candidates[position]))
    return [Successor(*each) for each in leverage.items()]


def _by_turn(case: Case) -> TurnChecks:
    """With one turn, a check on the turn and a check on the case are the same. Turn 0 stands for each turn."""
    several = len(case.inputs) > 1
    return [(turn if several else 0 if case.repeats(check) else None, check) for turn, check in case.checks()]


def _comparable(new: Check, old: Check) -> bool:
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
