"""What every check has in common: its modifiers, what it looks at, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Protocol, Self, TypeAlias, TypeVar

from pydantic import AfterValidator, Field, SkipValidation

from evalgate.common.errors import CallError, Location, MissingEvidence
from evalgate.common.shapes import (
    COMPARED_APART,
    HARMLESS,
    WEAKER_IF_LOWERED,
    WEAKER_IF_RAISED,
    OneOrMore,
    Positive,
    Shape,
    Share,
    Text,
)
from evalgate.common.text import quote
from evalgate.judge.question import Question
from evalgate.record.reply import Json, Message, ToolCall, Turn
from evalgate.record.trial import Ruling
from evalgate.workers import Extras

T = TypeVar("T")
Service: TypeAlias = Literal["worker", "judge", "embedder"]
Scope: TypeAlias = Literal["reply", "conversation", "all"]

NO_SERVICES: frozenset[Service] = frozenset()
EXCERPT = 300  # characters of the agent's text that a message shows
SCOPES: tuple[Scope, ...] = ("reply", "conversation", "all")  # each includes the one before


def _must_be_true(value: bool) -> bool:
    if not value:
        raise ValueError("expected true, got false, which checks nothing; remove the line")
    return value


Yes = Annotated[bool, AfterValidator(_must_be_true)]


class Modifiers(Shape):
    """The keys of an `expect` mapping that apply to the checks beside them."""

    gate: Annotated[bool, COMPARED_APART] = False
    soft: Annotated[bool, WEAKER_IF_RAISED] = False
    stop: Annotated[bool, WEAKER_IF_LOWERED] = False
    at_least: Annotated[Share | None, COMPARED_APART] = None
    weight: Annotated[Positive, COMPARED_APART] = 1.0
    label: Annotated[Text | None, HARMLESS] = None
    metric: Annotated[Text | None, COMPARED_APART] = None
    scope: Annotated[Scope, COMPARED_APART] = "reply"
    exact: Annotated[bool, COMPARED_APART] = False
    evidence: Annotated[OneOrMore[Text] | None, COMPARED_APART] = None  # `tools` for every tool, or their names
    choices: Annotated[Annotated[dict[Text, Share], Field(min_length=2)] | None, COMPARED_APART] = None


UNMODIFIED = Modifiers.model_construct()


class Outcome(NamedTuple):
    score: float
    message: str = ""
    missed: Iterable[object] = ()  # which of its `demands`
    parts: Iterable[tuple[object, str]] = ()  # the tools or keys by which it missed, each with its demand or None


PASSED = Outcome(1)


@dataclass
class Subject:
    """What a check looks at: one turn, or every turn of a case."""

    turns: Sequence[Turn]
    earlier: Sequence[Turn] = ()  # the turns before these
    peers: Sequence["Check"] = ()  # the other checks that apply to the same calls
    unsent: str | None = None  # what a played user still had to say at `max_turns`

    @property
    def output(self) -> str:
        return self.turns[-1].reply.output

    @cached_property
    def conversation(self) -> list[Message]:
        return [message for turn in self.turns for message in turn.conversation]

    def texts(self, scope: str) -> list[str]:
        """The last reply, or with `scope: conversation` every message of the agent's."""
        if scope == "reply":
            return [self.output]
        return [message.text for message in self.conversation if message.role == "assistant"]

    def require_an_answer(self, scope: str) -> None:
        if any(turn.reply.no_answer for turn in (self.turns[-1:] if scope == "reply" else self.turns)):
            raise MissingEvidence(
                'the agent called tools, and no answer was found; return `output`, as `""` if it meant to say nothing'
            )

    def text(self, scope: str) -> str:
        return "\n\n".join(self.texts(scope))

    @property
    def tool_calls(self) -> list[ToolCall]:
        for reply in (turn.reply for turn in self.turns):
            if reply.tool_calls is None and reply.unseen_calls:
                raise MissingEvidence(reply.unseen_calls)
        each_turn = self.reported(lambda turn: turn.reply.tool_calls, "tool calls", "`tool_calls` (`[]` for none)")
        return [call for calls in each_turn for call in calls]

    def reported(self, read: Callable[[Turn], T | None], what: str, field: str) -> list[T]:
        """One value from each turn. A turn that lacks it makes the check `unknown`."""
        values = [value for turn in self.turns if (value := read(turn)) is not None]
        if any(turn.reply.raised and read(turn) is None for turn in self.turns):
            raise MissingEvidence(
                f"the agent raised, so its {what} went unreported; set `traffic: observe`, or leave this check out"
            )
        if len(values) < len(self.turns):
            raise MissingEvidence(
                f"the agent did not report its {what}; have it return {field} (from a command, with `format: json`)"
            )
        return values


class Context(Protocol):
    """What a check is scored in: the conversation, and the services that it said it needs."""

    subject: Subject  # as it came, secrets and all
    masked: Subject  # for whatever is shown or sent to a model; the same object if there is no secret

    async def compute(self, check: "DirectCheck", subject: Subject) -> Outcome:
        """`check.score(subject)`, without holding up other trials."""

    async def call(self, function: str, first: Json, fields: Mapping[str, Json], extras: Extras) -> Json:
        """Call the user's function in the trial's worker, offering it these fields and the request's."""

    async def ask_judge(self, question: Question) -> Ruling:
        """The ruling is paid for and recorded, whether or not it has a verdict."""

    async def similarity(self, one: str, other: str) -> float: ...


