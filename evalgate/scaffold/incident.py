"""What happened in production: the user's side of a transcript, and what the agent made of it."""

from dataclasses import dataclass, field
from pathlib import Path

from evalgate.agents.bodies import parse_json
from evalgate.common.errors import CallError, Location, UsageError
from evalgate.common.files import display, read_text
from evalgate.common.masking import Masker
from evalgate.common.text import shorten
from evalgate.record.reply import Json, Message, Reply
from evalgate.record.turns import split_messages
from evalgate.transcripts.reading import read_data


@dataclass(frozen=True)
class Incident:
    prompts: list[Message]  # one for each turn
    reply: Reply | None  # None if no agent has met this input yet
    unanswered: str = ""  # the user's last words, if the transcript ends on them
    files: dict[str, str] = field(default_factory=dict)  # the agent's workspace


def read_incident(path: Path, prompt: str | None, masker: Masker) -> Incident:
    """`prompt` stands in for the transcript's user messages. A blank reply is fine: it may be the incident."""
    try:
        return incident_of(read_json(path, masker), prompt, masker)
    except CallError as error:
        raise UsageError(str(error), Location(display(path))) from None


def read_json(path: Path, masker: Masker) -> Json:
    try:
        return parse_json(read_text(path))
    except CallError as error:
        raise UsageError(_told(error, masker), Location(display(path))) from None


def incident_of(run: Json, prompt: str | None, masker: Masker) -> Incident:
    try:
        reply = masker.data(_one_run(run))
    except CallError as error:
        raise CallError(_told(error, masker)) from None
    if prompt is not None:
        return Incident([Message("user", masker.text(prompt))], reply)
    turns = _user_turns(reply)
    if not turns:
        raise CallError("found no user message; for a single transcript, give the user's words with --prompt")
    last_activity = max(
        [at for at, message in enumerate(reply.messages) if message.role == "assistant"]
        + [call.after for call in reply.tool_calls or ()],
        default=0,
    )
    unanswered = turns.pop(max(turns)).text if len(turns) > 1 and max(turns) >= last_activity else ""
    return Incident(list(turns.values()), reply, unanswered)


def _told(error: CallError, masker: Masker) -> str:
    return shorten(masker.text(str(error)), 400)


def _one_run(value: Json) -> Reply:
    match value:
        case str():
            return Reply(value)
        case [{"messages": _}, _, *_]:
            advice = "save the one that went wrong in a file of its own, or choose some with --sample N"
            raise CallError(f"expected one run, got {len(value):,}; {advice}")
    return read_data(value)


def _user_turns(reply: Reply) -> dict[int, Message]:
    """By position. Messages in a row are one prompt, except those that a framework put between tool calls."""
    calls_before = {call.after for call in reply.tool_calls or ()}
    turns = {}
    for span in split_messages(reply.messages):
        if asked := [at for at in span if reply.messages[at].role == "user"]:
            turns[asked[0]] = _joined([reply.messages[at] for at in asked if at == asked[0] or at not in calls_before])
    return turns


def _joined(parts: list[Message]) -> Message:
    text = "\n\n".join(part.text for part in parts if part.text.strip())
    attachments = tuple(attachment for part in parts for attachment in part.attachments)
    return Message("user", text or "(see the attachment)", attachments)
