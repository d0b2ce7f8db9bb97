"""OpenTelemetry spans, in the GenAI conventions or in OpenInference's."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from evalgate.transcripts.events import Called, Cited, CutOff, Event, Failed, Returned, Spent, read_ending
from evalgate.transcripts.formats.genai import read_message
from evalgate.transcripts.formats.spans import smolagents
from evalgate.transcripts.formats.spans.exports import Span, holds_spans, spans_in
from evalgate.transcripts.formats.spans.openinference import as_genai
from evalgate.transcripts.usage import read_cost, read_spent
from evalgate.transcripts.values import Item, mappings, parsed, required, tag

_MODEL_CALLS = ("chat", "generate_content", "text_completion")
_NO_OUTPUT = (
    "a model span has neither `gen_ai.output.messages` nor `llm.output_messages`, so the answer is unknown; turn on "
    "content capture in spans, with `OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental`, or return the messages"
)
NO_ANSWER = Failed(
    "no span holds the agent's answer, as a model's or an agent's output messages or as smolagents' `final_answer`; "
    'turn on content capture, or return `{"messages": spans, "output": answer}`'
)

fits = holds_spans


def read(items: list[Item]) -> Iterator[Event]:
    spans = sorted((_translated(span) for item in items for span in spans_in(item)), key=lambda span: span.order)
    if not any(_is_model(span) or _is_tool(span) or _speaks(span) for span in spans):
        yield Failed("no span is a model call or a tool call in the GenAI or the OpenInference conventions")
    ids = {span.id for span in spans} - {""}
    for span in spans:
        if _is_agent(span) and span.error is not None and span.parent not in ids:
            yield Failed(span.error or "the agent's span has the status ERROR")
    if needs_final_answer := any(map(smolagents.wrote, spans)):
        spans = list(smolagents.rewritten(spans))
    if not any(_is_model(span) or _speaks(span) for span in spans):
        yield Spent()
    yield from _conversation(spans, needs_final_answer=needs_final_answer)


def _conversation(spans: list[Span], *, needs_final_answer: bool) -> Iterator[Event]:
    answered = False
    wrappers = {span.parent for span in spans if _is_model(span)} - {""}
    told_below = _above(spans, lambda span: _is_model(span) or _speaks(span))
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
            answered |= not (tool or needs_final_answer)
        elif _speaks(span) and not tool and span.id not in told_below:
            yield from thread.agent(span)
            yield _spent(span)
            answered = True
        elif "said" in span.attributes and not tool:
            yield from read_message(span.attributes["said"])
            answered = span.attributes["said"]["role"] == "assistant"
        else:
            passages = (tag(document, "content") for document in _listed(span, "retrieval.documents"))
            yield from map(Cited, filter(None, passages))
    yield from threads[""].rest()
    if not answered:
        yield NO_ANSWER


def _above(spans: list[Span], tells: Callable[[Span], bool]) -> set[str]:
    """The ids of the spans that have such a span below them, with no tool between."""
    ids: set[str] = set()
    for span in reversed(spans):
        if not _is_tool(span) and (tells(span) or span.id in ids):
            ids.add(span.parent)
    return ids


class _Thread:
    """Reads each call once, though it can appear in a model's output, in its own span and in the next input."""

    def __init__(self) -> None:
        self._begun = False
        self._untraced: dict[str, deque[Called]] = defaultdict(deque)  # the last response's calls, by tool
        self._traced: dict[str, Returned] = {}
        self._held: deque[list[Event]] = deque()  # the events of each message

    def agent(self, span: Span) -> Iterator[Event]:
        """A run that is told on the agent's own span. Its output is held back, to go around its tools' spans."""
        yield from self.rest()
        for message in _listed(span, "input.messages"):
            yield from read_message(message)
        self._held.extend(list(read_message(message)) for message in _listed(span, "output.messages"))
        self._held[-1] += _ending(span)

    def rest(self) -> Iterator[Event]:
        while self._held:
            yield from self._respond(self._held.popleft())

    def _respond(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            if isinstance(event, Called):
                self._untraced[event.name].append(event)
            yield event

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
        yield from self._respond(read_message(output[0]) if output else ())
        yield from _ending(span)

    def tool(self, span: Span) -> Iterator[Event]:
        about = span.attributes
        name, args = required(about, "tool.name", str), parsed(about.get("tool.call.arguments"))
        call_id, waiting = tag(about, "tool.call.id"), self._untraced[name]
        while self._held and not waiting and (len(self._held) > 1 or any(type(e) is Called for e in self._held[0])):
            yield from self._respond(self._held.popleft())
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
    theirs = as_genai(span)
    if own and theirs.get("operation.name") == "invoke_agent" and not theirs["output.messages"]:
        return replace(span, attributes=own)
    return replace(span, attributes=theirs or own)


def _is_tool(span: Span) -> bool:
    return span.attributes.get("operation.name") == "execute_tool"


def _is_model(span: Span) -> bool:
    return span.attributes.get("operation.name") in _MODEL_CALLS


def _is_agent(span: Span) -> bool:
    return span.attributes.get("operation.name") == "invoke_agent"


def _speaks(span: Span) -> bool:
    return _is_agent(span) and bool(_listed(span, "output.messages"))


def _ending(span: Span) -> Iterator[Event]:
    reasons = parsed(span.attributes.get("response.finish_reasons"))
    return read_ending({"finish_reason": reasons[0] if isinstance(reasons, list) and reasons else reasons})


def _listed(span: Span, key: str) -> list[Item]:
    return mappings({key: parsed(span.attributes.get(key))}, key)


def _spent(span: Span) -> Spent:
    about = span.attributes
    counts = {key.removeprefix("usage."): value for key, value in about.items() if key.startswith("usage.")}
    counts["cache_read_tokens"] = counts.get("cache_read.input_tokens")
    counts["cache_write_tokens"] = counts.get("cache_creation.input_tokens")
    spent = read_spent({"usage": counts}, tag(about, "response.model") or tag(about, "request.model"))
    return replace(spent, cost_usd=read_cost(about, "cost_usd"), is_total=True) if _is_agent(span) else spent
