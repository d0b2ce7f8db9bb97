"""Whether one version of a case is provably as strict as another."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from evalgate.baseline.findings import weaker
from evalgate.baseline.keys import KeyChange, weakened_keys
from evalgate.checks.base import Check
from evalgate.checks.entries import Wanted
from evalgate.checks.tools import NoExtraCalls
from evalgate.common.errors import Location
from evalgate.record.run import Weakening
from evalgate.suite.cases import Case
from evalgate.suite.config import Config

_Change = tuple[str, object, object, Location]  # what happened, the old value, the new one, and where
_Checks = list[tuple[int | None, Check]]

_INHERITED = ("trials", "timeout", "fixture")


@dataclass
class CaseComparer:
    old_config: Config
    new_config: Config
    skip_tags: Collection[str]

    def weakenings(self, old: Case, new: Case) -> Iterator[Weakening]:
        changes = [*self._keys(old, new), *_inputs(old, new), *self._checks(old, new), *self._dilution(old, new)]
        for message, before, now, where in changes:
            # A dataset's row is where its values are written.
            place = where if new.where.file == new.places.file else new.where
            yield weaker(f"`{new.name}`: {message}", before, now, place, new.name)

    def _keys(self, old: Case, new: Case) -> Iterator[_Change]:
        # A setting that both versions take from the config is reported once, there.
        own = [key for key in _INHERITED if getattr(old, key) or getattr(new, key)]
        before, now = _as_it_runs(old, self.old_config, own), _as_it_runs(new, self.new_config, own)
        changes = {change.key: change for change in weakened_keys(before, now)}
        if set(new.tags or ()).difference(old.tags or ()).intersection(self.skip_tags):
            changes["tags"] = KeyChange(("tags",), old.tags, new.tags)
        for key, change in changes.items():
            yield f"`{key}` was changed", change.old, change.new, new.places.of(change.route[0])

    def _checks(self, old: Case, new: Case) -> Iterator[_Change]:
        old_checks, new_checks = _by_turn(old), _by_turn(new)
        for turn, check in old_checks:
            rivals = [each for its_turn, each in new_checks if its_turn == turn and type(each) is type(check)]
            holding = [each for each in rivals if self._as_binding(check, old, each, new)]
            if any(each.implies(check) for each in holding):
                if isinstance(check, NoExtraCalls):
                    yield from _newly_allowed(check, turn, old_checks, new_checks)
            elif not all(any(each.implies(part) for each in holding) for part in _parts(check)):
                yield _describe(check, old, rivals, [each for _, each in old_checks], new)

    def _dilution(self, old: Case, new: Case) -> Iterator[_Change]:
        """A further check is stricter, unless it is so heavy that the others no longer move the mean."""
        old_checks = [check for _, check in old.checks()]
        for _, check in new.checks():
            weight, averaged = check.modifiers.weight, check.metric in self.new_config.thresholds
            peers = [each.modifiers.weight for each in old_checks if each.metric == check.metric or new.min_score]
            outweighs = peers and weight > max(peers) and (averaged or new.min_score) and not check.modifiers.soft
            if outweighs and not any((each.key, each.value) == (check.key, check.value) for each in old_checks):
                yield "a new check outweighs the others in their mean", f"weight: {max(peers):g}", check, check.where

    def _as_binding(self, old: Check, old_case: Case, new: Check, new_case: Case) -> bool:
        """Whether a miss costs as much as it did."""
        before, now = old.modifiers, new.modifiers
        if any(weakened_keys(before, now)) or new.at_least < old.at_least:
            return False
        if old_case.gates(old) and not new_case.gates(new):
            return False
        if before.soft or (new_case.gates(new) and new.at_least == 1 and now.weight == before.weight):
            return True
        in_a_mean = old.metric in self.old_config.thresholds or new.metric in self.new_config.thresholds
        if in_a_mean and new.metric != old.metric:
            return False
        return now.weight == before.weight or not (in_a_mean or old_case.min_score)


def _as_it_runs(case: Case, config: Config, keys: list[str]) -> Case:
    return case.model_copy(update={key: getattr(case, key) or getattr(config, key) for key in keys}) if keys else case


def _by_turn(case: Case) -> _Checks:
    """With one turn, a check on the turn and a check on the case are the same."""
    return [(turn if len(case.inputs) > 1 else None, check) for turn, check in case.checks()]


def _parts(check: Check) -> list[Check]:
    """A list of demands may be split over several checks."""
    if check.itemwise and check.at_least == 1:
        return [check.model_copy(update={"value": [item]}) for item in check.value]
    return [check]


def _describe(check: Check, old: Case, rivals: list[Check], old_checks: list[Check], new: Case) -> _Change:
    same_value = [each for each in rivals if each.value == check.value]
    edited = [each for each in rivals if not any(each.value == other.value for other in old_checks)]
    if not (successor := next(iter(same_value + edited), None)):
        return f"the check `{check.key}` was removed", check, None, new.where
    if old.gates(check) and not new.gates(successor) and same_value:
        return f"`{check.key}` is no longer a gate", "gate: true", "gate: false", successor.where
    return f"`{check.key}` was changed", check, successor, successor.where


def _newly_allowed(guard: NoExtraCalls, turn: int | None, old: _Checks, new: _Checks) -> Iterator[_Change]:
    """Under `no_extra_calls`, a further `tools_used` entry lets a call through that was forbidden."""

    def peers(checks: _Checks) -> list[Check]:
        return [check for its_turn, check in checks if turn is None or its_turn in (turn, None)]

    def calls(entries: list[Wanted]) -> Counter[str]:
        return sum((Counter({wanted.name: wanted.calls_needed}) for wanted in entries), Counter())

    before, now = guard.allowed(peers(old)), guard.allowed(peers(new))
    if extra := calls(now) - calls(before):
        where = next(
            check.where for check in peers(new) if extra.keys() & {each.name for each in guard.allowed([check])}
        )
        yield "`tools_used` lets more calls past `no_extra_calls`", list(map(str, before)), list(map(str, now)), where


def _inputs(old: Case, new: Case) -> Iterator[_Change]:
    if len(old.inputs) != len(new.inputs):
        yield "the number of turns was changed", len(old.inputs), len(new.inputs), new.where
    for before, now in zip(old.inputs, new.inputs, strict=False):
        for change in weakened_keys(before, now):
            yield f"`{change.key}` was edited", change.old, change.new, now.places.of(change.route[0])
