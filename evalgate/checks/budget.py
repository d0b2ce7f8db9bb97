"""Limits on what an answer may cost."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Self

from pydantic import Field

from evalgate.checks.base import DirectCheck, Outcome, Subject
from evalgate.checks.calls import require_every_call
from evalgate.common.errors import MissingEvidence
from evalgate.record.trial import reaches


class _Limit(DirectCheck):
    default_metric = "budget"
    unit: ClassVar[str]
    value: Annotated[float, Field(ge=0)]

    @property
    def miss_is_final(self) -> bool:
        return True

    @abstractmethod
    def measure(self, subject: Subject) -> float: ...

    def score(self, subject: Subject) -> Outcome:
        used = self.measure(subject)
        if reaches(self.value, used):
            return Outcome(1)
        return Outcome(0, f"expected at most {self.value:,.10g} {self.unit}\ngot {used:,.10g}")

    def asks_as_much(self, other: Self) -> bool:
        return self.value <= other.value


class MaxToolCalls(_Limit):
    """At most this many tool calls, failed ones included."""

    key = "max_tool_calls"
    unit = "tool calls"
    value: Annotated[int, Field(ge=0)]

    def measure(self, subject: Subject) -> float:
        if (made := len(subject.tool_calls)) <= self.value:
            require_every_call(subject)
        return made


class MaxTokens(_Limit):
    """At most this many tokens, in and out together."""

    key = "max_tokens"
    unit = "tokens"
    value: Annotated[int, Field(ge=0)]

    def measure(self, subject: Subject) -> float:
        return sum(usage.total for usage in subject.reported(lambda turn: turn.reply.usage, "tokens", "`usage`"))


class MaxSeconds(_Limit):
    """The agent answers within this many seconds."""

    key = "max_seconds"
    unit = "seconds"

    def measure(self, subject: Subject) -> float:
        if any(turn.seconds is None for turn in subject.turns):
            raise MissingEvidence("a recorded reply has no timing; use this check with an agent that is called")
        return round(sum(turn.seconds or 0 for turn in subject.turns), 4)


class MaxCostUsd(_Limit):
    """The agent spends at most this many US dollars."""

    key = "max_cost_usd"
    unit = "USD"

    def measure(self, subject: Subject) -> float:
        how = "`cost_usd`, or `usage` and a `model` that has a price"
        return sum(subject.reported(lambda turn: turn.reply.cost_usd, "cost", how))
