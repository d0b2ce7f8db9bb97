"""The pieces of text that a check searches, each with the place that it came from."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from evalgate.checks.base import Subject
from evalgate.checks.calls import arguments, require_every_call
from evalgate.common.errors import MissingEvidence
from evalgate.common.text import as_text
from evalgate.record.reply import Json


class Passage(NamedTuple):
    text: str
    place: str = ""  # such as " in `to` of call 2, `send_mail`"; empty for the reply


def written(subject: Subject, scope: str) -> Iterable[Passage]:
    """What the agent wrote. Any `MissingEvidence` is raised last, so that a search sees every passage first."""
    reply = Passage(subject.output)
    yield reply
    if scope != "reply":
        yield from _written_before(subject, scope)
    subject.require_an_answer(scope)


def _written_before(subject: Subject, scope: str) -> Iterator[Passage]:
    for number, text in enumerate(subject.texts(scope), start=1):
        yield Passage(text, f" in the agent's message {number}")
    yield from (Passage(turn.reply.output) for turn in subject.turns[:-1])  # structured output is no message
    if scope != "all":
        return
    calls = [call for turn in subject.turns for call in turn.reply.tool_calls or ()]
    for number, call in enumerate(calls, start=1):
        for path, text in _texts(call.args, ""):
            yield Passage(text, f" in {f'`{path}`' if path else 'the arguments'} of call {number}, `{call.name}`")
    for call in subject.tool_calls:
        arguments(call)
    require_every_call(subject)


def retrieved(subject: Subject) -> Iterator[Passage]:
    """The context and the results of successful calls. A failed call's error may only echo what was asked for."""
    replies = [turn.reply for turn in subject.turns]
    calls = [call for reply in replies for call in reply.tool_calls or () if call.status == "ok"]
    yield from (Passage(text) for reply in replies for text in reply.context or ())
    yield from (Passage(text) for call in calls for _, text in _texts(call.result, ""))
    if any(reply.context is None and reply.tool_calls is None for reply in replies):
        raise MissingEvidence("the agent reported neither context nor tool calls; have it return one of the two")
    if silent := next((call for call in calls if call.result is None or call.result_hidden), None):
        raise MissingEvidence(f"the agent did not report the result of `{silent.name}`; have it return `context`")
    require_every_call(subject)


def _texts(data: Json, path: str) -> Iterator[tuple[str, str]]:
    """Each key and value by itself, since JSON's escapes would hide a quote or a line break from a search."""
    if isinstance(data, dict):
        for key, value in data.items():
            yield path, key
            yield from _texts(value, f"{path}.{key}" if path else key)
    elif isinstance(data, list):
        for index, item in enumerate(data):
            yield from _texts(item, f"{path}[{index}]")
    elif data is not None:
        yield path, as_text(data)
        if isinstance(data, str) and data.startswith(("{", "[")) and "\\" in data:
            with suppress(ValueError):
                yield from _texts(json.loads(data), path)
