"""Decides what a list or a mapping is, and takes it from its format through events to a reply."""

from collections.abc import Sequence

from evalgate.common.errors import CallError
from evalgate.common.text import as_text
from evalgate.record.reply import Json, Reply
from evalgate.transcripts import reply_object
from evalgate.transcripts.assembly import assemble
from evalgate.transcripts.events import Event, Spent
from evalgate.transcripts.formats import format_of, read_events
from evalgate.transcripts.normalize import normalize
from evalgate.transcripts.streams import join_streams
from evalgate.transcripts.turns import NO_TURNS, find_turn, without_injected
from evalgate.transcripts.values import Item, describe, sound


def read_data(
    value: Json,
    prompt: str | None = None,
    earlier: Sequence[str] = (),
    following: str | None = None,
    *,
    structured: bool = False,
) -> Reply:
    """As `read_reply`, but the reply may be blank."""
    return normalize(_read(value, prompt, earlier, following, structured=structured))


def _read(value: Json, prompt: str | None, earlier: Sequence[str], following: str | None, *, structured: bool) -> Reply:
    def read_thread(events: list[Event]) -> Reply:
        if prompt is None:
            return assemble(events)
        turn = find_turn(events, prompt, earlier, following)
        return assemble(without_injected(events[turn]), before=events[: turn.start])

    value = sound(value)
    if isinstance(value, list):
        return read_thread(read_events(join_streams(value)))
    if isinstance(value, dict):
        if _holds_messages(value, structured=structured):
            # The other keys of a recording that goes on describe its end, not this turn.
            beside = value if following is None else {key: value.get(key) for key in ("context", "model")}
            return reply_object.fill(read_thread(read_events(join_streams(value["messages"]))), beside)
        if events := _lone_response(value):
            return read_thread(events)
        if following is not None:
            raise CallError(NO_TURNS)
        if reply_object.fits(value, structured=structured):
            return reply_object.fill(Reply(""), value)
        if structured:
            return Reply(as_text(value))
    raise CallError(
        f"expected text, a list of messages, or a mapping with `output` or `messages`, got {describe(value)}"
    )


def _lone_response(value: Item) -> list[Event]:
    """Outside a list, only a model's response or a whole run counts: structured output can look like any other item."""
    events = read_events([value]) if format_of(value) else []
    return events if any(isinstance(event, Spent) for event in events) else []


def _holds_messages(value: Item, *, structured: bool) -> bool:
    messages = value.get("messages")
    if not isinstance(messages, list):
        return False
    if not messages:  # says nothing about the calls, so other keys decide
        return value.keys() == {"messages"}
    return not structured or any(isinstance(item, dict) and (format_of(item) or "role" in item) for item in messages)
