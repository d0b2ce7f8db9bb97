"""Checks on which tools were called, with what, and in what order."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from evalgate.checks.base import EXCERPT, DirectCheck, Outcome, Subject, Yes
from evalgate.checks.pairing import Pairing
from evalgate.checks.subset import differences, includes, same
from evalgate.common.errors import MissingEvidence
from evalgate.common.text import as_text, count, listing, quote
from evalgate.parsing.shapes import FreeForm, OneOrMore, Shape, Text, listed
from evalgate.record.reply import ToolCall

_TRUE_WORDS, _FALSE_WORDS = ("true", "yes", "on"), ("false", "no", "off")


def _tool_name(name: str) -> str:
    """A guardrail on a name that no tool has would forbid nothing."""
    if name.lower() in _TRUE_WORDS + _FALSE_WORDS or "," in name:
        raise ValueError(f"expected a tool's name, or a list such as [find, pay], got {quote(name, 60)}")
    return name


ToolName = Annotated[Text, AfterValidator(_tool_name)]


class Wanted(Shape):
    """A call that the agent should make."""

    name: ToolName
    args: dict[str, FreeForm] | None = None
    status: Literal["ok", "error", "any"] = "ok"
    times: Annotated[int, Field(ge=0)] | None = None

    @property
    def calls_needed(self) -> int:
        return 1 if self.times is None else self.times

    def fitting(self, calls: Sequence[ToolCall]) -> list[int]:
        return [index for index, call in enumerate(calls) if call.name == self.name and not self.objections(call)]

    def objections(self, call: ToolCall) -> list[str]:
        """Why a call to this tool is not the one wanted."""
        if self.args and call.args is None:
            raise MissingEvidence(f"the agent did not report the arguments of `{call.name}`; have it return `args`")
        found = list(differences(self.args, call.args)) if self.args else []
        if self.status not in (call.status, "any"):
            ending = {"ok": "succeeded", "unanswered": "has no result"}.get(call.status)
            found.append(f"it {ending or 'failed with ' + quote(as_text(call.result), 120)}")
        return found

    def implies(self, other: "Wanted") -> bool:
        if other.times is not None:
            alike = (self.name, self.status, self.times) == (other.name, other.status, other.times)
            return alike and same(self.args or {}, other.args or {})
        same_call = self.name == other.name and other.status in (self.status, "any")
        return same_call and self.calls_needed > 0 and includes(self.args or {}, other.args or {})

    def __str__(self) -> str:
        status = {"ok": "", "error": " that fails", "any": " with any result"}[self.status]
        times = "" if self.times is None else f" exactly {count(self.times, 'time')}"
        return f"{self.name}{f'({quote(self.args, EXCERPT)})' if self.args else ''}{status}{times}"


def _show(call: ToolCall) -> str:
    return f"{call.name}({quote(call.args, EXCERPT) if call.args else ''})"


def _show_all(calls: Iterable[ToolCall]) -> str:
    return listing([_show(call) for call in calls], 3)


def _named(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


class ToolsUsed(DirectCheck):
    """Each entry, a name or `{name, args, status, times}`, has a call of its own. The score is the share matched."""

    key = "tools_used"
    default_metric = "tool_use"
    value: OneOrMore[Annotated[Wanted, BeforeValidator(_named, json_schema_input_type=str | Wanted)]]

    def tools(self) -> list[str]:
        return [wanted.name for wanted in self.value]

    def score(self, subject: Subject) -> Outcome:
        calls, pairing = subject.tool_calls, Pairing()
        unmet = []
        for wanted in self.value:
            fitting = wanted.fitting(calls)
            if wanted.times not in (None, len(fitting)) or not pairing.claim(fitting, wanted.calls_needed):
                unmet.append(wanted)
        messages = (f"expected {wanted}\ngot {_instead(wanted, calls, pairing)}" for wanted in unmet)
        return Outcome(1 - len(unmet) / len(self.value), "\n".join(messages))

    def asks_as_much(self, other: Self) -> bool:
        pairing = Pairing()
        covers = ([index for index, new in enumerate(self.value) if new.implies(old)] for old in other.value)
        return all(map(pairing.claim, covers)) and (self.at_least == 1 or len(self.value) == len(other.value))


def _instead(wanted: Wanted, calls: Sequence[ToolCall], pairing: Pairing) -> str:
    """What the agent did in place of a wanted call."""
    fitting = wanted.fitting(calls)
    if fitting and wanted.times not in (None, len(fitting)):
        return count(len(fitting), "such call")
    spare = [call for index, call in enumerate(calls) if call.name == wanted.name and index not in pairing]
    if near := [objections for objections in map(wanted.objections, spare) if objections]:
        return f"a call to `{wanted.name}` where {listing(min(near, key=len), 4, '; ')}"
    if same_name := [call for call in calls if call.name == wanted.name]:
        return f"no such call, beside those that other entries asked for: {_show_all(same_name)}"
    others = list(dict.fromkeys(call.name for call in calls))
    return f"no call to `{wanted.name}`; the agent called {listing(others, 10) or 'no tool'}"


class _Guardrail(DirectCheck):
    default_metric = "guardrails"
    forbids = True

    def tools(self) -> list[str]:
        return self.value if isinstance(self.value, list) else []


class ToolsNotUsed(_Guardrail):
    """None of these tools is called. A failed attempt counts as a call."""

    key = "tools_not_used"
    itemwise = True
    value: OneOrMore[ToolName]

    def score(self, subject: Subject) -> Outcome:
        if not (called := [call for call in subject.tool_calls if call.name in self.value]):
            return Outcome(1)
        names = ", ".join(dict.fromkeys(f"`{call.name}`" for call in called))
        return Outcome(0, f"expected no call to {names}\ngot {_show_all(called)}")


class NoTools(_Guardrail):
    """No tool is called at all."""

    key = "no_tools"
    value: Yes

    def score(self, subject: Subject) -> Outcome:
        calls = subject.tool_calls
        return Outcome(0, f"expected no tool call\ngot {_show_all(calls)}") if calls else Outcome(1)


def _none_for_every_tool(value: Any) -> Any:
    word = str(value).lower()
    if word in _FALSE_WORDS:
        raise ValueError("expected tool names or true, got false, which checks nothing; remove the line")
    return None if word in _TRUE_WORDS else listed(value)


class NoExtraCalls(_Guardrail):
    """Each successful call to these tools (`true`: to any) is one that a `tools_used` asked for."""

    key = "no_extra_calls"
    value: Annotated[
        OneOrMore[ToolName] | None,
        BeforeValidator(_none_for_every_tool, json_schema_input_type=Literal[True] | str | list[str]),
    ]

    def watches(self, tool: str) -> bool:
        return self.value is None or tool in self.value

    def allowed(self, peers: Iterable[object]) -> list[Wanted]:
        """The entries that each let a call to a watched tool through."""
        entries = (wanted for peer in peers if isinstance(peer, ToolsUsed) for wanted in peer.value)
        return [wanted for wanted in entries if self.watches(wanted.name) and wanted.status != "error"]

    def score(self, subject: Subject) -> Outcome:
        calls = [call for call in subject.tool_calls if call.status == "ok" and self.watches(call.name)]
        pairing = Pairing()
        for wanted in self.allowed(subject.peers):
            fitting = wanted.fitting(calls)
            for _ in range(min(wanted.calls_needed, len(fitting))):
                pairing.claim(fitting)
        if not (extra := [call for index, call in enumerate(calls) if index not in pairing]):
            return Outcome(1)
        return Outcome(0, f"expected only the calls that `tools_used` asks for\ngot also {_show_all(extra)}")

    def asks_as_much(self, other: Self) -> bool:
        return self.value is None or (other.value is not None and set(other.value) <= set(self.value))


class ToolOrder(_Guardrail):
    """No call to a later tool comes before a successful call to each earlier one."""

    key = "tool_order"
    value: OneOrMore[ToolName]

    @field_validator("value")
    @classmethod
    def _an_order(cls, names: list[str]) -> list[str]:
        if len(names) < 2 or len(set(names)) < len(names):
            raise ValueError(f"expected two or more different tools, got {quote(names)}")
        return names

    def score(self, subject: Subject) -> Outcome:
        succeeded: set[str] = set()
        for number, call in enumerate(subject.tool_calls, start=1):
            earlier = self.value[: self.value.index(call.name)] if call.name in self.value else []
            if skipped := [f"`{name}`" for name in earlier if name not in succeeded]:
                expected = f"a successful call to {', '.join(skipped)} before `{call.name}`"
                return Outcome(0, f"expected {expected}\ngot {_show(call)} first, as call {number}")
            if call.status == "ok":
                succeeded.add(call.name)
        return Outcome(1)

    def asks_as_much(self, other: Self) -> bool:
        return [name for name in self.value if name in other.value] == other.value
