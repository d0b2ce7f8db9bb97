"""A case as its author writes it."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Self, cast

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from evalgate.agents.base import IMAGE_TYPES, read_attachment
from evalgate.checks import CHECKS
from evalgate.checks.base import NO_SERVICES, Check, Modifiers, Service
from evalgate.checks.endings import Raises, StandInsUsed, TurnLimit
from evalgate.common.errors import Location, UsageError
from evalgate.common.shapes import (
    COMPARED_APART,
    HARMLESS,
    WEAKENS,
    WEAKER_IF_ADDED,
    WEAKER_IF_LOWERED,
    WEAKER_IF_RAISED,
    WEAKER_IF_REWRITTEN,
    WEAKER_IF_SHORTENED,
    AnyNumberOf,
    Count,
    FreeForm,
    FunctionName,
    OnChange,
    OneOrMore,
    Positive,
    Shape,
    Share,
    Text,
)
from evalgate.common.text import printable, quote
from evalgate.record.reply import Message, Reply
from evalgate.suite.expect import read_expect
from evalgate.suite.inputs import Folder, Messages, PlayedUser, Said, ToolResults, read_folder
from evalgate.suite.source import Placed, Source, digest
from evalgate.traffic.activity import StandIn


class AttachedFile(NamedTuple):
    path: Path
    digest: str


def _attach(name: Any, info: ValidationInfo) -> AttachedFile:
    if not isinstance(name, str) or not name.strip():
        raise ValueError(f"expected the path of an image or a text file, got {quote(name, 60)}")
    source = cast(Source, info.context)
    path = source.root / name
    try:
        if path not in source.digests:
            (source.read if path.suffix.lower() in IMAGE_TYPES else source.text)(path)
    except UsageError as error:
        raise ValueError(f"expected a PNG, JPEG, GIF, WebP or text file; {error}") from None
    return AttachedFile(path, source.digests[path])


def _inside_workspace(name: str) -> str:
    path = PureWindowsPath(name)  # takes either slash, and knows drives
    if path.anchor or ".." in path.parts or not path.parts or "\0" in name:
        raise ValueError(f"expected a relative path inside the workspace, got {quote(name, 60)}")
    return name


def _no_prompt(_prompt: str) -> str:
    raise ValueError("the `user` writes the prompts of this case; give the first as `user.opening`")


def _one_line(name: str) -> str:
    if printable(name) != name or "\n" in name or len(name) > 200:
        raise ValueError(f"expected one line of at most 200 characters, got {quote(name, 60)}")
    return name


def _date(text: Any) -> date:
    try:
        return date.fromisoformat(text)
    except (TypeError, ValueError):
        raise ValueError(f"expected a date such as 2027-01-31, got {quote(text, 60)}") from None


Name = Annotated[Text, AfterValidator(_one_line)]
_Attachments = OneOrMore[Annotated[AttachedFile, PlainValidator(_attach), WithJsonSchema({"type": "string"})]]
_Folder = Annotated[Folder, PlainValidator(read_folder), WithJsonSchema({"type": "string"})]


def _checks(data: Any, info: ValidationInfo) -> list[Check]:
    source: Any = info.context
    start = data.places.of() if hasattr(data, "places") else source.case
    return read_expect(data, source, start, played=bool(info.data.get("user")))


Expect = Annotated[list[Check], PlainValidator(_checks), WithJsonSchema({"title": "expect"})]


def _reworded(old: str, new: str) -> bool:
    return old.rstrip() != new.rstrip()


def _other_content(old: list[AttachedFile] | None, new: list[AttachedFile] | None) -> bool:
    return [file.digest for file in old or ()] != [file.digest for file in new or ()]


def _other_files(old: Folder | None, new: Folder | None) -> bool:
    return (old and old.digest) != (new and new.digest)


class Input(Placed):
    """What the agent is given."""

    prompt: Annotated[Text, OnChange(_reworded)]
    messages: Annotated[Messages | None, WEAKENS] = None
    inputs: Annotated[dict[str, FreeForm] | None, WEAKENS] = None
    attachments: Annotated[_Attachments | None, OnChange(_other_content)] = None
    folder: Annotated[_Folder | None, OnChange(_other_files)] = None
    files: Annotated[dict[Annotated[str, AfterValidator(_inside_workspace)], str] | None, WEAKENS] = None

    @classmethod
    def explain_unknown_key(cls, key: str) -> str:
        if key in Case.model_fields:
            return f"`{key}` is indented under `run`; move it left, to stand beside `run`"
        return super().explain_unknown_key(key)

    @property
    def has_files(self) -> bool:
        return self.files is not None or self.folder is not None

    def message(self) -> Message:
        attached = tuple(read_attachment(file.path) for file in self.attachments) if self.attachments else ()
        return Message("user", self.prompt, attached)

    def identity(self) -> list[Any]:
        return [
            self.prompt.rstrip(),
            self.inputs or {},
            [file.digest for file in self.attachments] if self.attachments else [],
            self.files or {},
            *([self.folder.digest] if self.folder else []),
            *([[[each.role, each.content.rstrip()] for each in self.messages]] if self.messages else []),
        ]


class Surroundings(Input):
    """What the agent is given beside a played user's messages."""

    prompt: Annotated[Annotated[str, AfterValidator(_no_prompt)], HARMLESS] = ""


