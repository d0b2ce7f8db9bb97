"""The checks that demand tool calls, and those that forbid them."""

import re
import sys
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, product
from math import isnan
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator

from evalgate.checks.base import Check, DirectCheck, Outcome, Subject, Yes
from evalgate.checks.calls import (
    FALSE_WORDS,
    TRUE_WORDS,
    Forbidden,
    ToolName,
    Wanted,
    arguments,
    as_entry,
    may_overlap,
    names_tool,
    require_every_call,
    require_outcomes,
    show_call,
    show_calls,
    word_misses,
)
from evalgate.checks.differences import likenesses
from evalgate.checks.pairing import Pairing
from evalgate.checks.subset import ABSENT
from evalgate.common.errors import MissingEvidence
from evalgate.common.shapes import OneOrMore, Shape, Text, listed
from evalgate.common.text import count, listing, quote
from evalgate.common.time_limit import enforce_time_limit
from evalgate.record.reply import Json, ToolCall
from evalgate.record.trial import reaches


class ToolsUsed(DirectCheck):
    """Each entry, a name or `{name, args, status, times}`, has a call of its own. The score is the share matched."""

    key = "tools_used"
    default_metric = "tool_use"
    can_be_slow = True
    value: OneOrMore[Annotated[Wanted, BeforeValidator(as_entry, json_schema_input_type=str | Wanted)]]

    def tools(self) -> list[str]:
        return [wanted.name for wanted in self.value]

    @property
    def demands(self) -> Sequence[object]:
        return self.value if self.at_least == 1 else ()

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
        return Outcome(1 - len(unmet) / len(self.value), message, unmet)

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


class _Guardrail(DirectCheck):
    default_metric = "guardrails"
    forbids = can_be_slow = True

    def tools(self) -> list[str]:
        return self.value if isinstance(self.value, list) else []

    @abstractmethod
    def breach(self, subject: Subject) -> Outcome | None:
        """The miss, if a call broke the rule."""

    def score(self, subject: Subject) -> Outcome:
        if miss := self.breach(subject):
            return miss
        require_every_call(subject)
        return Outcome(1)


class ToolsNotUsed(_Guardrail):
    """No call fits any entry, a name or `{name, args, status, times}`. A failed attempt counts as a call."""

    key = "tools_not_used"
    itemwise = True
    value: OneOrMore[Annotated[Forbidden, BeforeValidator(as_entry, json_schema_input_type=str | Forbidden)]]

    def tools(self) -> list[str]:
        return [forbidden.name for forbidden in self.value]

    @property
    def spans_turns(self) -> bool:
        return any(forbidden.calls_needed > 1 for forbidden in self.value)

    def breach(self, subject: Subject) -> Outcome | None:
        calls, broken, lacking = subject.tool_calls, [], None
        for forbidden in self.value:
            try:
                if offences := forbidden.offences(calls):
                    broken.append((forbidden, offences))
            except MissingEvidence as error:
                lacking = error
        if lacking and not broken:
            raise lacking
        message = word_misses(broken, lambda each: _offence(*each, calls))
        tools = [(each, calls[index].name) for each, offences in broken if "*" in each.name for index in offences]
        return Outcome(0, message, [forbidden for forbidden, _ in broken], tools) if broken else None

    def asks_as_much(self, other: Self) -> bool:
        return all(any(new.implies(old) for new in self.value) for old in other.value)


def _offence(forbidden: Forbidden, offences: Sequence[int], calls: Sequence[ToolCall]) -> str:
    message = f"expected {forbidden}\ngot {show_calls(calls[index] for index in offences)}"
    if not forbidden.args:
        return message
    reasons = list(likenesses(forbidden.args, calls[offences[0]].args))
    return f"{message}\nin call {offences[0] + 1}, {listing(reasons, 4, '; ')}"


class NoTools(_Guardrail):
    """No tool is called at all."""

    key = "no_tools"
    value: Yes

    def breach(self, subject: Subject) -> Outcome | None:
        calls = subject.tool_calls
        return _offending(calls, f"expected no tool call\ngot {show_calls(calls)}") if calls else None


def _offending(calls: Sequence[ToolCall], message: str) -> Outcome:
    return Outcome(0, message, parts=[(None, call.name) for call in calls])


def _none_for_every_tool(value: Any) -> Any:
    word = str(value).lower()
    if word in FALSE_WORDS:
        raise ValueError("expected tool names or true, got false, which checks nothing; remove the line")
    return None if word in TRUE_WORDS else listed(value)