class Check(Shape, ABC):
    """One key of an `expect` mapping.

    A subclass narrows `value` to its YAML shape, and its docstring becomes the key's description in the JSON Schema.
    """

    key: ClassVar[str]
    default_metric: ClassVar[str]
    default_at_least: ClassVar[float] = 1.0
    special_modifiers: ClassVar[frozenset[str]] = frozenset()  # which of scope, exact, evidence and choices it obeys
    scopes: ClassVar[tuple[Scope, ...]] = ("reply", "conversation")  # the values of `scope` that it obeys
    one_per_item: ClassVar[bool] = False  # a list under its key is several checks, each with its own line
    itemwise: ClassVar[bool] = False  # its value is a list of demands that don't depend on each other
    implicit: ClassVar[bool] = False  # it follows from another key of the case, and cannot stand under `expect`
    forbids: ClassVar[bool] = False  # it passes when what it names is absent

    value: Any
    modifiers: SkipValidation[Modifiers]
    where: SkipValidation[Location]

    @property
    def label(self) -> str | None:
        return self.modifiers.label

    @property
    def metric(self) -> str:
        return self.modifiers.metric or self.default_metric

    @property
    def at_least(self) -> float:
        return self.default_at_least if self.modifiers.at_least is None else self.modifiers.at_least

    @property
    def scope(self) -> Scope:
        """A guardrail reads all that the agent said, unless it is told otherwise."""
        return (
            "conversation" if self.forbids and "scope" not in self.modifiers.model_fields_set else self.modifiers.scope
        )

    @property
    def demands(self) -> Sequence[object]:
        """The items of its list, if each has to hold. Each has a history of its own."""
        return self.value if self.itemwise and self.at_least == 1 else ()

    @property
    def needs(self) -> frozenset[Service]:
        return NO_SERVICES

    @property
    def miss_is_final(self) -> bool:
        """Whether a miss on the turns so far would stand, whatever later turns bring."""
        reads_last_reply = "scope" in self.special_modifiers and self.scope == "reply"
        return self.forbids and not reads_last_reply

    @abstractmethod
    async def evaluate(self, context: Context) -> Outcome:
        """From 0 to 1, with what was expected and what came. Raises `MissingEvidence` if it cannot tell."""

    def functions(self) -> list[str]:
        """The user's `module:function`s that it calls."""
        return []

    def questions(self, subject: Subject) -> list[Question]:
        """What it would ask the judge, for an estimate of the cost."""
        return []

    @property
    def spans_turns(self) -> bool:
        """Whether it is about a conversation as a whole, so that as a suite-wide rule it is not applied by turn."""
        return False

    @property
    def alternatives(self) -> Sequence[Sequence["Check"]]:
        """The groups of checks inside it, of which one has to hold."""
        return ()

    def parts(self) -> list["Check"]:
        """Itself, and every check inside it."""
        parts: list[Check] = [self]
        for checks in self.alternatives:
            parts += (part for check in checks for part in check.parts())
        return parts

    def tools(self) -> list[str]:
        """The tools that it names."""
        if "evidence" not in self.special_modifiers:
            return []
        return [name for name in self.modifiers.evidence or () if name != "tools"]

    def implies(self, other: Self) -> bool:
        """Whether it provably asks for all that the other does, `at_least` and the general modifiers aside."""
        return self.reads_as_strictly(other) and self.asks_as_much(other)

    def reads_as_strictly(self, other: Self) -> bool:
        return all(getattr(self.modifiers, name) == getattr(other.modifiers, name) for name in self.special_modifiers)

    def asks_as_much(self, other: Self) -> bool:
        if self.itemwise and self.at_least == 1:
            return set(other.value) <= set(self.value)
        return bool(self.value == other.value)


class DirectCheck(Check):
    """A check that is a pure function of the reply."""

    can_be_slow: ClassVar[bool] = False

    @abstractmethod
    def score(self, subject: Subject) -> Outcome:
        """Each loop that could run away calls `enforce_time_limit`."""

    def may_be_slow(self, subject: Subject) -> bool:
        """If so, it is scored on another thread, under a time limit."""
        return self.can_be_slow

    async def evaluate(self, context: Context) -> Outcome:
        outcome = await context.compute(self, context.subject)
        if context.masked is context.subject or not outcome.message:
            return outcome
        # The message may quote part of a secret, which masking would not recognise. So build it again from the masked
        # conversation.
        reworded = await context.compute(self, context.masked)
        return outcome._replace(message=reworded.message or "it missed on a secret, which is masked in every report")


class JudgedCheck(Check):
    """A check that the judge decides."""

    default_metric = "judge"

    @abstractmethod
    def question(self, subject: Subject) -> Question:
        """All that the judge will see."""

    @property
    def needs(self) -> frozenset[Service]:
        return frozenset({"judge"})

    def questions(self, subject: Subject) -> list[Question]:
        return [self.question(subject)]

    async def evaluate(self, context: Context) -> Outcome:
        subject = context.subject
        if not (self.modifiers.evidence or subject.output.strip() or subject.text("conversation").strip()):
            raise MissingEvidence(
                "the agent said nothing that could be judged; to judge its calls, add `evidence: tools`"
            )
        ruling = await context.ask_judge(self.question(context.masked))
        if ruling.error or ruling.score is None:
            raise CallError(f"the judge gave no verdict: {ruling.error}")
        if ruling.score >= self.at_least and not self.modifiers.evidence:
            subject.require_an_answer(self.scope)
        asked = quote(self.value) if isinstance(self.value, str) else f"a reply that is {self.key}"
        return Outcome(ruling.score, f"expected {asked}\ngot the verdict `{ruling.verdict}`: {ruling.explanation}")
