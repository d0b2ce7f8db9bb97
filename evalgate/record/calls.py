"""Which tools a case's trials called, now and in its history.

These fields are a stored format. They are tuples, so that the cases of a large run can share them.
"""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from evalgate.record.trial import Trial

ANY_OTHER = ""  # in a history, it stands for each tool that has no entry

# For each tool, its last trials as the binary digits after a leading 1, oldest first: 0 where it was called.
ToolHistory: TypeAlias = tuple[tuple[str, int], ...]


def packed(outcomes: Mapping[str, str], kept: Container[str] = ()) -> ToolHistory:
    """A tool that is like any other gets no entry, unless it is to be `kept`."""
    others = outcomes.get(ANY_OTHER, "")
    own = ((tool, each) for tool, each in sorted(outcomes.items()) if each != (others if tool else "") or tool in kept)
    return tuple((tool, int(f"1{each}", 2)) for tool, each in own)


def unpacked(history: ToolHistory) -> dict[str, str]:
    return {tool: f"{digits:b}"[1:] for tool, digits in history}


class Calls(NamedTuple):
    """The tools that one trial called in any of its tries, with or without success."""

    trial: int
    tools: tuple[str, ...]
    is_whole: bool  # otherwise it may have called others
    differs_in: tuple[str, ...] | None  # set if it repeats a stored trial; it is then evidence of these tools alone

    @property
    def tells(self) -> bool:
        return bool(self.is_whole or self.tools if self.differs_in is None else self.differs_in)

    def outcome(self, tool: str) -> str:
        """`0` if it called the tool, `1` if it did not, and nothing if it does not tell."""
        if self.differs_in is not None and tool not in self.differs_in:
            return ""
        return "0" if tool in self.tools else "1" if self.is_whole else ""


_shared = lru_cache(maxsize=1024)(Calls)


def calls_of(trial: Trial) -> Calls:
    replies = [turn.reply for each in (*trial.earlier, trial) for turn in each.turns]
    tools = {call.name for reply in replies for call in reply.tool_calls or ()} - {ANY_OTHER}
    is_whole = all(turn.reply.tool_calls is not None and not turn.reply.unseen_calls for turn in trial.turns)
    differs_in = () if trial.origin in ("reused", "graded") else trial.differs_in
    return _shared(trial.trial, tuple(sorted(tools)), is_whole and bool(trial.turns), differs_in)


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
