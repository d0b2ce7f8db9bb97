"""What happened in a transcript, in terms that every format is translated into, and why a model stopped."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from evalgate.record.reply import Json, Message
from evalgate.record.reply import Spent as Spent
from evalgate.transcripts.values import Item, tag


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


UNFINISHED = "unfinished"  # the reason that is given to a stream which has none
UNFINISHED_STREAM = "its stream ended before the last event"

FINISH_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")

_KEYS = (*FINISH_KEYS, "status", "state")  # outside a model's response, these two could be about anything
_REASONS = {
    "the model reached a limit on tokens": "length max_tokens max_output_tokens model_length "
    "model_context_window_exceeded limit_output_tokens limit_total_tokens continuation",
    "the provider's filter stopped the model": "content_filter content_filtered refusal safety recitation language "
    "blocklist prohibited_content spii image_safety image_prohibited_content image_recitation model_armor",
    "the model broke down": "error malformed_function_call malformed_response malformed_model_output "
    "malformed_tool_use unexpected_tool_call too_many_tool_calls missing_thought_signature",
    "the model was stopped midway": "incomplete interrupted cancelled abort aborted pause_turn limit_turns "
    "limit_structured_output_attempts",
}
_CAUSES = {reason: cause for cause, reasons in _REASONS.items() for reason in reasons.split()}


def read_ending(item: Item, keys: tuple[str, ...] = _KEYS) -> Iterator[CutOff]:
    """Yield a `CutOff` if the response says that it is not whole."""
    for key in keys:
        reason = tag(item, key)
        if reason == UNFINISHED:
            yield CutOff(UNFINISHED_STREAM)
        elif cause := _CAUSES.get(reason.lower().replace("-", "_")):
            yield CutOff(f"{cause} (`{key}` is `{reason}`)")
