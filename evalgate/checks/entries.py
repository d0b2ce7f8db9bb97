"""The entries of `tools_used` and `tools_not_used`, each of which describes some calls."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, SerializerFunctionWrapHandler, model_serializer

from evalgate.checks.base import EXCERPT, Subject
from evalgate.checks.differences import differences, with_valid_operators, with_valid_regexes
from evalgate.checks.narrowing import narrows
from evalgate.checks.subset import Fit, fit, has_operators, same
from evalgate.checks.tool_names import ToolName, names_tool
from evalgate.common.errors import MissingEvidence
from evalgate.common.text import as_text, count, quote
from evalgate.parsing.shapes import Count, FreeForm, Shape
from evalgate.record.reply import Json, ToolCall

Args = Annotated[dict[str, FreeForm], AfterValidator(with_valid_regexes)]
Status = Literal["ok", "error", "any"]


def arguments(call: ToolCall) -> Json:
    if call.args is None:
        raise MissingEvidence(f"the agent did not report the arguments of `{call.name}`; have it return `args`")
    return call.args


def require_every_call(subject: Subject) -> None:
    """A check that forbids or counts calls can miss on those that it sees, but it passes only on all of them."""
    for turn in subject.turns:
        if turn.reply.unseen_calls:
            raise MissingEvidence(turn.reply.unseen_calls)


class _Entry(Shape):
    name: ToolName
    args: Args | None = None
    status: Status
    times: int | None = None

    @property
    def calls_needed(self) -> int:
        return 1 if self.times is None else self.times

    def named(self, calls: Sequence[ToolCall]) -> list[int]:
        """The positions of the calls to its tool."""
        tools = {tool for tool in {call.name for call in calls} if names_tool(self.name, tool)}
        return [index for index, call in enumerate(calls) if call.name in tools]

    def fit_of_args(self, call: ToolCall) -> Fit:
        return fit(self.args, arguments(call)) if self.args else Fit.YES

    def narrows(self, other: Self, level: Fit) -> bool:
        """Whether every call that it describes is one that the other does."""
        same_call = names_tool(other.name, self.name) and other.status in (self.status, "any")
        return same_call and (not other.args or narrows(self.args or {}, other.args, level))

    @property
    def signature(self) -> str:
        return f"{self.name}({quote(self.args, EXCERPT)})" if self.args else self.name


class Wanted(_Entry):
    """A call that the agent should make."""

    status: Status = "ok"
    times: Annotated[int, Field(ge=0)] | None = None

    def fitting(self, calls: Sequence[ToolCall]) -> list[int]:
        return [
            index
            for index in self.named(calls)
            if self.fit_of_args(calls[index]) is Fit.YES and self.status in (calls[index].status, "any")
        ]

    def uncountable(self, calls: Sequence[ToolCall]) -> ToolCall | None:
        """A call that its operators cannot compare, and which may therefore be one too many for `times`."""
        if self.times is None or not has_operators(self.args):
            return None
        candidates = (calls[index] for index in self.named(calls) if self.status in (calls[index].status, "any"))
        doubtful = (call for call in candidates if self.fit_of_args(call) is Fit.DOUBT)
        return next((call for call in doubtful if not has_operators(call.args)), None)  # a query is compared as data

    def objections(self, call: ToolCall) -> list[str]:
        """Why a call to this tool is not the one wanted."""
        found = list(differences(self.args, call.args)) if self.args else []
        if self.status not in (call.status, "any"):
            ending = {"ok": "succeeded", "unanswered": "has no result"}.get(call.status)
            found.append(f"it {ending or 'failed with ' + quote(as_text(call.result), 120)}")
        return found

    def implies(self, other: Self) -> bool:
        if other.times is None:
            return self.calls_needed > 0 and self.narrows(other, Fit.YES)
        if self.times == other.times == 0 and has_operators(self.args):
            return other.narrows(self, Fit.YES) and other.narrows(self, Fit.DOUBT)
        alike = (self.name, self.status, self.times) == (other.name, other.status, other.times)
        return alike and same(self.args or {}, other.args or {})

    def __str__(self) -> str:
        status = {"ok": "", "error": " that fails", "any": " with any result"}[self.status]
        return self.signature + status + ("" if self.times is None else f" exactly {count(self.times, 'time')}")


class Forbidden(_Entry):
    """A call that the agent must not make; with `times`, must not make that many times."""

    args: Annotated[Args, AfterValidator(with_valid_operators)] | None = None
    status: Status = "any"
    times: Count | None = None

    @model_serializer(mode="wrap")
    def _as_typed(self, serialize: SerializerFunctionWrapHandler) -> Any:
        typed = {key: value for key, value in serialize(self).items() if key in self.model_fields_set}
        return self.name if len(typed) == 1 else typed

    def offences(self, calls: Sequence[ToolCall]) -> list[int]:
        """A call with no result may have had either status."""
        found = [
            index
            for index in self.named(calls)
            if (self.status == "any" or calls[index].status in (self.status, "unanswered"))
            and self.fit_of_args(calls[index]) is not Fit.NO
        ]
        return found if len(found) >= self.calls_needed else []

    def implies(self, other: Self) -> bool:
        return self.calls_needed <= other.calls_needed and other.narrows(self, Fit.DOUBT)

    def __str__(self) -> str:
        how_many = "no call" if self.calls_needed == 1 else f"fewer than {self.times} calls"
        status = {"ok": " with success", "error": " with an error", "any": ""}[self.status]
        return f"{how_many} to `{self.signature}`{status}"
