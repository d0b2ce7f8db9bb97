"""Compares a suite with itself at an earlier revision, as data. What is not provably as strict is a weakening."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from evalgate.agents.base import Agent
from evalgate.baseline.findings import weaker
from evalgate.baseline.keys import weakened_keys
from evalgate.baseline.matching import CaseKey, match_cases
from evalgate.baseline.scorers import edited_scorers
from evalgate.baseline.strictness import CaseComparer
from evalgate.checks.base import JudgedCheck
from evalgate.checks.budget import MaxCostUsd
from evalgate.checks.similarity import SimilarTo
from evalgate.common.errors import UsageError
from evalgate.parsing.changes import Service
from evalgate.record.run import Enforcement, Weakening
from evalgate.suite.config import DEFAULT_FILES, find_config
from evalgate.suite.loader import Suite, load_suite
from evalgate.suite.trees import Revision


@dataclass
class Comparison:
    """The weakenings, and how strictly to take them: a change cannot excuse itself by asking for `warn`."""

    found: list[Weakening]
    weakening: Enforcement = "block"
    regression: Enforcement = "block"


def compare_with(
    new: Suite, revision: Revision, skip_tags: Collection[str] = (), was_at: Path | None = None
) -> Comparison | None:
    """None if the revision has no such config, here or where it `was_at`."""
    path = new.config.path
    spellings = [path.with_name(file.name) for file in DEFAULT_FILES] if path.name.startswith("evalgate.") else []
    if (
        old_path := next((each for each in (path, *spellings, was_at) if each and find_config(each, revision)), None)
    ) is None:
        return None
    try:
        old = load_suite(old_path, revision)
    except UsageError as error:
        message = "the suite at the base revision does not load, so nothing shows that this one is as strict"
        return Comparison([weaker(message, str(error.problems[0]), None, new.config.where())])
    found = [
        *_settings(old, new),
        *_thresholds(old, new),
        *edited_scorers(old, new, revision.top),
        *_cases(old, new, skip_tags),
    ]
    regression = "block" if "block" in (old.config.regression, new.config.regression) else new.config.regression
    return Comparison(found, old.config.weakening, regression)


def _settings(old: Suite, new: Suite) -> Iterator[Weakening]:
    for change in weakened_keys(old.config, new.config, _services(old)):
        where = new.config.where(*change.route)
        if isinstance(change.old, Agent) and isinstance(change.new, Agent):  # its headers and URL may hold secrets
            yield weaker("the agent is of another kind", change.old.kind, change.new.kind, where)
        else:
            yield weaker(f"`{change.key}` was changed", change.old, change.new, where)


def _services(suite: Suite) -> list[Service]:
    kinds = {type(check) for case in suite.cases for _, check in case.checks()}
    used: dict[Service, bool] = {
        "judge": any(issubclass(kind, JudgedCheck) for kind in kinds),
        "embeddings": SimilarTo in kinds,
        "prices": MaxCostUsd in kinds or suite.config.max_cost_usd is not None,
    }
    return [service for service in used if used[service]]


def _thresholds(old: Suite, new: Suite) -> Iterator[Weakening]:
    lowest_bar: dict[str, float] = {}  # with no threshold, each check has only its own `at_least` to reach
    for check in (check for case in old.cases for _, check in case.checks() if not check.modifiers.soft):
        lowest_bar[check.metric] = min(check.at_least, lowest_bar.get(check.metric, 1))
    for metric, bar in lowest_bar.items():
        before, now = old.config.thresholds.get(metric), new.config.thresholds.get(metric)
        where = new.config.where("thresholds", metric)
        if before is None and now is not None and now < 1:
            yield weaker(f"`{metric}` got a threshold", "every check had to pass", now, where)
        elif before is not None and now is not None and now < before:
            yield weaker(f"the threshold of `{metric}` was lowered", before, now, where)
        elif before is not None and now is None and bar < before:
            yield weaker(f"the threshold of `{metric}` was removed", before, f"a check passes at {bar:g}", where)


def _cases(old: Suite, new: Suite, skip_tags: Collection[str]) -> Iterator[Weakening]:
    comparer = CaseComparer(old.config, new.config, skip_tags)
    matches = match_cases(map(CaseKey.of, old.cases), map(CaseKey.of, new.cases))
    successors = {matches[case.name].name: case for case in new.cases if case.name in matches}
    for case in old.cases:
        if case.name in successors:
            yield from comparer.weakenings(case, successors[case.name])
        else:
            prompt = case.inputs[0].prompt if case.inputs else case.name
            yield weaker(f"the case `{case.name}` was removed", prompt, None, case.where, case.name)
