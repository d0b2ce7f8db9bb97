"""A line of `journal.jsonl`: one thing that happened in a trial, kept for `--resume` in case the run is killed."""

from dataclasses import dataclass
from typing import NamedTuple

from evalgate.record.play import Move, Play
from evalgate.record.reply import Turn
from evalgate.record.traffic import TrialTraffic
from evalgate.record.trial import CheckResult, Payment, Purpose, Restart, Ruling, Try


class TrialId(NamedTuple):
    case: str
    number: int


class Beginning(NamedTuple):
    restart: Restart | None
    session_id: str


class Ending(NamedTuple):
    error: str | None
    log: str
    unanswered: str | None = None


@dataclass(slots=True)
class Entry:
    """It has one of the events below."""

    trial: TrialId
    purpose: Purpose

    carried: Try | None = None  # whole, from the run that this one resumes
    began: Beginning | None = None
    play: Play | None = None  # with no moves yet
    move: Move | None = None
    turn: Turn | None = None
    masked: bool = False  # the turn held a secret
    result: tuple[int, CheckResult] | None = None
    ruling: Ruling | None = None
    traffic: TrialTraffic | None = None
    payment: Payment | None = None
    ending: Ending | None = None
