"""The rules that all formats share: for reasoning, failed calls, and structured output that comes through a tool."""

import re
from collections.abc import Container, Iterator
from dataclasses import replace
from itertools import accumulate

from evalgate.common.reasoning import names_a_tag, without_reasoning
from evalgate.common.text import as_text
from evalgate.record.reply import Attachment, Json, Message, Reply, ToolCall
from evalgate.transcripts.content import result_of, take_images
from evalgate.transcripts.events import Called, Event, Returned
from evalgate.transcripts.values import parsed_or_text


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


# What frameworks tell the model in place of a result, with no flag beside it.
_STOCK_ERRORS = re.compile(
    r"An error occurred while (running the tool|parsing tool arguments)"  # the OpenAI Agents SDK
    r"|Tool execution was not approved\."
    r"|Tool '[^'\n]+' (timed out after|not found\.)"
    r"|Error executing tool \S+"  # MCP's Python server
    r"|Error: \S+ is not a valid tool, try one of"  # LangGraph
    r"|Error invoking tool '[^'\n]+' with kwargs"
    r"|<tool_use_error>"  # Claude Code
)
_FLAG_IN_REPR = re.compile(r"\A\{'(isError|is_error)': True\b|\b(isError|is_error)('?: |=)True[})]?\Z")


def normalize(reply: Reply) -> Reply:
    _drop_reasoning(reply)
    for call in reply.tool_calls or ():
        _take_images(call)
        if call.status == "ok" and _reports_failure(result_of(call.result)):
            call.status = "error"
    return reply


def _drop_reasoning(reply: Reply) -> None:
    if (answer := _answer_in(reply.output)) != reply.output:
        reply.output, reply.with_reasoning = answer, reply.output
        reply.no_answer = not answer
    said = [each if each.role == "user" else replace(each, text=_answer_in(each.text)) for each in reply.messages]
    kept = [bool(message.text.strip() or message.attachments) for message in said]
    kept_before = list(accumulate(kept, initial=0))
    reply.messages = [message for message, keep in zip(said, kept, strict=True) if keep]
    for call in reply.tool_calls or ():
        call.after = kept_before[call.after]


def _answer_in(text: str) -> str:
    """The text without its reasoning, which in structured output can be in any of the strings."""
    data = parsed_or_text(text) if text.startswith(("{", "[")) and names_a_tag(text) else text
    if isinstance(data, str):
        return without_reasoning(text)
    cleaned = _cleaned(data)
    return text if cleaned == data else as_text(cleaned)


def _cleaned(data: Json) -> Json:
    if isinstance(data, dict):
        return {key: _cleaned(item) for key, item in data.items()}
    if isinstance(data, list):
        return [_cleaned(item) for item in data]
    return without_reasoning(data) if isinstance(data, str) else data


def _take_images(call: ToolCall) -> None:
    images: list[Attachment] = []
    result = take_images(call.result, images)
    if images:
        call.result, call.images = result_of([result] if _is_text_part(result) else result), (*call.images, *images)


def _is_text_part(result: Json) -> bool:
    return isinstance(result, dict) and result.keys() == {"type", "text"}


def _reports_failure(result: Json) -> bool:
    """MCP's flag is often passed on inside the result: as it is, as JSON, in JSON-RPC, or as Python prints it."""
    if isinstance(result, str):
        if _STOCK_ERRORS.match(result) or _FLAG_IN_REPR.search(result[:40] + result[-40:]):
            return True
        result = parsed_or_text(result) if "rror" in result and result.lstrip().startswith("{") else None
    if isinstance(result, dict) and "jsonrpc" in result:
        return bool(result.get("error")) or _reports_failure(result.get("result"))
    return isinstance(result, dict) and (result.get("isError") is True or result.get("is_error") is True)
