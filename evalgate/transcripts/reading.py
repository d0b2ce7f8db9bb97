"""Decides what a list or a mapping is, and takes it from its format through events to a reply."""

from contextlib import suppress

from evalgate.common.errors import CallError
from evalgate.common.text import as_text
from evalgate.record.reply import Json, Reply
from evalgate.transcripts import reply_object
from evalgate.transcripts.assembly import assemble, fault_in
from evalgate.transcripts.envelopes import key_of_result, opened, path_of_messages, thread_in
from evalgate.transcripts.events import FINISH_KEYS, CutOff, Event, Spent, read_ending
from evalgate.transcripts.formats import errors, format_of, read_events, spans
from evalgate.transcripts.normalize import normalize, without_output_tool
from evalgate.transcripts.refusals import is_a_response, unknown_reply
from evalgate.transcripts.reply_object import error_keys, has_only_an_error, reported_error
from evalgate.transcripts.streams import join_streams
from evalgate.transcripts.turns import NO_TURNS, Prompts, read_turn
from evalgate.transcripts.unread_calls import doubt, unread_calls, unread_in_messages, written_calls
from evalgate.transcripts.values import Item, folded, sound


def read_data(
    value: Json, prompts: Prompts | None = None, *, structured: bool = False, selected: bool = False
) -> Reply:
    """As `read_reply`, but the reply may be blank."""
    reply = normalize(_read(sound(value), prompts, structured=structured, selected=selected))
    if reply.tool_calls is None:  # so they are unknown already
        return reply
    said = [message.text for message in reply.messages if message.role == "assistant"] or [reply.output]
    return doubt(reply, (call for text in said for call in written_calls(text)))


def fault_of(response: Json) -> str | None:
    """The fault that a response or a stream reports, if any, even where its format is unknown."""
    items = [item for item in (response if isinstance(response, list) else [response]) if isinstance(item, dict)]
    events: list[Event] = []
    if isinstance(response, list):
        events += errors.read(list(filter(errors.fits, items)))
        with suppress(CallError, RecursionError):
            items = join_streams(items)
    for item in items:
        events += read_ending(item, FINISH_KEYS)
        with suppress(CallError, RecursionError):
            events += [each for each in _lone_response(item, structured=True) if isinstance(each, CutOff)]
    return fault_in(events)


def _read(value: Json, prompts: Prompts | None, *, structured: bool = False, selected: bool = False) -> Reply:
    if isinstance(value, list):
        return _thread(value, prompts, {})
    if not isinstance(value, dict):
        raise CallError(unknown_reply(value))
    goes_on = prompts is not None and prompts.following is not None
    # The other keys of a recording that goes on describe its end, not this turn.
    beside = {key: value.get(key) for key in ("context", "model")} if goes_on else value
    if (thread := thread_in(value, structured=structured)) is not None:
        reply = _thread(thread, prompts, beside)
        return reply_object.fill(_doubted(reply, value, thread, prompts), beside)
    is_verbatim = reply_object.is_verbatim(value)
    if not is_verbatim and (events := _lone_response(value, structured=structured)):
        is_message = "role" in value or "content" in value  # whose `tool_calls` are its own
        keys = [*error_keys(value), *(() if is_message else ("tool_calls", "cost_usd"))]
        reported = {key: beside.get(key) for key in keys}
        request = {"input": value.get("input")}  # which a log may keep on the response
        reply = doubt(_turn(events, prompts), unread_in_messages([value], events))
        return reply_object.fill(_doubted(reply, request, value.get("output"), prompts), reported)
    if not is_verbatim and (key := key_of_result(value)):
        reply = _doubted(_read(value[key], prompts), value, value[key], prompts)
        return reply_object.fill(reply, {**beside, key: None})
    if goes_on:
        raise CallError(NO_TURNS)
    path = path_of_messages(value).removeprefix(".")
    if value.get("role") in ("user", "system", "developer", "tool") and "content" in value:
        raise CallError(f"expected the assistant's reply, got one message of the role `{value['role']}`")
    may_be_the_answer = structured and not (path or is_a_response(value) or _is_from_an_executor(value, prompts))
    reply_object.refuse_misspelt(value, structured=may_be_the_answer)
    if reply_object.fits(value, structured=may_be_the_answer):
        return _doubted(reply_object.fill(Reply("", no_answer=True), value), value, None, prompts)
    if not may_be_the_answer:
        raise CallError(reported_error(value) or unknown_reply(value, path))
    ending = fault_in(list(read_ending(value, ("finish_reason", "finishReason"))))
    reply = Reply(as_text(value) if value else "", fault=ending)
    has_failed = has_only_an_error(value) or (not selected and "error" in map(folded, error_keys(value)))
    return reply_object.with_error(reply, value) if has_failed else reply


def _doubted(reply: Reply, envelope: Item, read: Json, prompts: Prompts | None) -> Reply:
    earlier = prompts.earlier_calls if prompts else ()
    reply.unseen_calls = reply.unseen_calls or unread_calls(envelope, read, reply.tool_calls or (), earlier)
    return reply


def _is_from_an_executor(value: Item, prompts: Prompts | None) -> bool:
    """LangChain's `AgentExecutor` returns its input beside its output."""
    repeats_prompt = prompts is not None and value.get("input") == prompts.own and value.keys() == {"input", "output"}
    return repeats_prompt or value.keys() >= {"output", "intermediate_steps"}


def _thread(thread: list[Json], prompts: Prompts | None, beside: Item) -> Reply:
    items = opened(thread)
    events = read_events(join_streams(items))
    if beside.get("output") is not None:
        events = [event for event in events if event is not spans.NO_ANSWER]
    turn = _turn(without_output_tool(events, beside.get("structured_response")), prompts)
    return doubt(turn, unread_in_messages(items, events))


def _turn(events: list[Event], prompts: Prompts | None) -> Reply:
    return assemble(events) if prompts is None else read_turn(events, prompts)


def _lone_response(value: Item, *, structured: bool) -> list[Event]:
    """Read a mapping that is a model's response or a whole run. Any other item could be structured output."""
    known = format_of(value)
    if known is errors:
        is_from_a_provider = value.get("type") == "error" and isinstance(value.get("error"), dict)
        return read_events([value]) if is_from_a_provider or not (structured or "output" in value) else []
    events = read_events([value]) if known else []
    return events if any(isinstance(event, Spent) for event in events) else []
