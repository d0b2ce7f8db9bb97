"""The check that every case with `tool_results` has."""

from collections import Counter
from typing import Any, Self

from evalgate.checks.base import PASSED, DirectCheck, Outcome, Subject
from evalgate.checks.calls import require_every_call, show_calls
from evalgate.checks.tool_names import names_tool
from evalgate.common.text import listing, quote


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
