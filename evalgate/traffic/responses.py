"""Reads a model's response, streamed or not, with the readers of transcripts."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

from pydantic import TypeAdapter

from evalgate.common.errors import CallError
from evalgate.common.json_text import load_json
from evalgate.common.reasoning import without_reasoning
from evalgate.record.reply import Json, Message
from evalgate.traffic.apis import Api
from evalgate.traffic.tape import Response
from evalgate.transcripts.events import UNFINISHED, UNFINISHED_STREAM, CutOff, Event, Failed, Spent, Unread
from evalgate.transcripts.formats import read_events
from evalgate.transcripts.streams import join_streams, openai_chat
from evalgate.transcripts.streams.pieces import server_events
from evalgate.transcripts.unread_calls import unread_in_messages, written_calls
from evalgate.transcripts.usage import read_embedding_spent

_REFUSED_FOR_ITS_CONTENT = (400, 404, 413, 422)  # so the same request would be refused again
_DONE = "[DONE]"
OWN_BILL = "evalgate_spent"  # in the response that stands for a `model` agent's call


@dataclass
class Reading:
    events: list[Event] = field(default_factory=list)
    spent: Spent | None = None  # None for a response that is not charged for
    is_whole: bool = False  # so it may be replayed
    text: str = ""  # all of it as JSON, with a stream's pieces joined
    unreadable: str | None = None  # why the agent may have found more in it than `events` has


def read_response(api: Api, response: Response, asked_model: str) -> Reading:
    if not 200 <= response.status < 300:
        return Reading(is_whole=response.status in _REFUSED_FOR_ITS_CONTENT)
    unknown = None if api.kind == "free" else Spent(None, asked_model)
    if not (items := _items(response)):  # it was cut short, so the agent's client could not read it either
        return Reading(spent=unknown)
    if api.kind != "chat":
        return Reading(spent=unknown and _embedding_cost(items, asked_model), is_whole=True)
    try:
        chunks, items = items, join_streams(items)
        events = read_events(items)
        events += [*unread_in_messages(chunks, events), *_calls_in_text(events)]
    except CallError as error:
        return Reading(spent=unknown, unreadable=str(error).partition(";")[0])
    if any(item.get("status") in ("queued", "in_progress") for item in items):
        return Reading(spent=unknown, unreadable="it is still being made, in the background")
    spent = read_own_bill(chunks[0]) or next((event for event in events if isinstance(event, Spent)), None)
    broke = any(isinstance(event, Failed) or event == CutOff(UNFINISHED_STREAM) for event in events)
    return Reading(
        events=[event for event in events if not isinstance(event, Spent)],
        spent=replace(spent, model=spent.model or asked_model) if spent else unknown,
        is_whole=not (broke or any(item.get("status") in (UNFINISHED, "failed") for item in items)),
        text=json.dumps([items, "".join(_texts(items))]),
    )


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


def _items(response: Response) -> list[Json]:
    """The response's JSON values or stream events, up to the first that is incomplete."""
    items: list[Json] = []
    with suppress(ValueError, RecursionError):
        if "event-stream" not in response.content_type and not response.body.startswith(("data:", "event:")):
            value = load_json(response.body)
            return value if isinstance(value, list) else [value]  # Gemini can stream a JSON array

        for data in (event.data.strip() for event in server_events(response.body)):
            if data == _DONE:
                return list(openai_chat.finished(items))
            items += [load_json(data)] if data else []
    return items


def _texts(value: Json) -> Iterator[str]:
    """Every `text` in the value, since Gemini's stream splits one text over many parts."""
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ()):
        yield from [inner] if key == "text" and isinstance(inner, str) else _texts(inner)


def _embedding_cost(items: list[Json], asked_model: str) -> Spent:
    with suppress(CallError):
        if isinstance(items[0], dict):
            return read_embedding_spent(items[0], asked_model)
    return Spent(None, asked_model)
