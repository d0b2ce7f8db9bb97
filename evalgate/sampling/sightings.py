"""What shows only across trials: which models the agent used, and which tools it called."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from evalgate.checks.tool_names import names_tool, spellings
from evalgate.common.text import count, listing
from evalgate.record.run import Notice
from evalgate.record.trial import Trial
from evalgate.suite.cases import Case
from evalgate.suite.config import Config
from evalgate.trial.exchanges import exchanges


@dataclass
class Sightings:
    models: set[str] = field(default_factory=set)
    tools: set[str] = field(default_factory=set)
    conversations: set[str] = field(default_factory=set)  # the cases in which the agent replied more than once

    def add(self, trial: Trial) -> None:
        for turn in trial.turns:
            reply = turn.reply
            if len(trial.turns) > 1 or (reply.messages and len(exchanges(turn)) > 1):
                self.conversations.add(trial.case)
            self.models.update(filter(None, [reply.model, *reply.usage_by_model]))
            for call in reply.tool_calls or ():
                self.tools.add(call.name)

    def likely_typos(self, cases: Iterable[Case]) -> Iterator[Notice]:
        """Warn of tool names one typo away from a called tool, since a misspelt guardrail forbids nothing."""
        tools = sorted({spelling for tool in self.tools for spelling in spellings(tool)})
        seen = set(tools)
        parts = (part for case in cases for part in case.parts()) if tools else ()
        for check in (part for part in parts if part.forbids or part.modifiers.evidence):
            for name in check.tools():
                is_sound = name in seen or "*" in name
                called = () if is_sound else (tool for tool in tools if _may_mean(name, tool))
                seen.add(name)
                if tool := next(iter(called), None):
                    message = f"`{check.key}` names `{name}`, which the agent never called; did you mean `{tool}`?"
                    yield Notice(message=message, level="warning", file=check.where.file, line=check.where.line)

    def unlisted_tools(self, config: Config, cases: Iterable[Case]) -> Iterator[Notice]:
        """Warn of calls to tools that the config does not list, since a new name gets past guardrails on the old."""
        known = config.tools or ()
        unlisted = [f"`{tool}`" for tool in sorted(self.tools) if not any(names_tool(name, tool) for name in known)]
        if unlisted and any(part.forbids and part.tools() for case in cases for part in case.parts()):
            message = (
                f"The config's `tools` lacks {listing(unlisted)}, which the agent called. A guardrail does not follow "
                "a tool that is renamed or added: see that yours cover it, and then add it to `tools`."
            )
            where = config.where("tools")
            yield Notice(message=message, level="warning", file=where.file, line=where.line)

    def narrow_guardrails(self, cases: Iterable[Case]) -> Iterator[Notice]:
        """Point out guardrails with no `scope` on a conversation, which read only its last reply."""
        found = [
            (case.name, part)
            for case in cases
            if case.name in self.conversations
            for check in case.expect or ()
            for part in check.parts()
            if part.forbids and "scope" in part.special_modifiers - part.modifiers.model_fields_set
        ]
        if found:
            names, check = list(dict.fromkeys(name for name, _ in found)), found[0][1]
            message = (
                f"`{check.key}` read only the last reply of {count(len(names), 'conversation')}: {listing(names)}. "
                "Add `scope: conversation` or `scope: all` to read every reply, or `scope: reply` if that is meant."
            )
            yield Notice(message=message, file=check.where.file, line=check.where.line)


def _may_mean(name: str, tool: str) -> bool:
    """A name with a server's prefix does not name a tool that is called without one."""
    return tool in spellings(name) or _one_typo_apart(name, tool)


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
