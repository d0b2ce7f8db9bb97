"""A line of `journal.jsonl`: one thing that happened in a trial, kept for `--resume` in case the run is killed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from evalgate.record.reply import Attachment, ToolCall, Turn
from evalgate.record.traffic import TrialTraffic
from evalgate.record.trial import CheckResult, Move, Payment, Play, Purpose, Restart, Ruling, Try


class TrialId(NamedTuple):
    case: str
    number: int


@dataclass(slots=True)
class Carried:
    """A whole try, from the run that this one resumes."""

    carried: Try


@dataclass(slots=True)
class Began:
    restart: Restart | None
    session_id: str


@dataclass(slots=True)
class Played:
    play: Play


@dataclass(slots=True)
class Moved:
    move: Move


@dataclass(slots=True)
class Answered:
    turn: Turn
    masked: bool = False  # the turn held a secret


@dataclass(slots=True)
class Overheard:
    """What the wire showed since the last such step, in a turn that has not ended."""

    called: dict[str, ToolCall]  # by id
    failed: dict[str, bool]  # for each call that returned
    unbilled: list[Payment]


@dataclass(slots=True)
class Scored:
    position: int
    result: CheckResult


@dataclass(slots=True)
class Ruled:
    ruling: Ruling


@dataclass(slots=True)
class Observed:
    traffic: TrialTraffic


@dataclass(slots=True)
class Paid:
    payment: Payment


@dataclass(slots=True)
class Ended:
    error: str | None
    log: str
    unanswered: str | None = None
    provider_failed: bool = False
    unanswered_files: tuple[Attachment, ...] = ()


Step: TypeAlias = Carried | Began | Played | Moved | Answered | Overheard | Scored | Ruled | Observed | Paid | Ended
Note: TypeAlias = Callable[[Step], None]


@dataclass(slots=True)
class Entry:
    """No two kinds of step have the same fields, so those tell which it is."""

    trial: TrialId
    purpose: Purpose
    step: Step
