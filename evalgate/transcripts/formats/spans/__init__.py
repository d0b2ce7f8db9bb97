"""OpenTelemetry spans, in the GenAI conventions or in OpenInference's."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace

from evalgate.transcripts.endings import read_ending
from evalgate.transcripts.events import Called, Cited, CutOff, Event, Failed, Returned, Spent
from evalgate.transcripts.formats.genai import read_message
from evalgate.transcripts.formats.spans.exports import Span, holds_spans, spans_in
from evalgate.transcripts.formats.spans.openinference import as_genai
from evalgate.transcripts.spend import read_usage
from evalgate.transcripts.values import Item, mappings, parsed, required, tag

_MODEL_CALLS = ("chat", "generate_content", "text_completion")
_NO_OUTPUT = (
    "a model span has neither `gen_ai.output.messages` nor `llm.output_messages`, so the answer is unknown; turn on "
    "content capture in spans, with `OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental`, or return the messages"
)

fits = holds_spans


def read(items: list[Item]) -> Iterator[Event]:
    spans = sorted((_translated(span) for item in items for span in spans_in(item)), key=lambda span: span.order)
    if not any(_is_model(span) or _is_tool(span) for span in spans):
        yield Failed("no span is a model call or a tool call in the GenAI or the OpenInference conventions")
    if not any(map(_is_model, spans)):
        yield Spent()
    wrappers = {span.parent for span in spans if _is_model(span)} - {""}
    inside: dict[str, Span] = {}  # by span id, the tool span that it is or lies within
    threads: dict[str, _Thread] = defaultdict(_Thread)  # an agent inside a tool has one of its own
    for span in spans:
        tool = inside.get(span.parent)
        if span.id and (innermost := span if _is_tool(span) else tool):
            inside[span.id] = innermost
        thread = threads[tool.id if tool else ""]
        if _is_tool(span):
            yield from thread.tool(span)
        elif _is_model(span) and span.id not in wrappers:
            # What a tool says to a model of its own is not the conversation.
            yield from (event for event in thread.model(span) if not tool or isinstance(event, Called | Returned))
            yield _spent(span)
        else:
            passages = (tag(document, "content") for document in _listed(span, "retrieval.documents"))
            yield from map(Cited, filter(None, passages))


class _Thread:
    """Reads each call once, though it can appear in a model's output, in its own span and in the next input."""

    def __init__(self) -> None:
        self._begun = False
        self._untraced: dict[str, deque[Called]] = defaultdict(deque)  # the last response's calls, by tool
        self._traced: dict[str, Returned] = {}

    def model(self, span: Span) -> Iterator[Event]:
        if span.error is not None:
            yield CutOff(f"a model call failed: {span.error or 'its span has the status ERROR'}")
            return
        history, output = _listed(span, "input.messages"), _listed(span, "output.messages")
        if not output:
            yield Failed(_NO_OUTPUT)
        # After the first call, the input repeats everything up to the assistant's last message.
        told = [at + 1 for at, message in enumerate(history) if message.get("role") == "assistant" and self._begun]
        for message in history[max(told, default=0) :]:
            for event in read_message(message):
                yield from self._unless_traced(event) if isinstance(event, Returned) else [event]
        self._begun = True
        self._untraced.clear()
        self._traced.clear()
        for event in read_message(output[0]) if output else ():
            if isinstance(event, Called):
                self._untraced[event.name].append(event)
            yield event
        reasons = parsed(span.attributes.get("response.finish_reasons"))
        yield from read_ending({"finish_reason": reasons[0] if isinstance(reasons, list) and reasons else reasons})

    def tool(self, span: Span) -> Iterator[Event]:
        about = span.attributes
        name, args = required(about, "tool.name", str), parsed(about.get("tool.call.arguments"))
        call_id, waiting = tag(about, "tool.call.id"), self._untraced[name]
        same = (call for call in waiting if call.id == call_id or (not call_id and call.args == args))
        if call := next(same, waiting[0] if waiting else None):
            waiting.remove(call)
        else:
            yield (call := Called(call_id or name, name, args))
        failed = span.error is not None or "error.type" in about
        self._traced[call.id] = Returned(call.id, about.get("tool.call.result"), failed)
        yield replace(self._traced[call.id], result=about.get("tool.call.result") or span.error or None)

    def _unless_traced(self, told: Returned) -> Iterator[Returned]:
        """Prefer the status from the call's own span, and take the result from `told` if the span lacks it."""
        if traced := self._traced.get(told.id):
            yield from [replace(traced, result=told.result)] if traced.result is None else ()
        elif not self._traced or any(call.id == told.id for calls in self._untraced.values() for call in calls):
            yield told


def _translated(span: Span) -> Span:
    own = {key.removeprefix("gen_ai."): value for key, value in span.attributes.items() if key.startswith("gen_ai.")}
    if "output.messages" in own:
        own.setdefault("operation.name", "chat")
    return replace(span, attributes=as_genai(span) or own)


def _is_tool(span: Span) -> bool:
    return span.attributes.get("operation.name") == "execute_tool"


def _is_model(span: Span) -> bool:
    return span.attributes.get("operation.name") in _MODEL_CALLS


def _listed(span: Span, key: str) -> list[Item]:
    return mappings({key: parsed(span.attributes.get(key))}, key)


def _spent(span: Span) -> Spent:
    about = span.attributes
    counts = {key.removeprefix("usage."): value for key, value in about.items() if key.startswith("usage.")}
    counts["cache_read_tokens"] = counts.get("cache_read.input_tokens")
    counts["cache_write_tokens"] = counts.get("cache_creation.input_tokens")
    return Spent(read_usage({"usage": counts}), tag(about, "response.model") or tag(about, "request.model"))
