"""What must hold across a case's keys, and across the whole suite."""

from collections.abc import Iterator, Sequence

from evalgate.checks import CHECKS
from evalgate.checks.raising import Raises
from evalgate.common.errors import Problem
from evalgate.common.text import nearest, suggest
from evalgate.suite.cases import Case
from evalgate.suite.config import Config
from evalgate.suite.tool_names import tool_problems


def case_problems(case: Case) -> Iterator[Problem]:
    if case.run and case.turns:
        yield Problem("a case has either `run` or `turns`, not both", case.places.of("turns"))
    if case.user and case.turns:
        yield Problem("a case has either a `user` or `turns`, not both", case.places.of("turns"))
    if not (case.quarantine or case.gate or case.min_score is not None):
        return
    checks = [check for _, check in case.checks if not check.implicit]
    own = [check for check in checks if all(check is not rule for rule in case.rules)] if case.quarantine else []
    if case.quarantine and (case.gate or any(map(case.gates, own))):
        yield Problem("a `gate` cannot be quarantined; remove one of the two", case.places.of("quarantine"))
    elif checks and all(check.modifiers.soft for check in checks) and (case.gate or case.min_score is not None):
        key = "gate" if case.gate else "min_score"
        yield Problem(f"`{key}` has nothing to go by, as every check of this case is `soft`", case.places.of(key))


def name_problems(cases: Sequence[Case]) -> Iterator[Problem]:
    first_with: dict[str, Case] = {}
    for case in cases:
        if (first := first_with.setdefault(case.name, case)) is not case:
            yield Problem(f"the name `{case.name}` is taken by the case at {first.where}; rename one", case.where)


def suite_problems(config: Config, cases: Sequence[Case], *, complete: bool) -> Iterator[Problem]:
    """Unless the suite is `complete`, a case that failed to load may be what defines a threshold's metric."""
    has_python_agent = config.agent.kind == "python"
    can_answer = config.agent.kind != "transcripts"
    for case in cases:
        if case.user and not can_answer:
            yield Problem("a recorded agent cannot answer a played `user`; remove the key", case.places.of("user"))
        if can_answer and not (case.run or case.turns or case.user):
            yield Problem(f"`{case.name}` has no `run`; give it `run: {{prompt: ...}}`", case.places.of())
        if complete or config.expect is None:  # otherwise a rule that failed to load may be what is missing
            yield from _rule_problems(config, case)
        yield from tool_problems(config, case)
        if not has_python_agent:
            message = "`raises` needs a `python` agent; have any other kind return its error, and check the text"
            yield from (Problem(message, part.where) for part in case.parts() if isinstance(part, Raises))
    if config.thresholds:
        yield from _threshold_problems(config, cases, complete=complete)


def _threshold_problems(config: Config, cases: Sequence[Case], *, complete: bool) -> Iterator[Problem]:
    metrics = {check.metric for case in cases for _, check in case.checks}
    if not metrics.issuperset(config.thresholds):
        metrics |= {kind.default_metric for kind in CHECKS.values()}
    for name in config.thresholds:
        if name not in metrics and (complete or nearest(name, metrics)):
            message = f"there is no metric `{name}`; {suggest(name, sorted(metrics))}"
            yield Problem(message, config.where("thresholds", name))


def _rule_problems(config: Config, case: Case) -> Iterator[Problem]:
    if not case.rules and case.expect is None and all(step.expect is None for step in case.turns or ()):
        yield Problem(f"`{case.name}` has no check, so it could never fail; add `expect`", case.places.of())
    for label in case.except_ or ():
        labels = dict.fromkeys(rule.label for rule in config.expect or () if rule.label)
        if label not in labels:
            advice = suggest(label, labels) if labels else "give the rule a `label`, in the config's `expect`"
            yield Problem(f"`except`: no suite-wide rule has the label `{label}`; {advice}", case.places.of("except"))
