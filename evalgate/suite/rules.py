"""What must hold across a case's keys, and across the whole suite."""

from collections.abc import Iterator, Sequence

from evalgate.checks import CHECKS
from evalgate.common.errors import Problem
from evalgate.common.text import nearest, suggest
from evalgate.suite.cases import Case
from evalgate.suite.config import Config


def case_problems(case: Case) -> Iterator[Problem]:
    checks = [check for _, check in case.checks()]
    if case.run and case.turns:
        yield Problem("a case has either `run` or `turns`, not both", case.places.of("turns"))
    if not checks:
        yield Problem(f"`{case.name}` has no check, so it could never fail; add `expect`", case.places.of())
    elif case.quarantine and (case.gate or any(map(case.gates, checks))):
        yield Problem("a `gate` cannot be quarantined; remove one of the two", case.places.of("quarantine"))
    elif all(check.modifiers.soft for check in checks) and (case.gate or case.min_score is not None):
        key = "gate" if case.gate else "min_score"
        yield Problem(f"`{key}` has nothing to go by, as every check of this case is `soft`", case.places.of(key))


def name_problems(cases: Sequence[Case]) -> Iterator[Problem]:
    first_with: dict[str, Case] = {}
    for case in cases:
        if (first := first_with.setdefault(case.name, case)) is not case:
            yield Problem(f"the name `{case.name}` is taken by the case at {first.where}; rename one", case.where)


def suite_problems(config: Config, cases: Sequence[Case], *, complete: bool) -> Iterator[Problem]:
    """Unless the suite is `complete`, a case that failed to load may be what defines a threshold's metric."""
    metrics = {kind.default_metric for kind in CHECKS.values()}
    for case in cases:
        if not case.inputs and config.agent.kind != "transcripts":
            yield Problem(f"`{case.name}` has no `run`; give it `run: {{prompt: ...}}`", case.places.of())
        metrics.update(check.metric for _, check in case.checks())
        yield from tool_problems(config, case)
    for name in config.thresholds:
        if name not in metrics and (complete or nearest(name, metrics)):
            message = f"there is no metric `{name}`; {suggest(name, sorted(metrics))}"
            yield Problem(message, config.where("thresholds", name))


def tool_problems(config: Config, case: Case) -> Iterator[Problem]:
    if known := config.tools:
        for _, check in case.checks():
            for tool in (tool for tool in check.tools() if tool not in known):
                yield Problem(f"`{tool}` is not among the config's `tools`; {suggest(tool, known)}", check.where)
