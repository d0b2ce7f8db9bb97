"""Checks on how a conversation went: an expected exception, and those that `user` and `tool_results` imply."""

import re
from collections import Counter
from typing import Annotated, Any, Self

from pydantic import AfterValidator

from evalgate.checks.base import EXCERPT, PASSED, DirectCheck, Outcome, Subject
from evalgate.checks.calls import names_tool, require_every_call, show_calls
from evalgate.common.text import count, listing, quote
from evalgate.record.reply import Reply


def _class_name(name: str) -> str:
    if not re.fullmatch(r"\w+(\.\w+)*", name) or name.lower() in ("true", "false"):
        raise ValueError(f"expected the name of an exception, such as ValueError, got {quote(name, 60)}")
    return name


class Raises(DirectCheck):
    """The agent raises this exception, or one that inherits from it. The checks beside it read its message."""

    key = "raises"
    default_metric = "exceptions"
    value: Annotated[str, AfterValidator(_class_name)]

    def expects(self, reply: Reply) -> bool:
        """Whether the reply is this exception. Only package and class are compared, as packages re-export classes."""
        wanted = self.value.split(".")
        paths = (name.split(".") for name in reply.raised)
        return any(path[-1] == wanted[-1] and (len(wanted) == 1 or path[0] == wanted[0]) for path in paths)

    def score(self, subject: Subject) -> Outcome:
        reply = subject.turns[-1].reply
        if self.expects(reply):
            return Outcome(1)
        got = f"`{reply.raised[0]}`:" if reply.raised else "the reply"
        return Outcome(0, f"expected the agent to raise `{self.value}`\ngot {got} {quote(reply.output, EXCERPT)}")


class TurnLimit(DirectCheck):
    """The user is done after at most this many turns."""

    key = "max_turns"
    default_metric = "conversation"
    implicit = True
    value: int

    @property
    def miss_is_final(self) -> bool:
        return True

    def score(self, subject: Subject) -> Outcome:
        if subject.unsent is None:
            return Outcome(1)
        expected = f"expected the user to be done within {count(self.value, 'turn')}"
        return Outcome(0, f"{expected}\ngot a further message, which was not sent: {quote(subject.unsent, EXCERPT)}")

    def asks_as_much(self, other: Self) -> bool:
        return self.value <= other.value


class StandInsUsed(DirectCheck):
    """The model was told each entry of `tool_results`. Otherwise the case did not test what it says."""

    key = "tool_results"
    default_metric = "tool_results"
    implicit = can_be_slow = True
    value: dict[str, list[Any]]

    def score(self, subject: Subject) -> Outcome:
        entries = [(tool, entry) for tool, of_tool in self.value.items() for entry in of_tool]
        uses = Counter[int]()
        for call in (call for call in subject.tool_calls if call.stood_in):
            left = [
                n for n, (tool, each) in enumerate(entries) if names_tool(tool, call.name) and uses[n] != each.times
            ]
            # The agent may report other arguments than the model sent.
            uses.update([n for n in left if entries[n][1].fits(call.args)][:1] or left[:1])
        unused = [
            f"`{tool}({quote(entry.args, 80)})`" if entry.args else f"`{tool}`"
            for number, (tool, entry) in enumerate(entries)
            if not uses[number]
        ]
        if not unused:
            return PASSED
        require_every_call(subject)
        got = show_calls(subject.tool_calls) or "no call"
        return Outcome(0, f"expected the model to be told the entry for {listing(unused)}\ngot {got}")

    def asks_as_much(self, other: Self) -> bool:
        return True  # an edit to `tool_results` is listed as one of the case's input
