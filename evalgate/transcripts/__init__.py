"""Reads whatever an agent returned, be it text, a reply object or a framework's transcript, as a `Reply`."""

import re
from collections.abc import Sequence

from evalgate.common.errors import CallError
from evalgate.common.patterns import search
from evalgate.common.reasoning import without_reasoning
from evalgate.common.text import as_text
from evalgate.record.reply import Json, Reply

_BLANK = "the agent's reply is blank: it said nothing, reasoning aside, and called no tool"
_MESSAGES_AS_TEXT = re.compile(
    r"""\s*[{[](?=.*\b(content|text|tool_calls)\b).*?"""
    r"""(\b(role|type|kind)\\?["']: ?\\?["'](assistant|model|ai|agent_message|response)\\?["']"""
    r"""|\b(AIMessage|ModelResponse)\(| additional_kwargs=\{)""",
    re.DOTALL,
)
_READ_AS_TEXT = (
    "the output is text that looks like a transcript, and all of it was checked as the answer; "
    "return the messages as data (from a command, with `format: json`)"
)


def read_reply(
    value: Json,
    *,
    prompt: str | None = None,
    earlier: Sequence[str] = (),
    last_answer: str = "",
    earlier_calls: Sequence[str] = (),
    following: str | None = None,
    tool_error: str | None = None,
    structured: bool = False,
) -> Reply:
    """The reply in any JSON value, or a `CallError`. One that is not a whole answer comes with its `fault`.

    With `prompt`, only that turn counts. `earlier` holds the prompts of the turns before it, `last_answer` the output
    of the last of them, `earlier_calls` the tools that they called, and `following` the next turn's prompt, if a
    recording goes on. With `structured`, a mapping in no known format is itself the output.
    """
    value = "" if value is None else value
    if isinstance(value, str) and not _MESSAGES_AS_TEXT.match(value):
        reply = _plain(value)
    else:
        from evalgate.transcripts.reading import read_data  # plain text never pays for loading the formats
        from evalgate.transcripts.texts import read_written_out
        from evalgate.transcripts.turns import Prompts

        prompts = None if prompt is None else Prompts(prompt, earlier, last_answer, earlier_calls, following)
        if isinstance(value, str):
            reply = read_written_out(value, prompts) or _plain(value)
        else:
            reply = read_data(value, prompts, structured=structured)
    if not reply.messages and _MESSAGES_AS_TEXT.match(reply.output):
        reply.warnings.append(_READ_AS_TEXT)
    if not (reply.output.strip() or reply.tool_calls or reply.fault):
        if not (reply.usage or reply.cost_usd):
            raise CallError(_BLANK)
        reply.fault = _BLANK  # a fault and not an exception, so that its cost is counted
    mark_tool_errors(reply, tool_error)
    return reply


def _plain(text: str) -> Reply:
    answer = without_reasoning(text)
    return Reply(answer, with_reasoning=None if answer == text else text)


def mark_tool_errors(reply: Reply, tool_error: str | None) -> None:
    for call in reply.tool_calls or ():
        if tool_error and call.status == "ok" and call.result is not None and search(tool_error, as_text(call.result)):
            call.status = "error"
