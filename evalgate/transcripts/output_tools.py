"""Frameworks get structured output by having the model call a tool. That call is the answer, and no use of a tool."""

from collections.abc import Container, Iterator

from evalgate.common.text import as_text
from evalgate.record.reply import Json, Message
from evalgate.transcripts.events import Called, Event, Returned


def without_calls_to(tools: Container[str], events: list[Event]) -> Iterator[Event]:
    return (event for event in _unanswered(tools, events) if not (isinstance(event, Called) and event.name in tools))


def as_answers(tools: Container[str], events: list[Event]) -> Iterator[Event]:
    for event in _unanswered(tools, events):
        yield Message("assistant", as_text(event.args)) if isinstance(event, Called) and event.name in tools else event


def without_output_tool(events: list[Event], output: Json) -> list[Event]:
    """Turn the last call into the answer if its arguments are the output, which finds an output tool of any name."""
    last = next((event for event in reversed(events) if isinstance(event, Called | Message)), None)
    if not (isinstance(last, Called) and last.args and isinstance(last.args, dict) and isinstance(output, dict)):
        return events
    given = {key: value for key, value in output.items() if value or key in last.args}  # the rest are defaults
    return list(as_answers({last.name}, events)) if last.args == given else events


def _unanswered(tools: Container[str], events: list[Event]) -> Iterator[Event]:
    """Without the results of these tools."""
    names: dict[str, str] = {}
    for event in events:
        if isinstance(event, Called):
            names[event.id] = event.name
        if not (isinstance(event, Returned) and names.get(event.id, event.name) in tools):
            yield event
