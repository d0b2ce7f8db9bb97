"""Whether one version of a case is provably as strict as another."""

from collections.abc import Collection, Iterator

from evalgate.baseline.findings import weaker
from evalgate.baseline.keys import KeyChange, weakened_keys
from evalgate.baseline.successors import CaseEdit, TurnChecks
from evalgate.checks.base import Check
from evalgate.checks.pairing import Pairing
from evalgate.checks.tools import NoExtraCalls, ToolsUsed
from evalgate.common.errors import Location
from evalgate.record.run import Weakening
from evalgate.suite.cases import Case
from evalgate.suite.config import Config

_Change = tuple[str, object, object, Location]  # what happened, the old value, the new one, and where

_INHERITED = ("trials", "timeout", "fixture")


def case_weakenings(edit: CaseEdit, skip_tags: Collection[str]) -> Iterator[Weakening]:
    new = edit.new
    for message, before, now, where in (*_keys(edit, skip_tags), *_inputs(edit), *_checks(edit), *_heavy_checks(edit)):
        # A dataset's row is where its values are written.
        place = where if new.where.file == new.places.file else new.where
        yield weaker(f"`{new.name}`: {message}", before, now, place, new.name)


def _keys(edit: CaseEdit, skip_tags: Collection[str]) -> Iterator[_Change]:
    old, new = edit.old, edit.new
    # A setting that both versions take from the config is reported once, there.
    own = [key for key in _INHERITED if getattr(old, key) or getattr(new, key)]
    before, now = _as_it_runs(old, edit.old_config, own), _as_it_runs(new, edit.new_config, own)
    changes = {change.key: change for change in weakened_keys(before, now)}
    if set(new.tags or ()).difference(old.tags or ()).intersection(skip_tags):
        changes["tags"] = KeyChange(("tags",), old.tags, new.tags)
    for key, change in changes.items():
        yield f"`{key}` was changed", change.old, change.new, new.places.of(change.route[0])


def _as_it_runs(case: Case, config: Config, keys: list[str]) -> Case:
    return case.model_copy(update={key: getattr(case, key) or getattr(config, key) for key in keys}) if keys else case


def _inputs(edit: CaseEdit) -> Iterator[_Change]:
    old, new = edit.old.inputs, edit.new.inputs
    if len(old) != len(new):
        yield "the number of turns was changed", len(old), len(new), edit.new.where
    for before, now in zip(old, new, strict=False):
        for change in weakened_keys(before, now):
            yield f"`{change.key}` was edited", change.old, change.new, now.places.of(change.route[0])


def _checks(edit: CaseEdit) -> Iterator[_Change]:
    lost = [pair for pair, successors in zip(edit.old_checks, edit.successors, strict=True) if not successors]
    yield from (_describe(turn, check, edit) for turn, check in lost)
    if not any(isinstance(check, ToolsUsed | NoExtraCalls) for _, check in lost):
        for turn, check in edit.old_checks:
            if isinstance(check, NoExtraCalls):
                yield from _newly_allowed(check, _peers(edit.old_checks, turn), _peers(edit.new_checks, turn))


def _describe(turn: int | None, check: Check, edit: CaseEdit) -> _Change:
    rivals = [each for its_turn, each in edit.new_checks if its_turn == turn and each.key == check.key]
    same_value = [each for each in rivals if each.value == check.value]
    edited = [each for each in rivals if not any(each.value == other.value for _, other in edit.old_checks)]
    if not (successor := next(iter(same_value + edited), None)):
        return f"the check `{check.key}` was removed", check, None, edit.new.where
    if edit.old.gates(check) and not edit.new.gates(successor) and same_value:
        return f"`{check.key}` is no longer a gate", "gate: true", "gate: false", successor.where
    return f"`{check.key}` was changed", check, successor, successor.where


def _peers(checks: TurnChecks, turn: int | None) -> list[Check]:
    return [check for its_turn, check in checks if turn is None or its_turn in (turn, None)]


def _newly_allowed(guard: NoExtraCalls, old: list[Check], new: list[Check]) -> Iterator[_Change]:
    """Under `no_extra_calls`, a further `tools_used` entry lets a call through that was forbidden."""
    before, pairing = guard.allowed(old), Pairing()
    for check in new:
        for entry in guard.allowed([check]):
            alike = (number for number, each in enumerate(before) if entry.implies(each))
            roomy = [number for number in alike if entry.calls_needed <= before[number].calls_needed]
            if entry.calls_needed and not pairing.claim(roomy):
                shown = list(map(str, before)), list(map(str, guard.allowed(new)))
                yield "`tools_used` lets more calls past `no_extra_calls`", *shown, check.where
                return


def _heavy_checks(edit: CaseEdit) -> Iterator[_Change]:
    """A further check is stricter, unless it is so heavy that the others no longer move the mean."""
    old, new = ([check for _, check in checks] for checks in (edit.old_checks, edit.new_checks))
    for check in new:
        if check.modifiers.soft or not (edit.new.min_score or check.metric in edit.new_config.thresholds):
            continue
        weights = [each.modifiers.weight for each in old if each.metric == check.metric or edit.new.min_score]
        if weights and check.modifiers.weight > max(weights) and _copies(check, new) > _copies(check, old):
            yield "a new check outweighs the others in their mean", f"weight: {max(weights):g}", check, check.where


def _copies(check: Check, checks: list[Check]) -> int:
    return sum((each.key, each.value) == (check.key, check.value) for each in checks)
