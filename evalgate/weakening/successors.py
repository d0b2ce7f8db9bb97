"""Finds, for each check of a case's old version, the new checks that are as strict and whose misses count as much."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from evalgate.checks.base import Check
from evalgate.checks.structure import IsJson, JsonSchema
from evalgate.checks.text import Contains, ContainsAny, Equals
from evalgate.checks.tools import NoTools, ToolsNotUsed, ToolsUsed
from evalgate.common.shapes import listed
from evalgate.suite.cases import Case
from evalgate.suite.config import Config
from evalgate.weakening.keys import weakened_keys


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


TurnChecks = list[tuple[int | None, Check]]

_EACH_TURN = 0  # stands for every turn, where the turns are not known in advance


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
        """For each old check, the new checks that cover it. The list is empty if it was removed or loosened."""
        found, taken = [], set[int]()
        for turn, check in self.old_checks:
            found.append(self._in_turn(turn, check, taken) or self._in_every_turn(check, taken))
            taken.update(each.position for each in found[-1])
        return found

    def _in_turn(self, turn: int | None, old: Check, taken: set[int]) -> list[Successor]:
        """The successors in one turn.

        Checks not yet `taken` are preferred, so two identical checks each get their own.
        """
        rivals = [
            (position, new)
            for position, (its_turn, new) in enumerate(self.new_checks)
            if its_turn == turn and is_comparable(new, old) and self._as_binding(old, new)
        ]
        return covering(old, dict(sorted(rivals, key=lambda each: each[0] in taken)))

    def _in_every_turn(self, old: Check, taken: set[int]) -> list[Successor]:
        """What is forbidden in every turn is forbidden in the case, so a guardrail can move to the suite's `expect`."""
        if not old.forbids or old.spans_turns:
            return []
        turns = range(1, len(self.new.inputs) + 1) if len(self.new.inputs) > 1 else [_EACH_TURN]
        each_turn = [self._in_turn(turn, old, taken) for turn in turns]
        return list(chain.from_iterable(each_turn)) if all(each_turn) else []

    def _as_binding(self, old: Check, new: Check) -> bool:
        """Whether a miss of the new check counts against the run at least as much as a miss of the old one."""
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


def _by_turn(case: Case) -> TurnChecks:
    """Each check with its turn. In a case of one turn, checks on the turn and on the case are treated alike."""
    several = len(case.inputs) > 1
    return [(turn if several else _EACH_TURN if case.repeats(check) else None, check) for turn, check in case.checks]
