"""Which tools a case's trials called, now and in its history.

These fields are a stored format. They are tuples, so that the cases of a large run can share them.
"""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from evalgate.record.trial import Trial

ANY_OTHER = ""  # in a history, it stands for each tool that has no entry
SUCCEEDS = " with success"  # after a tool's name, it stands for the tool's successful calls alone

# For each tool, its last trials as the binary digits after a leading 1, oldest first: 0 where it was called.
ToolHistory: TypeAlias = tuple[tuple[str, int], ...]


def tool_of(key: str) -> str:
    return key.removesuffix(SUCCEEDS)


def by_default(outcomes: Mapping[str, str], key: str) -> str:
    """The outcomes of a key that has no entry: a tool is like any other, and all its calls succeeded."""
    others = outcomes.get(ANY_OTHER, "") if key else ""
    return outcomes.get(tool_of(key), others) if key.endswith(SUCCEEDS) else others


def packed(outcomes: Mapping[str, str], kept: Container[str] = ()) -> ToolHistory:
    """What holds by default gets no entry, unless it is to be `kept`."""
    own = ((key, each) for key, each in sorted(outcomes.items()) if each != by_default(outcomes, key) or key in kept)
    return tuple((key, int(f"1{each}", 2)) for key, each in own)


def unpacked(history: ToolHistory) -> dict[str, str]:
    return {tool: f"{digits:b}"[1:] for tool, digits in history}


class Calls(NamedTuple):
    """The tools that one trial called in any of its tries, with or without success."""

    trial: int
    tools: tuple[str, ...]
    is_whole: bool  # otherwise it may have called others
    differs_in: tuple[str, ...] | None  # set if it repeats a stored trial; it is then evidence of these tools alone
    failed: tuple[str, ...] = ()  # those of `tools` to which no call succeeded

    @property
    def tells(self) -> bool:
        return bool(self.is_whole or self.tools if self.differs_in is None else self.differs_in)

    def outcome(self, key: str) -> str:
        """`0` if it called the tool, `1` if it did not, and nothing if it does not tell."""
        tool = tool_of(key)
        if self.differs_in is not None and key not in self.differs_in and tool not in self.differs_in:
            return ""
        return "0" if tool in self.tools and (key == tool or tool not in self.failed) else "1" if self.is_whole else ""


_shared = lru_cache(maxsize=1024)(Calls)


def calls_of(trial: Trial) -> Calls:
    replies = [turn.reply for each in (*trial.earlier, trial) for turn in each.turns]
    calls = [call for reply in replies for call in reply.tool_calls or ()]
    tools = {call.name for call in calls} - {ANY_OTHER}
    failed = tuple(sorted(tools - {call.name for call in calls if call.status == "ok" or call.outcome_unseen}))
    is_whole = all(turn.reply.tool_calls is not None and not turn.reply.unseen_calls for turn in trial.turns)
    differs_in = () if trial.origin in ("reused", "graded") else trial.differs_in
    return _shared(trial.trial, tuple(sorted(tools)), is_whole and bool(trial.turns), differs_in, failed)


@dataclass(slots=True, kw_only=True)
class ToolChange:
    """A tool that the agent now calls, or no longer calls, where chance does not explain that."""

    tool: str
    is_new: bool
    cases: list[str]
    trial: int  # of the first case; it shows the change
    called_before: int  # in so many of the `trials_before` that those cases' histories hold
    trials_before: int
    blocks: bool = False  # it is a new write, which is a regression
    succeeds: bool = False  # it was called before too, and the counts are of its successful calls
