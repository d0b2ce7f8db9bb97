"""Reads a model's response, streamed or not, with the readers of transcripts."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from pydantic import TypeAdapter

from evalgate.common.errors import CallError
from evalgate.common.json_text import load_json
from evalgate.common.reasoning import without_reasoning
from evalgate.common.text import as_text, quote
from evalgate.providers.endpoint import status_of
from evalgate.record.reply import Json, Message
from evalgate.traffic.apis import Api
from evalgate.traffic.tape import Response
from evalgate.transcripts.events import UNFINISHED, UNFINISHED_STREAM, CutOff, Event, Spent, Unread
from evalgate.transcripts.formats import errors, read_events
from evalgate.transcripts.streams import join_streams, openai_chat
from evalgate.transcripts.streams.pieces import server_events
from evalgate.transcripts.unread_calls import unread_in_messages, written_calls
from evalgate.transcripts.usage import read_embedding_spent, read_spent

_DONE = "[DONE]"
OWN_BILL = "evalgate_spent"  # in the response that stands for a `model` agent's call


class Error(NamedTuple):
    status: int  # under a 200, the one that it stands for, or 0
    text: str


@dataclass
class Reading:
    events: list[Event] = field(default_factory=list)
    spent: Spent | None = None  # None for a response that is not charged for
    text: str = ""  # all of it as JSON, with a stream's pieces joined
    error: Error | None = None
    is_empty: bool = False  # not one whole JSON value came
    is_cut_short: bool = False  # it lacks its last event
    unreadable: str | None = None  # why the agent may have found more in it than `events` has

    @property
    def is_whole(self) -> bool:
        """So it may be replayed."""
        return not (self.error or self.is_empty or self.is_cut_short or self.unreadable)


def read_response(api: Api | None, response: Response, asked_model: str) -> Reading:
    error = error_in(response)
    if not (api and response.is_success):
        return Reading(error=error, is_empty=not response.status)
    unknown = None if api.kind == "free" else Spent(None, asked_model)
    items, is_garbled = _items(response)
    if is_garbled or not items:
        return Reading(spent=unknown, is_empty=not items, unreadable=f"expected JSON, got {quote(response.body, 60)}")
    if api.kind != "chat":
        return Reading(spent=unknown and _bill(api, items, asked_model), error=error)
    try:
        chunks, items = items, join_streams(items)
        events = read_events(items)
        events += [*unread_in_messages(chunks, events), *_calls_in_text(events)]
    except CallError as flaw:
        return Reading(spent=unknown, error=error, unreadable=str(flaw).partition(";")[0])
    if any(item.get("status") in ("queued", "in_progress") for item in items):
        return Reading(spent=unknown, error=error, unreadable="it is still being made, in the background")
    spent = read_own_bill(chunks[0]) or next((event for event in events if isinstance(event, Spent)), None)
    return Reading(
        events=[event for event in events if not isinstance(event, Spent)],
        spent=replace(spent, model=spent.model or asked_model) if spent else unknown,
        text=json.dumps([items, "".join(texts_in(items))]),
        error=error,
        is_cut_short=CutOff(UNFINISHED_STREAM) in events or any(item.get("status") == UNFINISHED for item in items),
    )


def error_in(response: Response) -> Error | None:
    """A stream or a gateway that has sent its 200 already puts the error in the body."""
    if not response.is_success:
        return Error(response.status, response.body) if response.status >= 400 else None
    for item in _items(response)[0] if '"error"' in response.body or '"failed"' in response.body else ():
        match item:
            case {"response": dict(inner)} | {"choices": [dict(inner), *_]} if not item.get("error"):
                item = inner
        if isinstance(item, dict) and (errors.fits(item) or item.get("status") == "failed"):
            error = item.get("error") or item
            return Error(status_of(error) if isinstance(error, dict) else 0, as_text(error))
    return None


def read_own_bill(body: Json) -> Spent | None:
    with suppress(ValueError):
        if isinstance(body, dict) and OWN_BILL in body:
            return _bills().validate_python(body[OWN_BILL])
    return None


@cache
def _bills() -> TypeAdapter[Spent]:
    return TypeAdapter(Spent)


def _calls_in_text(events: list[Event]) -> Iterator[Unread]:
    for event in events:
        if isinstance(event, Message):
            yield from written_calls(without_reasoning(event.text))


def _items(response: Response) -> tuple[list[Json], bool]:
    """The response's JSON values or stream events up to the first that is not JSON, and whether more follow that."""
    if "event-stream" not in response.content_type and not response.body.startswith(("data:", "event:")):
        with suppress(ValueError, RecursionError):
            value = load_json(response.body)
            return value if isinstance(value, list) else [value], False  # Gemini can stream a JSON array
        return [], False
    items: list[Json] = []
    events = filter(None, (event.data.strip() for event in server_events(response.body)))
    with suppress(ValueError, RecursionError):
        for data in events:
            if data == _DONE:
                return list(openai_chat.finished(items)), False
            items.append(load_json(data))
    return items, any(events)


def texts_in(value: Json) -> Iterator[str]:
    """Every `text` in the value, since Gemini's stream splits one text over many parts."""
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ()):
        yield from [inner] if key == "text" and isinstance(inner, str) else texts_in(inner)


def _bill(api: Api, items: list[Json], asked_model: str) -> Spent:
    with suppress(CallError):
        if isinstance(items[0], dict):
            return (read_embedding_spent if api.kind == "embeddings" else read_spent)(items[0], asked_model)
    return Spent(None, asked_model)
