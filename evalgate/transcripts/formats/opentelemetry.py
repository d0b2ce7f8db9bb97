"""OpenTelemetry GenAI spans, as OTLP JSON."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from evalgate.record.reply import Json, Message
from evalgate.transcripts.content import read_content
from evalgate.transcripts.events import Called, Event, Failed, Returned, Spent
from evalgate.transcripts.formats.pydantic_ai import read_call
from evalgate.transcripts.spend import read_usage
from evalgate.transcripts.values import Item, first, mappings, optional, parsed, required, tag, unexpected

_MODEL_CALLS = ("chat", "generate_content", "text_completion")


@dataclass(frozen=True)
class _Span:
    id: str
    parent: str
    order: tuple[int, int]  # a parent sorts before its children
    failed: bool
    about: Item  # its attributes, without `gen_ai.`

    @property
    def is_tool(self) -> bool:
        return self.about.get("operation.name") == "execute_tool"

    @property
    def is_model(self) -> bool:
        return self.about.get("operation.name") in _MODEL_CALLS


def fits(item: Item) -> bool:
    return "resourceSpans" in item


def read(items: list[Item]) -> Iterator[Event]:
    spans = sorted(_spans(items), key=lambda span: span.order)
    wrappers = {span.parent for span in spans if span.is_model}
    traced = {tag(span.about, "tool.call.id") or tag(span.about, "tool.name") for span in spans if span.is_tool}
    in_tools: set[str] = set()
    if not any(span.is_model for span in spans):
        yield Spent()
    for span in spans:
        overheard = span.parent in in_tools  # what a tool says to a model of its own is not the conversation
        if span.id and (span.is_tool or overheard):
            in_tools.add(span.id)
        if span.is_tool:
            yield from _tool(span)
        elif span.is_model and not (span.id and span.id in wrappers):
            yield from (event for event in _exchange(span, traced) if not (overheard and isinstance(event, Message)))
            counts = {key.removeprefix("usage."): value for key, value in span.about.items()}
            counts["cache_read_tokens"] = counts.get("cache_read.input_tokens")
            yield Spent(read_usage({"usage": counts}), tag(counts, "response.model") or tag(counts, "request.model"))


def _tool(span: _Span) -> Iterator[Event]:
    call_id = tag(span.about, "tool.call.id")
    yield Called(call_id, required(span.about, "tool.name", str), parsed(span.about.get("tool.call.arguments")))
    yield Returned(call_id, span.about.get("tool.call.result"), span.failed)


def _exchange(span: _Span, traced: set[str]) -> Iterator[Event]:
    """What is new in a model call: its input repeats everything up to the assistant's last message."""
    if span.failed:
        return
    history, output = _messages(span, "input.messages"), _messages(span, "output.messages")
    if not output:
        yield Failed("a model span has no `gen_ai.output.messages`, so the answer is unknown; turn on content capture")
    start = max((at + 1 for at, message in enumerate(history) if message.get("role") == "assistant"), default=0)
    for message in [*history[start:], *output[:1]]:
        parts = [_as_content(part) for part in mappings(message, "parts")]
        yield from read_content(tag(message, "role"), parts, partial(_untraced_call, traced))


def _untraced_call(traced: set[str], part: Item) -> list[Event] | None:
    """A call with a span of its own is read there."""
    kind, call_id = tag(part, "type"), tag(part, "id")
    if not kind.endswith(("tool_call", "tool_call_response")):
        return None
    if call_id in traced or tag(part, "name") in traced:
        return []
    if kind.endswith("tool_call"):
        return [read_call(call_id, required(part, "name", str), parsed(part.get("arguments")))]
    return [Returned(call_id, first(part, "response", "result"), name=tag(part, "name"))]


def _as_content(part: Item) -> Item:
    return {**part, "text" if part.get("type") == "text" else "data": part.get("content")}


def _messages(span: _Span, key: str) -> list[Item]:
    return mappings({key: parsed(span.about.get(key))}, key)


def _spans(items: list[Item]) -> Iterator[_Span]:
    resources = (resource for item in items for resource in mappings(item, "resourceSpans"))
    for scope in (scope for resource in resources for scope in mappings(resource, "scopeSpans")):
        for span in mappings(scope, "spans"):
            about = {key.removeprefix("gen_ai."): value for key, value in _attributes(span, "attributes").items()}
            order = _integer(span, "startTimeUnixNano"), -_integer(span, "endTimeUnixNano")
            failed = first(span, "status.code") in (2, "STATUS_CODE_ERROR") or "error.type" in about
            yield _Span(tag(span, "spanId"), tag(span, "parentSpanId"), order, failed, about)


def _attributes(item: Item, key: str) -> Item:
    return {tag(pair, "key"): _value(optional(pair, "value", dict)) for pair in mappings(item, key)}


def _value(value: Item) -> Json:
    if "intValue" in value:
        return _integer(value, "intValue")
    if "arrayValue" in value:
        return [_value(item) for item in mappings(required(value, "arrayValue", dict), "values")]
    if "kvlistValue" in value:
        return _attributes(required(value, "kvlistValue", dict), "values")
    return first(value, "stringValue", "doubleValue", "boolValue")


def _integer(item: Item, key: str) -> int:
    number = parsed(item.get(key, 0))
    if not isinstance(number, int):
        raise unexpected(key, "a whole number", number)
    return number
