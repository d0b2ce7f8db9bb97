"""What happened in a transcript, in terms that every format is translated into."""

from dataclasses import dataclass
from typing import TypeAlias

from evalgate.record.reply import Json, Message, Usage


@dataclass(slots=True, frozen=True)
class Aside:
    """Something the assistant said along the way, marked as not being its answer."""

    text: str


@dataclass(slots=True, frozen=True)
class Called:
    id: str
    name: str
    args: Json


@dataclass(slots=True, frozen=True)
class Returned:
    id: str
    result: Json
    failed: bool = False
    name: str = ""  # the tool's, in formats that repeat it here


@dataclass(slots=True, frozen=True)
class Spent:
    """What one model response, or one whole run, used. One unknown figure makes the turn's total unknown."""

    usage: Usage | None = None
    model: str = ""
    cost_usd: float | None = None


@dataclass(slots=True, frozen=True)
class Failed:
    """The framework's own word that the run broke."""

    cause: str


class Abridged:
    """Only the end of the run was reported, so its calls are unknown."""


Event: TypeAlias = Message | Aside | Called | Returned | Spent | Failed | Abridged
