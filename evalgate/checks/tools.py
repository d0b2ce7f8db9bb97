"""The check that demands tool calls."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import BeforeValidator

from evalgate.checks.base import DirectCheck, Outcome, Subject
from evalgate.checks.calls import require_every_call, require_outcomes, show_calls
from evalgate.checks.differences import likenesses
from evalgate.checks.entries import Wanted, as_entry, word_misses
from evalgate.checks.pairing import Pairing
from evalgate.common.text import count, listing
from evalgate.parsing.shapes import OneOrMore
from evalgate.record.reply import ToolCall


class ToolsUsed(DirectCheck):
    """Each entry, a name or `{name, args, status, times}`, has a call of its own. The score is the share matched."""

    key = "tools_used"
    default_metric = "tool_use"
    can_be_slow = True
    value: OneOrMore[Annotated[Wanted, BeforeValidator(as_entry, json_schema_input_type=str | Wanted)]]

    def tools(self) -> list[str]:
        return [wanted.name for wanted in self.value]

    def score(self, subject: Subject) -> Outcome:
        calls, pairing = subject.tool_calls, Pairing()
        unmet = []
        for wanted in self.value:
            fitting = wanted.fitting(calls)
            miscounted = wanted.times not in (None, len(fitting)) or wanted.uncountable(calls)
            if miscounted or not pairing.claim(fitting, wanted.calls_needed):
                unmet.append(wanted)
        counted = [wanted for wanted in self.value if wanted.times is not None]
        unanswered = [call for call in calls if call.outcome_unseen]
        for wanted in (wanted for wanted in (*unmet, *counted) if wanted.status != "any"):
            require_outcomes(unanswered[index] for index in wanted.fits(unanswered, ["any"]))
        if counted and not unmet:
            require_every_call(subject)
        message = word_misses(unmet, lambda wanted: f"expected {wanted}\ngot {_instead(wanted, calls, pairing)}")
        return Outcome(1 - len(unmet) / len(self.value), message)

    def asks_as_much(self, other: Self) -> bool:
        pairing = Pairing()
        covers = ([index for index, new in enumerate(self.value) if new.implies(old)] for old in other.value)
        return all(map(pairing.claim, covers)) and (self.at_least == 1 or len(self.value) == len(other.value))


def _instead(wanted: Wanted, calls: Sequence[ToolCall], pairing: Pairing) -> str:
    """What the agent did in place of a wanted call."""
    fitting, named = wanted.fitting(calls), wanted.named(calls)
    if fitting and wanted.times not in (None, len(fitting)):
        return f"{count(len(fitting), 'such call')}: {show_calls(calls[index] for index in fitting)}"
    if call := wanted.uncountable(calls):
        return f"a call to `{call.name}` where {listing(list(likenesses(wanted.args, call.args)), 4, '; ')}"
    spare = (calls[index] for index in named if index not in pairing)
    if near := [(call.name, objections) for call in spare if (objections := wanted.objections(call))]:
        name, objections = min(near, key=lambda each: len(each[1]))
        return f"a call to `{name}` where {listing(objections, 4, '; ')}"
    if named:
        return f"no such call, beside those that other entries asked for: {show_calls(calls[index] for index in named)}"
    others = list(dict.fromkeys(call.name for call in calls))
    return f"no call to `{wanted.name}`; the agent called {listing(others, 10) or 'no tool'}"
