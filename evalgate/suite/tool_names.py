"""The tools that checks name, against those that the agent has. A guardrail on a wrong name forbids nothing."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from evalgate.checks.tool_names import could_name_a_tool, names_tool, spellings
from evalgate.common.errors import Problem
from evalgate.common.text import listing, quote, suggest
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
