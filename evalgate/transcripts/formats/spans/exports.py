"""Spans as exporters write them: OTLP JSON, the Python SDK's `to_json()`, or Phoenix's."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from evalgate.record.reply import Json
from evalgate.transcripts.values import Item, first, mappings, optional, parsed, required, tag, unexpected

_MESSAGES = {"gen_ai.input.messages", "gen_ai.output.messages"}
_DETAILS = "gen_ai.client.inference.operation.details"


@dataclass(frozen=True)
class Span:
    id: str
    parent: str
    name: str
    order: tuple[float, float]  # a parent sorts before its children
    error: str | None
    attributes: Item


def holds_spans(item: Item) -> bool:
    attributes = item.get("attributes")
    if isinstance(attributes, dict) and ("context" in item or not _MESSAGES.isdisjoint(attributes)):
        return "start_time" in item or "context" not in item
    is_otlp_span = "spanId" in item and "startTimeUnixNano" in item
    return is_otlp_span or "resourceSpans" in item or not _MESSAGES.isdisjoint(item)


def spans_in(item: Item) -> Iterator[Span]:
    if "resourceSpans" in item:
        scopes = (scope for resource in mappings(item, "resourceSpans") for scope in mappings(resource, "scopeSpans"))
        yield from (_from_otlp(span) for scope in scopes for span in mappings(scope, "spans"))
    elif "spanId" in item:
        yield _from_otlp(item)
    else:
        yield _from_sdk(item)


def _from_otlp(span: Item) -> Span:
    attributes = {key: value for each in _holders(span) for key, value in _attributes(each, "attributes").items()}
    order = _integer(span, "startTimeUnixNano"), -_integer(span, "endTimeUnixNano")
    failed = first(span, "status.code") in (2, "STATUS_CODE_ERROR") or "error.type" in attributes
    error = str(first(span, "status.message") or attributes.get("error.type") or "") if failed else None
    return Span(tag(span, "spanId"), tag(span, "parentSpanId"), tag(span, "name"), order, error, attributes)


def _from_sdk(span: Item) -> Span:
    """A log record, or a bare mapping of attributes, is a span with no id and no time."""
    listed = {key: value for each in _holders(span) for key, value in optional(each, "attributes", dict).items()}
    attributes = {"openinference.span.kind": span.get("span_kind"), **(listed or span)}
    order = _time(span, "start_time"), -_time(span, "end_time")
    failed = first(span, "status.status_code", "status_code") == "ERROR" or "error.type" in attributes
    error = str(first(span, "status.description", "status_message") or "") if failed else None
    span_id = tag(optional(span, "context", dict), "span_id")
    return Span(
        span_id, tag(span, "parent_id") or tag(span, "parent_span_id"), tag(span, "name"), order, error, attributes
    )


def _holders(span: Item) -> list[Item]:
    """Some instrumentors, such as that of Strands, put a span's messages on an event of its own."""
    return [*(event for event in mappings(span, "events") if event.get("name") == _DETAILS), span]


def _time(span: Item, key: str) -> float:
    try:
        return datetime.fromisoformat(required(span, key, str)).timestamp() if span.get(key) else 0
    except (ValueError, OverflowError, OSError):
        raise unexpected(key, "a time such as 2026-01-31T12:00:00Z", span[key]) from None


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
