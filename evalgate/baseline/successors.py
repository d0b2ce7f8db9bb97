"""Finds, for each check of a case's old version, the new checks that are as strict and whose miss counts as much."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from evalgate.baseline.coverage import Successor, covering, is_comparable
from evalgate.baseline.keys import weakened_keys
from evalgate.checks.base import Check
from evalgate.suite.cases import Case
from evalgate.suite.config import Config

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
