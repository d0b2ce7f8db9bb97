"""What happened in a transcript, in terms that every format is translated into."""

from dataclasses import dataclass
from typing import TypeAlias

from evalgate.record.reply import Json, Message
from evalgate.record.reply import Spent as Spent


@dataclass(slots=True, frozen=True)
class Aside:
    """Something the assistant said along the way, marked as not being its answer."""

    text: str


@dataclass(slots=True, frozen=True)
class Called:
    id: str
    name: str
    args: Json
    batch: str = ""  # the model response that made it, in formats that may put results between its calls


@dataclass(slots=True, frozen=True)
class Returned:
    id: str
    result: Json
    failed: bool = False
    name: str = ""  # the tool's, in formats that repeat it here
    hidden: bool = False  # the provider showed the result to the model alone
    stood_in: bool = False  # it is what `tool_results` told the model


@dataclass(slots=True, frozen=True)
class Cited:
    """A passage that the provider retrieved for the model, or that the model quotes from a source."""

    text: str


@dataclass(slots=True, frozen=True)
class Failed:
    """The framework's own word that the run broke."""

    cause: str


@dataclass(slots=True, frozen=True)
class CutOff:
    """The model response before this is not whole. The run may still go on, and end well."""

    cause: str


@dataclass(slots=True, frozen=True)
class Delegated:
    """A tool ran another agent, or other tools, and the transcript leaves their calls out."""

    tool: str


@dataclass(slots=True, frozen=True)
class Unread:
    """A call to a tool, in a part of a response that its format does not read."""

    tool: str
    where: str  # "under `metadata`"


class Abridged:
    """Only the end of the run was reported, so its calls are unknown."""


Event: TypeAlias = Message | Aside | Called | Returned | Cited | Spent | Failed | CutOff | Delegated | Unread | Abridged
