"""What a case gives the agent besides a prompt: earlier messages, a folder, a played user and tools' results."""

from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, cast

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from evalgate.checks.calls import ToolName, names_tool
from evalgate.checks.differences import Args
from evalgate.checks.subset import Fit, fit
from evalgate.common.errors import UsageError
from evalgate.common.files import display
from evalgate.common.project import is_ignored
from evalgate.common.shapes import (
    COMPARED_APART,
    WEAKENS,
    WEAKER_IF_REWRITTEN,
    Count,
    FreeForm,
    FunctionName,
    OneOrMore,
    Shape,
    Text,
)
from evalgate.common.text import quote
from evalgate.record.reply import Json, Message, Reply, Turn
from evalgate.suite.source import Source, digest
from evalgate.traffic.activity import StandIn

MAX_FILES = 10_000


class Said(Shape):
    """A message that the conversation starts from. It is not played, and not checked."""

    role: Annotated[Literal["user", "assistant"], WEAKENS]
    content: Annotated[Text, WEAKENS]


def _answered(messages: list[Said]) -> list[Said]:
    if messages and messages[-1].role == "user":
        raise ValueError("expected the last message to be the assistant's; what the user says next is the `prompt`")
    return messages


# A dataset's cell may be empty.
Messages = Annotated[list[Said], BeforeValidator(lambda said: [] if said == "" else said), AfterValidator(_answered)]


def as_turns(messages: list[Said]) -> list[Turn]:
    """One for each of the assistant's messages."""
    turns, said = [], []
    for each in messages:
        said.append(Message(each.role, each.content))
        if each.role == "assistant":
            turns.append(Turn(None, Reply(each.content, said)))
            said = []
    return turns


class Folder(NamedTuple):
    path: Path
    files: tuple[str, ...]  # relative to it
    digest: str


def read_folder(name: Any, info: ValidationInfo) -> Folder:
    if not isinstance(name, str) or not name.strip():
        raise ValueError(f"expected the path of a folder, got {quote(name, 60)}")
    source = cast(Source, info.context)
    if name not in source.folders:
        try:
            source.folders[name] = _read(source.root / name, source)
        except UsageError as error:
            raise ValueError(str(error)) from None
    return source.folders[name]


def _read(path: Path, source: Source) -> Folder:
    files = []
    for file in source.tree.files_under(path):
        if not any(is_ignored(name, "folder") for name in file.split("/")):
            files.append(file)
        if len(files) > MAX_FILES:
            raise UsageError(f"{display(path)} is over the limit of {MAX_FILES:,} files; build it in a `fixture`")
    if not files:
        raise UsageError(f"there is no folder {display(path)} with a file in it (paths are relative to the config)")
    for file in (files := sorted(files)):
        if not source.tree.exists(path / file):
            raise UsageError(f"expected a file, or a link to one, at {display(path / file)}; put a copy there")
        source.read(path / file)
    return Folder(path, tuple(files), digest({file: source.digests[path / file] for file in files}))


class PlayedUser(Shape):
    """A model plays the user, from a `goal`; or `python` does, returning text or None."""

    goal: Annotated[Text | None, WEAKENS] = None
    python: Annotated[FunctionName | None, WEAKER_IF_REWRITTEN] = None
    opening: Annotated[Text | None, WEAKENS] = None
    max_turns: Annotated[Count, Field(le=1000), COMPARED_APART] = 12  # as the check that it becomes

    @model_validator(mode="after")
    def _has_a_player(self) -> Self:
        if not (self.goal or self.python):
            raise ValueError("expected a `goal` for a model to play, or `python: module:function`")
        return self

    def identity(self) -> list[Any]:
        return [self.goal, self.python, self.opening]


class ToolResult(Shape):
    """A `result` or an `error`, for the calls that fit `args`: all of them, or the first `times`."""

    result: Annotated[FreeForm, WEAKENS] = None
    error: Annotated[Text | None, WEAKENS] = None
    args: Annotated[Args | None, WEAKENS] = None
    times: Annotated[Count | None, WEAKENS] = None

    @model_validator(mode="after")
    def _has_one_outcome(self) -> Self:
        if ("result" in self.model_fields_set) == (self.error is not None):
            raise ValueError("expected either `result` or `error`, which is what the model will be told")
        return self

    def fits(self, args: Json) -> bool:
        return not self.args or fit(self.args, args) is Fit.YES

    def stand_in(self, tool: str) -> StandIn:
        return StandIn(
            label=f"`{tool}({quote(self.args, 80)})`" if self.args else f"`{tool}`",
            fits=lambda name, args: names_tool(tool, name) and self.fits(args),
            told=self.error or self.result,
            failed=self.error is not None,
            times=self.times,
        )

    def identity(self) -> list[Any]:
        return [self.result, self.error, self.args, self.times]


ToolResults = Annotated[dict[ToolName, OneOrMore[ToolResult]], Field(min_length=1)]
