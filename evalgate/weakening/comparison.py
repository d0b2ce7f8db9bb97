"""Compares a suite with itself at an earlier revision, as data. What is not provably as strict is a weakening.

Adding a case or a check is stricter in itself. Whether it hides a miss in a mean shows only once there are scores.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from evalgate.agents.base import Agent
from evalgate.checks.budget import MaxCostUsd
from evalgate.common.errors import UsageError
from evalgate.common.shapes import Facility
from evalgate.record.run import BaseCase, BaseCheck, BaseMeans, Enforcement, Selection, Weakening
from evalgate.regression.matching import CaseKey, match_cases
from evalgate.suite.loader import Suite, load_suite
from evalgate.suite.selection import fits_tags
from evalgate.suite.trees import Revision
from evalgate.weakening.former import former_path
from evalgate.weakening.keys import weakened_keys, weaker
from evalgate.weakening.scorers import edited_scorers
from evalgate.weakening.strictness import case_weakenings
from evalgate.weakening.successors import CaseEdit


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


@dataclass
class SuiteChanges:
    """The weakenings, and whether they block.

    The base's setting applies, so a change cannot switch itself to `warn`.
    """

    found: list[Weakening]
    weakening: Enforcement = "block"
    regression: Enforcement = "block"
    base_means: BaseMeans | None = None
    former_name: str | None = None
    lowered_cap: Weakening | None = None


def compare_with(
    new: Suite, revision: Revision, selection: Selection | None = None, was_at: Path | None = None
) -> SuiteChanges | None:
    """Compare the suite with its version at the revision, or return None if it has none.

    `was_at` is the config's path according to the baseline.
    """
    selection = selection or Selection()
    if (old_path := former_path(new.config, new.tree, revision, was_at)) is None:
        return None
    try:
        old = load_suite(old_path, revision)
    except UsageError as error:
        message = "the suite at the base revision does not load, so nothing shows that this one is as strict"
        return SuiteChanges([weaker(message, str(error.problems[0]), None, new.config.where())])
    edits = _edits(old, new)
    found = [
        *_settings(old, new),
        *_thresholds(old, new),
        *edited_scorers(old, new, revision.top),
        *_cases(old, edits.values(), selection.skip_tags),
    ]
    found = list({repr(each): each for each in found}.values())  # list a suite-wide rule once, not for each case
    if revision.caveat:
        found = [replace(each, message=f"{each.message} ({revision.caveat})") for each in found]
    regression = "block" if "block" in (old.config.regression, new.config.regression) else new.config.regression
    means = base_means(old, new, edits, selection)
    return SuiteChanges(found, old.config.weakening, regression, means, old.config.name, _lowered_cap(old, new))


def _lowered_cap(old: Suite, new: Suite) -> Weakening | None:
    """The weakening to list if a lowered `max_cost_usd` later leaves no money to confirm a regression."""
    before, now = old.config.max_cost_usd, new.config.max_cost_usd
    if now is None or (before is not None and now >= before):
        return None
    message = "`max_cost_usd` was lowered, and left too little for the trials that would settle a doubt"
    return weaker(message, before or "no cap", now, new.config.where("max_cost_usd"))


def _settings(old: Suite, new: Suite) -> Iterator[Weakening]:
    for change in weakened_keys(old.config, new.config, _facilities(old)):
        where = new.config.where(*change.route)
        if isinstance(change.old, Agent) and isinstance(change.new, Agent):  # its headers and URL may hold secrets
            yield weaker("the agent is of another kind", change.old.kind, change.new.kind, where)
        else:
            yield weaker(f"`{change.key}` was changed", change.old, change.new, where)


def _facilities(suite: Suite) -> set[Facility]:
    checks = [part for case in suite.cases for part in case.parts()]
    needs = {need for check in checks for need in check.needs}
    used: dict[Facility, bool] = {
        "judge": "judge" in needs or any(case.has_model_as_user for case in suite.cases),
        "embeddings": "embedder" in needs,
        "prices": bool(suite.config.max_cost_usd or suite.config.limits.cost_usd)
        or any(isinstance(check, MaxCostUsd) for check in checks),
    }
    return {facility for facility in used if used[facility]}


def _thresholds(old: Suite, new: Suite) -> Iterator[Weakening]:
    lowest_bar: dict[str, float] = {}  # with no threshold, each check has only its own `at_least` to reach
    for check in (check for case in old.cases for _, check in case.checks if not check.modifiers.soft):
        lowest_bar[check.metric] = min(check.at_least, lowest_bar.get(check.metric, 1))
    for metric, bar in lowest_bar.items():
        before, now = old.config.thresholds.get(metric), new.config.thresholds.get(metric)
        where = new.config.where("thresholds", metric)
        if before is None and now is not None and now < 1:
            yield weaker(f"`{metric}` got a threshold", "every check had to pass", now, where)
        elif before is not None and now is not None and now < before:
            yield weaker(f"the threshold of `{metric}` was lowered", before, now, where)
        elif before and now is None and new.config.block_on == "regression":
            yield weaker(f"the threshold of `{metric}` was removed", before, "only a regression blocks", where)
        elif before is not None and now is None and bar < before:
            yield weaker(f"the threshold of `{metric}` was removed", before, f"a check passes at {bar:g}", where)


def _edits(old: Suite, new: Suite) -> dict[str, CaseEdit]:
    """The old and new version of each matched case, keyed by its new name."""
    matches = match_cases(map(CaseKey.of, old.cases), map(CaseKey.of, new.cases))
    old_cases = {case.name: case for case in old.cases}
    paired = (case for case in new.cases if case.name in matches)
    return {case.name: CaseEdit(old_cases[matches[case.name].name], case, old.config, new.config) for case in paired}


def _cases(old: Suite, edits: Iterable[CaseEdit], skip_tags: Collection[str]) -> Iterator[Weakening]:
    by_old_name = {edit.old.name: edit for edit in edits}
    for case in old.cases:
        if case.name in by_old_name:
            yield from case_weakenings(by_old_name[case.name], skip_tags)
        else:
            prompt = case.inputs[0].prompt if case.inputs else case.name
            yield weaker(f"the case `{case.name}` was removed", prompt, None, case.where, case.name)
