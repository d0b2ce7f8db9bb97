"""Reads whatever an agent returned, be it text, a reply object or a framework's transcript, as a `Reply`."""

import re
from collections.abc import Sequence

from evalgate.common.errors import CallError
from evalgate.common.reasoning import without_reasoning
from evalgate.common.text import as_text
from evalgate.common.time_limit import search
from evalgate.record.reply import Json, Reply
from evalgate.transcripts.reading import read_data
from evalgate.transcripts.texts import failure_in, read_written_out
from evalgate.transcripts.turns import Prompts

_BLANK = "the agent's reply is blank: it said nothing, reasoning aside, and called no tool"
_VISIBLE = re.compile(r"[^\s\u200b-\u200f\u2060\ufeff]")
_MESSAGES_AS_TEXT = re.compile(  # as JSON, encoded any number of times, or as Python prints them
    r"""\s*["'\\]*([{[]|\w+\(\w+=|(messages|content)=)(?=.*\b(content|text|tool_calls|additional_kwargs)\b).*?"""
    r"""(\b(role|type|kind)(\\*["']: ?|=)\\*["'](assistant|model|ai|agent_message|response|human)\\*["']"""
    r"""|\bmessages\\*["']: ?\[\{\\*["']role\\*["']: ?\\*["'](user|system)\b"""
    r"""|\b(AIMessage|HumanMessage|ModelResponse)\(| additional_kwargs=\{)""",
    re.DOTALL,
)
_ERROR_AS_TEXT = re.compile(r"\s*\{.*?(err|exception)", re.DOTALL | re.IGNORECASE)
_NOT_AN_ANSWER = (
    "expected an answer, got text that looks like a transcript; return the messages as data (from a command, with "
    '`format: json`), or `{"output": text, "verbatim": true}` if that text really is the answer'
)


def read_reply(
    value: Json,
    *,
    prompt: str | None = None,
    earlier: Sequence[str] = (),
    last_answer: str = "",
    earlier_calls: Sequence[str] = (),
    following: str | None = None,
    is_recorded: bool = False,
    tool_error: str | None = None,
    structured: bool = False,
    selected: bool = False,
) -> Reply:
    """The reply in any JSON value, or a `CallError`. One that is not a whole answer comes with its `fault`.

    With `prompt`, only that turn counts. `earlier` holds the prompts of the turns before it, `last_answer` the output
    of the last of them, `earlier_calls` the tools that they called, and `following` the next turn's prompt, if a
    recording goes on. With `structured`, a mapping in no known format is itself the output. With `selected`, the user
    chose its keys, so an `error` beside an answer is a part of it.
    """
    value = "" if value is None else value
    if isinstance(value, str) and not _MESSAGES_AS_TEXT.match(value):
        reply = _plain(value)
    else:
        prompts = (
            None if prompt is None else Prompts(prompt, earlier, last_answer, earlier_calls, following, is_recorded)
        )
        if isinstance(value, str):
            reply = read_written_out(value, prompts) or _plain(value)
        else:
            reply = read_data(value, prompts, structured=structured, selected=selected)
    if not _is_known_to_be_the_answer(reply, value) and _MESSAGES_AS_TEXT.match(reply.output):
        reply.output, reply.fault = "", reply.fault or _NOT_AN_ANSWER  # guardrails would blame it for the user's words
    if not (_VISIBLE.search(reply.output) or reply.tool_calls or reply.fault):
        if not (reply.usage or reply.cost_usd or any(each.role == "assistant" for each in reply.messages)):
            raise CallError(_BLANK)
        reply.fault = _BLANK  # not raised, so that its cost and its earlier words count
    mark_tool_errors(reply, tool_error)
    return reply


def _is_known_to_be_the_answer(reply: Reply, value: Json) -> bool:
    """Whether a format found it in a message, or the agent vouches for it."""
    if not isinstance(value, dict):
        return bool(reply.messages)
    return value.get("verbatim") is True or (bool(reply.messages) and value.get("output") != reply.output)


def _plain(text: str) -> Reply:
    answer = without_reasoning(text)
    reply = Reply(answer, with_reasoning=None if answer == text else text)
    if _ERROR_AS_TEXT.match(text):
        reply.fault = failure_in(text)
    return reply


def mark_tool_errors(reply: Reply, tool_error: str | None) -> None:
    for call in reply.tool_calls or ():
        if tool_error and call.status == "ok" and call.result is not None and search(tool_error, as_text(call.result)):
            call.status = "error"