class Step(Shape):
    """One turn of a conversation."""

    run: Annotated[Input, COMPARED_APART]
    expect: Annotated[Expect | None, COMPARED_APART] = None


class QuarantineShape(Shape):
    """The case runs and is shown, but its misses don't count."""

    until: Annotated[date, BeforeValidator(_date), WEAKER_IF_RAISED]
    reason: Annotated[Text, HARMLESS]


class Case(Placed):
    """One thing that the agent must get right."""

    name: Annotated[Name, HARMLESS]
    description: Annotated[str, HARMLESS] = ""
    tags: Annotated[AnyNumberOf[Name] | None, WEAKER_IF_SHORTENED] = None
    dataset: Annotated[Text | Literal[False] | None, COMPARED_APART] = None  # with false, `${...}` is plain text
    user: Annotated[PlayedUser | None, WEAKENS] = None
    run: Annotated[Input | None, COMPARED_APART] = None
    turns: Annotated[Annotated[list[Step], Field(min_length=1)] | None, COMPARED_APART] = None
    expect: Annotated[Expect | None, COMPARED_APART] = None
    except_: Annotated[AnyNumberOf[Text] | None, COMPARED_APART] = Field(None, alias="except")
    tool_results: Annotated[ToolResults | None, WEAKENS] = None
    trials: Annotated[Count | None, WEAKER_IF_LOWERED] = None
    timeout: Annotated[Positive | None, WEAKER_IF_RAISED] = None
    gate: Annotated[bool, COMPARED_APART] = False
    min_score: Annotated[Share | None, WEAKER_IF_LOWERED] = None
    quarantine: Annotated[QuarantineShape | None, WEAKER_IF_ADDED] = None
    serial: Annotated[Text | None, HARMLESS] = None
    manual: Annotated[bool, WEAKER_IF_RAISED] = False
    fixture: Annotated[FunctionName | None, WEAKER_IF_REWRITTEN] = None

    __slots__ = ("checks", "needs", "rules", "where")
    if TYPE_CHECKING:

        @property
        def where(self) -> Location:
            """Its first line, or its dataset row."""

        @property
        def rules(self) -> list[Check]:
            """The config's `expect`, but for what the case leaves out."""

        @property
        def checks(self) -> list[tuple[int | None, Check]]:
            """Each check with its turn, from 1; None for those on the whole case."""

        @property
        def needs(self) -> frozenset[Service]:
            """All the services that its checks need."""

    @classmethod
    def explain_unknown_key(cls, key: str) -> str:
        if key in Input.model_fields or key in CHECKS:
            return f"`{key}` belongs under `{'expect' if key in CHECKS else 'run'}:`; indent it there"
        return super().explain_unknown_key(key)

    @field_validator("run", mode="before")
    @classmethod
    def _run_of_a_played_user(cls, data: Any, info: ValidationInfo) -> Any:
        is_played = info.data.get("user", True)  # a `user` that has a fault is not among the data
        return Surroundings.model_validate(data, context=info.context) if is_played else data

    @field_validator("turns")
    @classmethod
    def _messages_come_first(cls, turns: list[Step] | None) -> list[Step] | None:
        if turns and any(step.run.messages for step in turns[1:]):
            raise ValueError("`messages` are what the conversation starts from, so only the first turn can have them")
        return turns

    @model_validator(mode="after")
    def _gather_checks(self, info: ValidationInfo) -> Self:
        source: Any = info.context
        rules = [rule for rule in source.rules if rule.label not in self.except_] if self.except_ else source.rules
        checks, needs = self._with_turns(rules), NO_SERVICES
        for _, check in checks:
            if wanted := check.needs:
                needs |= wanted
        object.__setattr__(self, "rules", rules)
        object.__setattr__(self, "checks", checks)
        object.__setattr__(self, "needs", needs)
        return self

    @property
    def inputs(self) -> list[Input]:
        """One for each turn. A recorded run may have none, and a played user's turns share one or have none."""
        return [step.run for step in self.turns] if self.turns else [self.run] if self.run else []

    @property
    def messages(self) -> list[Said]:
        """What was said before the first turn."""
        first = self.turns[0].run if self.turns else self.run
        return (first and first.messages) or []

    def input_of(self, turn: int, message: str | None = None) -> Input | None:
        """What the agent is given in a turn, counted from 0. A played user's `message` is its prompt."""
        if not self.user:
            return self.inputs[turn] if self.inputs else None
        # The workspace is filled and the attachments are sent once, with the first message.
        run = self.run or Surroundings()
        given = Surroundings.model_construct(inputs=run.inputs) if turn else run
        return given.model_copy(update={"prompt": message})

    @property
    def has_workspace(self) -> bool:
        return any(given.has_files for given in self.inputs)

    @property
    def has_model_as_user(self) -> bool:
        return bool(self.user and not self.user.python)

    def _with_turns(self, rules: list[Check]) -> list[tuple[int | None, Check]]:
        if not self.turns:
            return [(None, check) for check in (*(self.expect or ()), *rules, *self._implicit_checks())]
        by_turn = [rule for rule in rules if not rule.spans_turns]
        whole = [*(self.expect or ()), *(rule for rule in rules if rule.spans_turns), *self._implicit_checks()]
        return [
            *((n, check) for n, step in enumerate(self.turns, start=1) for check in (*(step.expect or ()), *by_turn)),
            *((None, check) for check in whole),
        ]

    def _implicit_checks(self) -> Iterator[Check]:
        if user := self.user:
            yield TurnLimit.model_construct(value=user.max_turns, modifiers=Modifiers(), where=self.places.of("user"))
        if entries := self.tool_results:
            yield StandInsUsed.model_construct(
                value=entries, modifiers=Modifiers(), where=self.places.of("tool_results")
            )

    def stand_ins(self) -> list[StandIn]:
        return [entry.stand_in(tool) for tool, entries in (self.tool_results or {}).items() for entry in entries]

    def with_checks(self, checks: list[tuple[int | None, Check]]) -> Self:
        """The same input under other checks."""
        copy = self.model_copy()
        needs = NO_SERVICES.union(*(check.needs for _, check in checks))
        own = {"checks": checks, "needs": needs, "rules": self.rules, "where": self.where, "places": self.places}
        for name, value in own.items():
            object.__setattr__(copy, name, value)
        return copy

    def parts(self) -> list[Check]:
        """Every check, with those inside an `any_of`."""
        return [part for _, check in self.checks for part in check.parts()]

    def repeats(self, check: Check) -> bool:
        """Whether a check that is listed for the whole case holds in each turn, since the turns are not known yet."""
        if not self.rules or (self.user is None and self.inputs):
            return False
        return not check.spans_turns and any(check is rule for rule in self.rules)

    def expects_exception(self, turn: int, reply: Reply) -> bool:
        """The case's own `expect` speaks of its last turn."""
        is_last = turn >= len(self.turns or ())
        due = (check for its_turn, check in self.checks if its_turn == turn or (its_turn is None and is_last))
        return any(isinstance(part, Raises) and part.expects(reply) for check in due for part in check.parts())

    def gates(self, check: Check) -> bool:
        return check.modifiers.gate or (self.gate and not check.modifiers.soft)

    def fingerprint(self) -> str:
        """Changes when the case's input does."""
        parts = [part.identity() for part in (*self.inputs, self.user) if part is not None]
        for tool, entries in (self.tool_results or {}).items():
            parts += ([tool, *each.identity()] for each in entries)
        return digest(parts)
