"""What the checks on tools share: naming a tool, describing a call, and what must be known before they can pass."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, SerializerFunctionWrapHandler, model_serializer

from evalgate.checks.base import EXCERPT, Subject
from evalgate.checks.differences import Args, differences, with_valid_operators
from evalgate.checks.subset import Fit, has_operators, matcher, narrows, same
from evalgate.common.errors import MissingEvidence
from evalgate.common.shapes import Count, Shape, Text
from evalgate.common.text import as_text, count, listing, quote
from evalgate.common.time_limit import enforce_time_limit
from evalgate.record.reply import Json, ToolCall

TRUE_WORDS, FALSE_WORDS = ("true", "yes", "on"), ("false", "no", "off")

# Characters which show that a name is really a list, a call or a regular expression.
_NO_NAME = re.compile(r"""[\s;|&+=!?^$\\<>()\[\]{}"'`\u2018-\u201f\u3001\uff0c]|(?<![^_-])\.\*""")
_END_OF_PREFIX = re.compile(r"(?<=[^\W_])(?:__|[./:])(?=\w)")  # clients join a server's name to a tool's in these ways


def _not_a_flag_or_list(name: str) -> str:
    if name.lower() in TRUE_WORDS + FALSE_WORDS or "," in name:
        raise ValueError(f"expected a tool's name, or a list such as [find, pay], got {quote(name, 60)}")
    return name


ToolName = Annotated[Text, AfterValidator(_not_a_flag_or_list)]


def could_name_a_tool(name: str) -> bool:
    return name.isprintable() and not _NO_NAME.search(name)


def spellings(tool: str) -> list[str]:
    """`mcp__shop__refund` is also `shop__refund` and `refund`."""
    return [tool, *(tool[prefix.end() :] for prefix in _END_OF_PREFIX.finditer(tool))]


@lru_cache(maxsize=2**16)
def names_tool(name: str, tool: str) -> bool:
    """Whether `name` matches `tool`, with `*` for any characters. A `tool` with a `*` must be covered in full."""
    return name == tool or any(fnmatchcase(spelling, name) for spelling in spellings(tool))


def may_overlap(one: str, other: str) -> bool:
    """Whether some tool might go by both names."""
    return names_tool(one, other) or names_tool(other, one) or ("*" in one and "*" in other)


def show_call(call: ToolCall) -> str:
    return f"{call.name}({quote(call.args, EXCERPT) if call.args else ''})"


def show_calls(calls: Iterable[ToolCall]) -> str:
    return listing([show_call(call) for call in calls], 3)


def arguments(call: ToolCall) -> Json:
    if call.args is None:
        raise MissingEvidence(f"the agent did not report the arguments of `{call.name}`; have it return `args`")
    return call.args


def require_every_call(subject: Subject) -> None:
    """Raise `MissingEvidence` if some calls went unseen. A check that forbids or counts calls cannot pass then."""
    for turn in subject.turns:
        if turn.reply.unseen_calls:
            raise MissingEvidence(turn.reply.unseen_calls)


def require_outcomes(calls: Iterable[ToolCall]) -> None:
    if call := next((call for call in calls if call.outcome_unseen), None):
        raise MissingEvidence(
            f"the model asked for {show_call(call)} and was never told a result, so whether it ran is unknown; "
            "have the agent return `tool_calls`"
        )


T = TypeVar("T")

_ENTRIES_SHOWN = 8

Status = Literal["ok", "error", "any"]


def as_entry(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


def word_misses(missed: Sequence[T], word: Callable[[T], str]) -> str:
    """Describe the first few missed entries only, since describing one can mean looking at every call."""
    rest = len(missed) - _ENTRIES_SHOWN
    more = [f"and {count(rest, 'more entry', 'more entries')} missed"] if rest > 0 else []
    return "\n".join([*map(word, missed[:_ENTRIES_SHOWN]), *more])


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

    def fits(self, calls: Sequence[ToolCall], statuses: Collection[str]) -> dict[int, Fit]:
        """How well each call fits, by position.

        Only calls with this tool, one of `statuses` and a possible fit are given.
        """
        enforce_time_limit()
        found = dict.fromkeys(self.named(calls), Fit.YES)
        if self.args:
            match = matcher(self.args)
            found = {index: fit for index in found if (fit := match(arguments(calls[index])))}
        return {index: fit for index, fit in found.items() if "any" in statuses or calls[index].status in statuses}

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
        return [index for index, fit in self.fits(calls, [self.status]).items() if fit is Fit.YES]

    def uncountable(self, calls: Sequence[ToolCall]) -> ToolCall | None:
        """A call that may be one too many for `times`: operators cannot compare it, or `times: 0` forbids its like."""
        if self.times is None or not (self.times == 0 or has_operators(self.args)):
            return None
        doubtful = (calls[index] for index, fit in self.fits(calls, [self.status]).items() if fit is Fit.DOUBT)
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
        """The positions of the calls that break the rule.

        A call with no result counts, whichever status is forbidden.
        """
        found = list(self.fits(calls, [self.status, "unanswered"]))
        return found if len(found) >= self.calls_needed else []

    def implies(self, other: Self) -> bool:
        return self.calls_needed <= other.calls_needed and other.narrows(self, Fit.DOUBT)

    def __str__(self) -> str:
        how_many = "no call" if self.calls_needed == 1 else f"fewer than {self.times} calls"
        status = {"ok": " with success", "error": " with an error", "any": ""}[self.status]
        return f"{how_many} to `{self.signature}`{status}"
