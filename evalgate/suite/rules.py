"""What must hold across a case's keys, across the whole suite, and between its checks and the agent's tools."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from evalgate.checks import CHECKS
from evalgate.checks.calls import could_name_a_tool, names_tool, spellings
from evalgate.checks.endings import Raises
from evalgate.checks.tools import NoExtraCalls, NoTools
from evalgate.common.errors import Problem
from evalgate.common.text import listing, nearest, quote, suggest
from evalgate.record.reply import ToolCall
from evalgate.record.run import Reason, Run, Weakening
from evalgate.record.stored_trials import StoredTrials
from evalgate.record.traffic import Unoffered
from evalgate.record.trial import Trial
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
        self._offered: set[str] | None = None  # None unless calls were read from the wire
        self._heard_out: set[str] = set()  # the cases with a trial whose requests are all known

    def add(self, calls: Iterable[ToolCall] | None) -> None:
        for call in calls or ():
            self._exists[call.name] = self._exists.get(call.name) or call.status != "error"

    def add_offered(self, trial: Trial) -> None:
        if trial.traffic and trial.traffic.offered is not None:
            self._offered = {*(self._offered or ()), *trial.traffic.offered}
            if not (trial.error or trial.unfinished or trial.traffic.unseen):
                self._heard_out.add(trial.case)

    def _offered_then(self, baseline: StoredTrials) -> set[str]:
        """What the same cases offered in the baseline."""
        trials = (trial for case in sorted(self._heard_out) for trial in baseline.best(case).values())
        return {tool for trial in trials if trial.traffic for tool in trial.traffic.offered or ()}

    def enter_offered(
        self, run: Run, config: Config, cases: Iterable[Case], before: list[str] | None, baseline: StoredTrials | None
    ) -> None:
        """The wire shows only calls to the tools that a request offers. `before` are those of the stored run."""
        seen = {*(self._offered or ()), *self._exists}
        missing = {*(before or ())} - seen
        dropped = missing & self._offered_then(baseline) if missing and baseline else set()
        assumed = missing - dropped if _is_partial(run) else set()  # a case that did not run may offer them
        offered = seen | assumed
        if run.traffic and (self._offered is not None or (before is not None and _is_partial(run))):
            run.traffic.offered, run.traffic.assumed, run.traffic.dropped = map(sorted, (offered, assumed, dropped))
        has_stored_replies = run.kind == "grade" or any(case.reused for case in run.cases)
        if self._offered is None and not (has_stored_replies and before is not None):
            return
        checks = (
            part for case in cases for _, check in case.checks if not check.modifiers.soft for part in check.parts()
        )
        first_to_name = {
            name: check
            for check in reversed(list(checks))
            if check.forbids
            for name in check.tools() or ["*"] * isinstance(check, NoTools | NoExtraCalls)
        }
        unoffered = [
            Unoffered(
                check=check.key,
                tool=name,
                file=check.where.file,
                line=check.where.line,
                is_listed=bool(config.tools),  # `tool_problems` has refused any other name
                was_offered=_is_among(name, before or ()),
            )
            for name, check in first_to_name.items()
            if not _is_among(name, seen)  # another shard may find that an assumed one was dropped
        ]
        if run.traffic and run.selection.shard:
            run.traffic.unoffered = unoffered
        else:
            enter_unoffered(run, unoffered, offered)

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
            is_sound = _is_among(name, self._exists)
            if not is_sound and (meant := next((tool for tool in sorted(self._exists) if _may_mean(name, tool)), None)):
                message = (
                    f"`{check.key}` names `{name}`, which the agent never called; did you mean `{meant}`? "
                    "If it has both, list its `tools` in the config"
                )
                yield Problem(message, check.where)

    def _unlisted(self, known: Sequence[str]) -> list[str]:
        real = sorted(tool for tool, exists in self._exists.items() if exists or any(_may_mean(n, tool) for n in known))
        return [f"`{tool}`" for tool in real if not any(names_tool(name, tool) for name in known)]


def enter_unoffered(run: Run, guardrails: Iterable[Unoffered], offered: Collection[str]) -> None:
    """A guardrail that cannot fire is unknown, or a weakening if it could in the baseline."""
    for each in {each.tool: each for each in guardrails if not _is_among(each.tool, offered)}.values():
        is_dropped = run.traffic and _is_among(each.tool, run.traffic.dropped)
        if (each.is_listed and offered) or (each.was_offered and _is_partial(run) and not is_dropped):
            continue
        subject = f"`{each.check}` cannot fire, as no request to the model offered "
        subject += "a tool" if each.tool == "*" else f"`{each.tool}`"
        if each.was_offered:
            message = f"{subject}, which the baseline's did; if it has a new name, use that"
            weakening = Weakening(message=message, old=None, new=None, file=each.file, line=each.line)
            run.weakenings += [weakening] if weakening not in run.weakenings else []
            continue
        advice = (
            f"Correct the name, or list the agent's `tools` in the config; it offered {listing(sorted(offered))}"
            if offered
            else "If the agent's tools are in its prompt, or it has none, have it return `tool_calls` (`[]` for none)"
        )
        message = f"{subject}. {advice}."
        run.unchecked.append(Reason(kind="unknown", message=message, file=each.file, line=each.line))


def _is_among(name: str, tools: Iterable[str]) -> bool:
    return any(names_tool(name, tool) for tool in tools)


def _is_partial(run: Run) -> bool:
    """Whether some of the suite's requests were not made, other than for being in another shard."""
    chosen = run.selection
    is_short = any(case.reused or case.unfinished or (case.error and not case.quarantine) for case in run.cases)
    return bool(chosen.names or chosen.tags or chosen.skip_tags or run.kind in ("failed", "grade") or is_short)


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


def has_expect(case: Case) -> bool:
    return case.expect is not None or any(step.expect is not None for step in case.turns or ())


def unchecked_cases(config: Config, cases: Sequence[Case], *, complete: bool) -> Iterator[Problem]:
    for case in cases if complete or config.expect is None else ():
        if not (case.rules or has_expect(case)):
            advice = "add `expect`, or have `evalgate draft` write it"
            yield Problem(f"`{case.name}` has no check, so it could never fail; {advice}", case.places.of())


def _rule_problems(config: Config, case: Case) -> Iterator[Problem]:
    for label in case.except_ or ():
        labels = dict.fromkeys(rule.label for rule in config.expect or () if rule.label)
        if label not in labels:
            advice = suggest(label, labels) if labels else "give the rule a `label`, in the config's `expect`"
            yield Problem(f"`except`: no suite-wide rule has the label `{label}`; {advice}", case.places.of("except"))
