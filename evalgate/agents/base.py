"""What every kind of agent has in common: its request, its attachments, and the reading of what it printed or sent."""

import base64
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Protocol, runtime_checkable

from evalgate.agents.late_calls import LateCalls
from evalgate.common.errors import CallError
from evalgate.common.files import read_bytes, read_text
from evalgate.common.json_text import load_json
from evalgate.common.masking import Masker
from evalgate.common.shapes import WEAKENS, Regex, Shape
from evalgate.common.text import quote
from evalgate.judge.settings import JudgeSettings
from evalgate.record.reply import MAX_REPLY_BYTES, Attachment, Json, Reply
from evalgate.transcripts import read_reply
from evalgate.workers import Session, Workers

if TYPE_CHECKING:
    from evalgate.traffic.strays import Strays
    from evalgate.traffic.trial_recorder import TrialRecorder

IMAGE_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}


def read_attachment(path: Path) -> Attachment:
    if media_type := IMAGE_TYPES.get(path.suffix.lower()):
        return Attachment(path.name, media_type, base64.b64encode(read_bytes(path)).decode())
    return Attachment(path.name, "text/plain", read_text(path))


TOO_LARGE = f"more than the limit of {MAX_REPLY_BYTES >> 20} MiB for one reply"


def parse_json(text: str) -> Json:
    """One JSON value, or JSON Lines as a list."""
    try:
        return load_json(text)
    except (ValueError, RecursionError):
        return parse_lines(text.split("\n")) or None


def parse_lines(lines: Iterable[str]) -> list[Json]:
    return [_parse_line(line, number) for number, line in enumerate(lines, start=1) if line.strip()]


def _parse_line(line: str, number: int) -> Json:
    try:
        return load_json(line)
    except RecursionError:
        raise CallError("the reply's JSON is nested too deep") from None
    except ValueError:
        raise CallError(f"expected JSON or JSON Lines, got on line {number}: {quote(line)}") from None


@dataclass(kw_only=True)
class Request:
    """The fields that an agent can ask for."""

    prompt: str  # empty for a recorded run with no `run`
    messages: list[dict[str, str]] = field(default_factory=list)  # earlier turns, as `role` and `content`
    inputs: dict[str, Json] = field(default_factory=dict)
    attachments: list[str] = field(default_factory=list)  # absolute paths
    workspace: str | None = None
    case: str
    trial: int
    session_id: str
    params: dict[str, Json] = field(default_factory=dict)
    purpose: Literal["eval"] = "eval"
    # The agent is not given these four.
    is_first: bool = True  # of its session, though the case may give it `messages`
    earlier_calls: list[str] = field(default_factory=list)  # tool names, to detect calls that no turn checked
    next_prompt: str | None = None  # it shows where this turn ends in a recorded thread
    expects: Callable[[Reply], bool] | None = None  # whether an exception is this turn's answer rather than an error

    def __post_init__(self) -> None:
        fields = vars(self).copy()
        del fields["is_first"], fields["earlier_calls"], fields["next_prompt"], fields["expects"]
        self.fields: dict[str, Json] = fields

    @property
    def starts_from_messages(self) -> bool:
        """The case's `run.messages`, which the agent knows only if it is handed them."""
        return self.is_first and bool(self.messages)


@dataclass(frozen=True, kw_only=True)
class Setting:
    """The surroundings that an agent is started in."""

    root: Path  # the config's folder
    environ: Mapping[str, str]  # evalgate's own; children get `workers.child_environment` of it
    workers: Workers
    judge: JudgeSettings  # a `model` agent uses the judge's provider
    concurrency: int
    masker: Masker = field(default_factory=Masker)  # the run's, to be told of the credentials that are sent
    recorders: "Mapping[str, TrialRecorder] | None" = None  # under `traffic`, by session
    importing: "TrialRecorder | None" = None  # under `traffic`, for the calls that come before any trial
    strays: "Strays | None" = None  # and for the bill of those outside any turn
    late_calls: LateCalls = field(default_factory=LateCalls)  # a server's, which no trial could be given


class Ask(Protocol):
    """Sends one request to a started agent. Raises `CallError` if this call fails, and `RunError` if all would."""

    async def __call__(self, request: Request, session: Session, timeout: float, /) -> Reply: ...


@runtime_checkable
class Reserves(Protocol):
    """An `Ask` that keeps something for all the turns of a try. Waiting for it is no part of a turn's time."""

    def reserve(self, first: Request, session: Session, /) -> AbstractAsyncContextManager[object]: ...


class Agent(Shape, ABC):
    """An `agent:` mapping. Each kind owns its YAML shape and its way of being called."""

    kind: ClassVar[str]  # the key that selects it
    is_recorded: ClassVar[bool] = False  # it has already run, so it takes no time and cannot be asked again
    can_be_observed: ClassVar[bool] = False  # evalgate can see its model calls

    tool_error: Annotated[Regex | None, WEAKENS] = None

    @abstractmethod
    def describe(self) -> str:
        """One line for reports."""

    @abstractmethod
    def start(self, setting: Setting) -> AbstractAsyncContextManager[Ask]:
        """Make the agent ready, and end all that it started on the way out."""

    @property
    def secret_variables(self) -> list[str]:
        """The variables that it sends as credentials, which are masked whatever their names."""
        return []

    @property
    def programs(self) -> list[str]:
        """The paths that its code may be at, from the config's folder. It may load a `.env` file from there."""
        return []

    def recorded_trials(self, root: Path) -> Mapping[str, int] | None:
        """For recorded runs, how many each case has. None for an agent that can be asked again."""
        return None

    def require_cases(self, root: Path, names: Collection[str]) -> None:
        """Refuse a recorded run that belongs to none of the suite's cases, selected or not."""

    def read(self, value: Json, request: Request, *, structured: bool = False, following: str | None = None) -> Reply:
        """What the agent returned, as the reply to this request."""
        try:
            return self._read(value, request, structured=structured, following=following)
        except CallError as error:
            lists = value.values() if isinstance(value, dict) else [value]
            if self.is_recorded or not any(isinstance(each, list) and each for each in lists):
                raise
            return Reply("", fault=str(error), is_unread=True)

    def _read(self, value: Json, request: Request, *, structured: bool, following: str | None) -> Reply:
        return read_reply(
            value,
            prompt=request.prompt or None,
            earlier=[message["content"] for message in request.messages if message["role"] == "user"],
            last_answer=request.messages[-1]["content"] if request.messages else "",
            earlier_calls=request.earlier_calls,
            following=following,
            is_recorded=self.is_recorded,
            tool_error=self.tool_error,
            structured=structured,
            selected=structured and self.kind == "http",  # by its `output`
        )
