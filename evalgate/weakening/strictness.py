"""Whether one version of a case is provably as strict as another."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from evalgate.checks.base import Check
from evalgate.checks.calls import Wanted
from evalgate.checks.pairing import Pairing
from evalgate.checks.subset import Fit
from evalgate.checks.tools import NoExtraCalls, ToolsUsed
from evalgate.common.errors import Location
from evalgate.record.run import Weakening
from evalgate.suite.cases import Case
from evalgate.suite.config import Config
from evalgate.weakening.keys import KeyChange, weakened_keys, weaker
from evalgate.weakening.successors import CaseEdit, TurnChecks


def guards(edit: CaseEdit) -> Iterator[tuple[NoExtraCalls, list[Check], list[Check]]]:
    """Each `no_extra_calls` of the old case, with the old and the new checks that it can see."""
    for turn, check in edit.old_checks:
        for part in check.parts():
            if isinstance(part, NoExtraCalls):
                yield part, _peers(edit.old_checks, turn), _peers(edit.new_checks, turn)


def first_to_allow_more(guard: NoExtraCalls, old: Sequence[Check], new: Sequence[Check]) -> Check | None:
    offers, pairing = [each for check in old for each in _allowances(guard, check)], Pairing()
    for check in new:
        for allowance in _allowances(guard, check):
            if not pairing.claim([index for index, offer in enumerate(offers) if _within(guard, allowance, offer)]):
                return check
    return None


def _peers(checks: TurnChecks, turn: int | None) -> list[Check]:
    return [check for its_turn, check in checks if turn is None or its_turn in (turn, None)]


def _allowances(guard: NoExtraCalls, check: Check) -> Sequence[Wanted | Check]:
    """An `any_of` is one allowance, since it lets through the calls of only one of its alternatives."""
    entries = [entry for entry in guard.allowed([check]) if entry.calls_needed]
    return [check] if entries and check.alternatives else entries


def _within(guard: NoExtraCalls, new: Wanted | Check, old: Wanted | Check) -> bool:
    if isinstance(old, Wanted):
        return isinstance(new, Wanted) and new.calls_needed <= old.calls_needed and new.narrows(old, Fit.YES)
    return isinstance(new, Check) and all(
        any(first_to_allow_more(guard, before, now) is None for before in old.alternatives) for now in new.alternatives
    )


_INHERITED = ("trials", "timeout", "fixture")


class _Change(NamedTuple):
    message: str
    old: object
    new: object
    where: Location
    is_suite_wide: bool = False  # a change to the config's `expect`, worded alike for every case


def case_weakenings(edit: CaseEdit, skip_tags: Collection[str]) -> Iterator[Weakening]:
    case = edit.new
    changes = [*_keys(edit, skip_tags), *_inputs(edit), *_checks(edit), *_heavy_checks(edit)]
    if not changes and case.fingerprint() != edit.old.fingerprint():  # a lost history could hide a break
        changes.append(_Change("its input was edited, which restarts its history", None, None, case.where))
    for change in changes:
        if change.is_suite_wide:
            yield weaker(f"in the suite's `expect`, {change.message}", change.old, change.new, change.where)
        else:  # for a dataset's case, point at the row, where its values are written
            where = change.where if case.where.file == case.places.file else case.where
            yield weaker(f"`{case.name}`: {change.message}", change.old, change.new, where, case.name)


def _keys(edit: CaseEdit, skip_tags: Collection[str]) -> Iterator[_Change]:
    old, new = edit.old, edit.new
    # A setting that both versions take from the config is reported once, there.
    own = [key for key in _INHERITED if getattr(old, key) or getattr(new, key)]
    before, now = _as_it_runs(old, edit.old_config, own), _as_it_runs(new, edit.new_config, own)
    changes = {change.key: change for change in weakened_keys(before, now)}
    if set(new.tags or ()).difference(old.tags or ()).intersection(skip_tags):
        changes["tags"] = KeyChange(("tags",), old.tags, new.tags)
    for key, change in changes.items():
        yield _Change(f"`{key}` was changed", change.old, change.new, new.places.of(change.route[0]))


def _as_it_runs(case: Case, config: Config, keys: list[str]) -> Case:
    return case.model_copy(update={key: getattr(case, key) or getattr(config, key) for key in keys}) if keys else case


def _inputs(edit: CaseEdit) -> Iterator[_Change]:
    old, new = edit.old.inputs, edit.new.inputs
    if len(old) != len(new):
        yield _Change("the number of turns was changed", len(old), len(new), edit.new.where)
    for before, now in zip(old, new, strict=False):
        for change in weakened_keys(before, now):
            yield _Change(f"`{change.key}` was edited", change.old, change.new, now.places.of(change.route[0]))


def _checks(edit: CaseEdit) -> Iterator[_Change]:
    lost = [pair for pair, successors in zip(edit.old_checks, edit.successors, strict=True) if not successors]
    yield from (_describe(turn, check, edit) for turn, check in lost)
    if not any(isinstance(part, ToolsUsed | NoExtraCalls) for _, check in lost for part in check.parts()):
        for guard, old, new in guards(edit):
            if check := first_to_allow_more(guard, old, new):
                was, now = (list(map(str, guard.allowed(peers))) for peers in (old, new))
                yield _Change("`tools_used` lets more calls past `no_extra_calls`", was, now, check.where)


def _describe(turn: int | None, check: Check, edit: CaseEdit) -> _Change:
    """What became of a check that has no successor."""
    old, new, is_rule = edit.old, edit.new, _is_among(check, edit.old.rules)
    if is_rule and check.modifiers.label in (new.except_ or ()):
        return _Change("`except` was changed", old.except_, new.except_, new.places.of("except"))
    rivals = [each for its_turn, each in edit.new_checks if its_turn == turn and each.key == check.key]
    rivals.sort(key=lambda each: _is_among(each, new.rules) != is_rule)
    same_value = [each for each in rivals if each.value == check.value]
    edited = [each for each in rivals if not any(each.value == other.value for _, other in edit.old_checks)]
    if not (rival := next(iter(same_value + edited), None)):
        where = edit.new_config.where("expect") if is_rule else new.where
        return _Change(f"the check `{check.key}` was removed", check, None, where, is_rule)
    is_suite_wide = is_rule and _is_among(rival, new.rules) and old.gate == new.gate
    if old.gates(check) and not new.gates(rival) and same_value:
        return _Change(f"`{check.key}` is no longer a gate", "gate: true", "gate: false", rival.where, is_suite_wide)
    return _Change(f"`{check.key}` was changed", check, rival, rival.where, is_suite_wide)


def _is_among(check: Check, checks: list[Check]) -> bool:
    return any(check is each for each in checks)


def _heavy_checks(edit: CaseEdit) -> Iterator[_Change]:
    """The new checks that outweigh every old one in their mean, and so could drown out a miss."""
    old, new = ([check for _, check in checks] for checks in (edit.old_checks, edit.new_checks))
    for check in new:
        if check.modifiers.soft or not (edit.new.min_score or check.metric in edit.new_config.thresholds):
            continue
        weights = [each.modifiers.weight for each in old if each.metric == check.metric or edit.new.min_score]
        if weights and check.modifiers.weight > max(weights) and _copies(check, new) > _copies(check, old):
            yield _Change(
                "a new check outweighs the others in their mean",
                f"weight: {max(weights):g}",
                check,
                check.where,
                _is_among(check, edit.new.rules),
            )


def _copies(check: Check, checks: list[Check]) -> int:
    return sum((each.key, each.value) == (check.key, check.value) for each in checks)
