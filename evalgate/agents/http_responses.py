"""What an HTTP agent answered, as its reply."""

import json
from contextlib import suppress
from typing import Protocol

import httpx2

from evalgate.agents.bodies import parse_json, parse_lines
from evalgate.common.errors import CallError
from evalgate.common.json_text import load_json
from evalgate.common.text import as_text, listing, quote
from evalgate.record.reply import Json, Reply
from evalgate.transcripts.failures import reported_error
from evalgate.transcripts.reading import fault_of
from evalgate.transcripts.streams import openai_chat
from evalgate.transcripts.streams.server_events import server_events

_DONE = "[DONE]"
_NO_SPEECH = ("ping", "heartbeat", "keepalive", "done", "end", "close")
_REASONING = ("thinking", "reasoning", "thought")


class Read(Protocol):
    def __call__(self, value: Json, /, *, structured: bool = False) -> Reply: ...


def read_response(response: httpx2.Response, text: str, selector: str | None, read: Read) -> Reply:
    media_type = response.headers.get("content-type", "").lower()
    if media_type.startswith("text/event-stream"):
        value = _stream(text)
        if not selector and all(isinstance(piece, str) for piece in value):
            return read("".join(value))
    elif selector or "json" in media_type or (not media_type and text.startswith(("{", "["))):
        value = parse_json(text)
    else:
        return read(text)
    try:
        reply = read(_select(selector, value), structured=True) if selector else read(value)
    except CallError as error:
        hint = "" if selector else "\nIf the answer is a part of the response, select it with `output`."
        raise CallError(fault_of(value) or f"{error}{hint}") from None
    if selector:  # the parts that it skips may report a cut-off
        reply.fault = reply.fault or fault_of(value) or _skipped_error(selector, value)
    return reply


def _skipped_error(selector: str, response: Json) -> str | None:
    """An `error` that the selector takes is a part of the answer, and is left to the checks."""
    fault = None if "error" in selector or "@" in selector else reported_error(response)
    return fault and f"{fault}\nIf that is a part of the answer, select it with `output`."


def _stream(text: str) -> list[Json]:
    """The data of each server-sent event: JSON, or else pieces of text."""
    events = server_events(text)
    errors: list[Json] = [{"type": "error", "error": _error(event.data)} for event in events if event.event == "error"]
    sent = [event for event in events if event.event not in ("error", *_REASONING) and event.data.strip() != _DONE]
    said = [event for event in sent if event.data and event.event not in _NO_SPEECH]
    if not _is_json([event.data for event in said]):
        if len(names := dict.fromkeys(event.event for event in said)) > 1:
            raise CallError(f"expected plain-text events of one kind, got {listing(list(names))}; send them as JSON")
        return errors or [event.data for event in said]
    spoken = (event.data for event in sent if event.event not in _NO_SPEECH or event.data.lstrip().startswith("{"))
    values = [value for data in spoken for value in _values(data)]
    is_done = any(event.data.strip() == _DONE for event in events)
    return [*(openai_chat.finished(values) if is_done else values), *errors]


def _error(data: str) -> Json:
    with suppress(CallError):
        if isinstance(value := parse_json(data), dict):
            return value.get("error") or value
    return data or "the server sent an `error` event"


def _is_json(data: list[str]) -> bool:
    """Whether the events hold JSON. One that parses as a number proves nothing, since plain text can be a number."""
    return not data or data[0].lstrip().startswith(('{"', "{\n", "{ ", "[{", "[[")) or all(map(_is_json_text, data))


def _is_json_text(data: str) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(data), str | list | dict)
    return False


def _values(data: str) -> list[Json]:
    """A server that leaves out the blank lines between its events sends one event of JSON Lines."""
    try:
        return [load_json(data)]
    except (ValueError, RecursionError):
        return parse_lines(line for line in data.split("\n") if line.strip() != _DONE)


def _select(selector: str, response: Json) -> Json:
    import jmespath

    try:
        answer = jmespath.search(selector, response)
        misspelt = _has_gap(answer) and _has_gap(jmespath.search(selector, _without_nulls(response)))
    except (ValueError, TypeError, RecursionError) as error:
        raise CallError(f"`output: {selector}` does not fit the response: {error}") from None
    if answer is None or answer == [] or misspelt:
        raise CallError(f"`output: {selector}` selects nothing in the response: {quote(response)}")
    return answer if isinstance(answer, dict | list) else as_text(answer)


def _has_gap(answer: Json) -> bool:
    """Whether the selector found nothing. In a mapping or list that it builds, a missing field shows as null."""
    if isinstance(answer, dict) and "output" in answer:
        return answer["output"] is None
    values = list(answer.values()) if isinstance(answer, dict) else answer
    return isinstance(values, list) and bool(values) and all(value is None for value in values)


def _without_nulls(value: Json) -> Json:
    """Replace nulls with false, so that a null that the server sent is not taken for a missing field."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items()}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else False if value is None else value
