"""Notes which cases and checks each mean had at the base revision, so that the gate can work it out without the rest.

Adding a case or a check is stricter in itself. Whether it hides a miss in a mean shows only once there are scores.
"""

from collections.abc import Mapping

from evalgate.baseline.successors import CaseEdit
from evalgate.record.run import BaseCase, BaseCheck, BaseMeans, Selection
from evalgate.suite.loader import Suite
from evalgate.suite.selection import fits_tags


def base_means(old: Suite, new: Suite, edits: Mapping[str, CaseEdit], selection: Selection) -> BaseMeans | None:
    """What each mean was made of at the base revision, or None if none has changed. `edits` are keyed by new name."""
    thresholds, cases = old.config.thresholds, {}
    limits = [measure for measure, limit in old.config.limits if limit is not None]
    for case in new.cases:
        edit = edits.get(case.name)
        if edit is None or edit.old.quarantine or not fits_tags(edit.old, selection):
            in_a_mean = limits or any(check.metric in thresholds for _, check in case.checks)
            if in_a_mean and fits_tags(case, selection):
                cases[case.name] = BaseCase(is_new=True)
        elif (thresholds or edit.old.min_score) and not _weighs_the_same(edit):
            cases[case.name] = BaseCase(checks=_base_checks(edit), min_score=edit.old.min_score)
    return BaseMeans(thresholds=thresholds, limits=limits, cases=cases) if cases else None


def _weighs_the_same(edit: CaseEdit) -> bool:
    """Whether the old and the new checks pair up one to one, with the same metrics and weights."""
    before = [(check.metric, check.weight, list(check.successors.items())) for check in _base_checks(edit)]
    now = [
        (check.metric, check.modifiers.weight, [(position, 1.0)])
        for position, (_, check) in enumerate(edit.new_checks)
        if not check.modifiers.soft
    ]
    return sorted(before) == sorted(now)


def _base_checks(edit: CaseEdit) -> list[BaseCheck]:
    """A check that has no successor is left out, since it is listed as a weakening anyway."""
    return [
        BaseCheck(metric=check.metric, weight=check.modifiers.weight, successors=dict(successors))
        for (_, check), successors in zip(edit.old_checks, edit.successors, strict=True)
        if successors and not check.modifiers.soft
    ]
