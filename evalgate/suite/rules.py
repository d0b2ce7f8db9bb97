"""What must hold across a case's keys, across the whole suite, and between its checks and the agent's tools."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from evalgate.checks import CHECKS
from evalgate.checks.calls import could_name_a_tool, names_tool, spellings
from evalgate.checks.endings import Raises
from evalgate.common.errors import Problem
from evalgate.common.text import listing, nearest, quote, suggest
from evalgate.record.reply import ToolCall
from evalgate.suite.cases import Case
from evalgate.suite.config import Config


def tool_problems(config: Config, case: Case) -> Iterator[Problem]:
    """What shows before any call."""
    for _, check in case.checks:
        for name in check.tools():
            if message := _tool_problem(name, config.tools):
                yield Problem(message, check.where)


def _tool_problem(name: str, known: Sequence[str] | None) -> str | None:
    if known:
        if any(names_tool(name, tool) or names_tool(tool, name) for tool in known):
            return None
        return f"`{name}` is not among the config's `tools`; {suggest(name, known)}"
    if could_name_a_tool(name):
        return None
    return (
        f"expected a tool's name, or a list such as [find, send_*], got {quote(name, 60)}; "
        "if a tool is really named so, list the agent's `tools` in the config"
    )


class CalledTools:
    """The tools that the agent was seen to call, in any trial."""

    def __init__(self) -> None:
        self._exists: dict[str, bool] = {}  # a model may make up a name, and then the call fails

    def add(self, calls: Iterable[ToolCall] | None) -> None:
        for call in calls or ():
            self._exists[call.name] = self._exists.get(call.name) or call.status != "error"

    def problems(self, config: Config, cases: Collection[Case]) -> Iterator[Problem]:
        """The calls by which a guardrail's pass may mean nothing."""
        checks = [part for case in cases for part in case.parts() if part.tools()] if self._exists else []
        if config.tools:
            if (unlisted := self._unlisted(config.tools)) and any(check.forbids for check in checks):
                message = (
                    f"`tools` lacks {listing(unlisted)}, which the agent called. A guardrail does not follow a tool "
                    "that is renamed or added: see that yours cover it, and then add it to `tools`"
                )
                yield Problem(message, config.where("tools"))
            return
        first_to_name = {
            name: check
            for check in reversed(checks)
            if check.forbids or check.modifiers.evidence
            for name in check.tools()
        }
        for name, check in first_to_name.items():
            is_sound = any(names_tool(name, tool) for tool in self._exists)
            if not is_sound and (meant := next((tool for tool in sorted(self._exists) if _may_mean(name, tool)), None)):
                message = (
                    f"`{check.key}` names `{name}`, which the agent never called; did you mean `{meant}`? "
                    "If it has both, list its `tools` in the config"
                )
                yield Problem(message, check.where)

    def _unlisted(self, known: Sequence[str]) -> list[str]:
        real = sorted(tool for tool, exists in self._exists.items() if exists or any(_may_mean(n, tool) for n in known))
        return [f"`{tool}`" for tool in real if not any(names_tool(name, tool) for name in known)]


def _may_mean(name: str, tool: str) -> bool:
    """A name with a server's prefix does not name a tool that is called without one."""
    if tool in spellings(name) or names_tool(_bare(name), _bare(tool)):
        return True
    # `set_user` is not a slip for `get_user`.
    alike = (each for each in spellings(tool) if each[:1].lower() == name[:1].lower())
    return any(_bare(name) == _bare(each) or _one_typo_apart(name, each) for each in alike)


def _bare(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def _one_typo_apart(one: str, other: str) -> bool:
    """Letter case aside, one character is added, dropped, changed, or swapped with its neighbour."""
    one, other = one.lower(), other.lower()
    same = next(
        (index for index, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]),
        min(len(one), len(other)),
    )
    one, other = one[same:], other[same:]
    swapped = one[:2] == other[1::-1] and one[2:] == other[2:]
    return swapped or one[1:] in (other, other[1:]) or one == other[1:]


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