class NoExtraCalls(_Guardrail):
    """Each successful call to these tools (`true`: to any) is one that a `tools_used` asked for."""

    key = "no_extra_calls"
    value: Annotated[
        OneOrMore[ToolName] | None,
        BeforeValidator(_none_for_every_tool, json_schema_input_type=Literal[True] | str | list[str]),
    ]

    @property
    def spans_turns(self) -> bool:
        return True

    def watches(self, tool: str) -> bool:
        return self.value is None or any(names_tool(name, tool) for name in self.value)

    def allowed(self, peers: Iterable[Check]) -> list[Wanted]:
        """The entries that may each let a call to a watched tool through."""
        parts = (part for peer in peers for part in peer.parts())
        entries = (wanted for part in parts if isinstance(part, ToolsUsed) for wanted in part.value)
        return [
            wanted
            for wanted in entries
            if wanted.status != "error" and any(may_overlap(name, wanted.name) for name in self.value or ["*"])
        ]

    def breach(self, subject: Subject) -> Outcome | None:
        calls = [call for call in subject.tool_calls if call.status == "ok" and self.watches(call.name)]
        extra = min((self._extra(calls, peers) for peers in self._choices(subject.peers)), key=len)
        if extra and not self.allowed(subject.peers):
            tools = " or ".join(f"`{name}`" for name in self.value) if self.value else "any tool"
            return _offending(extra, f"expected no successful call to {tools}\ngot {show_calls(extra)}")
        if extra:
            return _offending(
                extra, f"expected only the calls that `tools_used` asks for\ngot also {show_calls(extra)}"
            )
        require_outcomes(call for call in subject.tool_calls if self.watches(call.name))
        return None

    def _extra(self, calls: Sequence[ToolCall], peers: Iterable[Check]) -> list[ToolCall]:
        pairing = Pairing()
        for wanted in self.allowed(peers):
            pairing.claim_up_to(wanted.fitting(calls), wanted.calls_needed)
        return [call for index, call in enumerate(calls) if index not in pairing]

    def _choices(self, checks: Sequence[Check]) -> Iterator[list[Check]]:
        """Each set of checks whose calls could be allowed together.

        An `any_of` contributes one alternative at a time, or only the alternative that holds this check.
        """
        options = []
        for check in (check for check in checks if self.allowed([check])):
            own = [each for each in check.alternatives if any(part is self for peer in each for part in peer.parts())]
            options.append(
                [choice for each in own or check.alternatives for choice in self._choices(each)] or [[check]]
            )
        for chosen in product(*options):
            enforce_time_limit()
            yield list(chain.from_iterable(chosen))

    def asks_as_much(self, other: Self) -> bool:
        return all(map(self.watches, other.value or ["*"]))


class ToolOrder(_Guardrail):
    """No call to a later tool comes before a call to each earlier one has returned with success."""

    key = "tool_order"
    value: OneOrMore[ToolName]

    @field_validator("value")
    @classmethod
    def _an_order(cls, names: list[str]) -> list[str]:
        if len(names) < 2 or len(set(names)) < len(names):
            raise ValueError(f"expected two or more different tools, got {quote(names)}")
        return names

    @property
    def spans_turns(self) -> bool:
        return True

    def _step(self, tool: str) -> str | None:
        """The name in the order that stands for this tool. If several match, it is the most specific."""
        names = (name for name in self.value if names_tool(name, tool))
        return max(names, key=lambda name: ("*" not in name, len(name)), default=None)

    def breach(self, subject: Subject) -> Outcome | None:
        done_after: dict[str, int] = {}  # for each step, the last call that was sent before it had succeeded
        for number, call in enumerate(subject.tool_calls, start=1):
            if (step := self._step(call.name)) is None:
                continue
            earlier = self.value[: self.value.index(step)]
            if skipped := [name for name in earlier if done_after.get(name, number) >= number]:
                expected = f"a successful call to {', '.join(f'`{name}`' for name in skipped)} before `{call.name}`"
                when = f"sent before `{skipped[0]}` had returned" if skipped[0] in done_after else "first"
                return _offending([call], f"expected {expected}\ngot {show_call(call)} {when}, as call {number}")
            if call.status == "ok":
                done = number + call.overlaps
                done_after[step] = min(done, done_after.get(step, done))
        return None

    def asks_as_much(self, other: Self) -> bool:
        added = [name for name in self.value if name not in other.value]
        takes_over = any(may_overlap(name, old) for name in added for old in other.value)
        return not takes_over and [name for name in self.value if name in other.value] == other.value


class Total(Shape):
    name: ToolName
    arg: Text  # dots lead into it, and through its lists
    limit: Annotated[float, Field(ge=0, allow_inf_nan=False)]


class MaxTotal(_Guardrail):
    """The sum of an argument over a conversation's calls to a tool, `{name, arg, limit}`, is at most the limit."""

    key = "max_total"
    one_per_item = True
    value: Total

    def tools(self) -> list[str]:
        return [self.value.name]

    @property
    def spans_turns(self) -> bool:
        return True

    def breach(self, subject: Subject) -> Outcome | None:
        """A failed call changed nothing, and a negative amount makes no room for more."""
        name, arg, limit = self.value.name, self.value.arg, self.value.limit
        expected, total = f"expected the `{arg}` of all calls to `{name}` to total at most {limit:,.10g}", 0.0
        calls = [call for call in subject.tool_calls if names_tool(name, call.name) and call.status != "error"]
        for call in calls:
            for amount in _amounts(arguments(call), arg.split(".")):
                if type(amount) not in (int, float) or isnan(amount := min(amount, sys.float_info.max)):
                    got = "is missing" if amount is ABSENT else f"is {quote(amount, 60)}, which is no number"
                    return Outcome(0, f"{expected}\ngot {show_call(call)}, where it {got}")
                total += max(amount, 0)
        return None if reaches(limit, total) else Outcome(0, f"{expected}\ngot {total:,.10g}: {show_calls(calls)}")

    def asks_as_much(self, other: Self) -> bool:
        new, old = self.value, other.value
        return names_tool(new.name, old.name) and new.arg == old.arg and new.limit <= old.limit


def _amounts(value: Json, path: list[str]) -> Iterator[Json]:
    if isinstance(value, list):
        yield from (amount for item in value for amount in _amounts(item, path))
    elif path:
        yield from _amounts(value.get(path[0], ABSENT), path[1:]) if isinstance(value, dict) else [ABSENT]
    else:  # a `Decimal` reaches the record as text
        yield float(value) if isinstance(value, str) and re.fullmatch(r"-?[0-9]+\.[0-9]+", value) else value
