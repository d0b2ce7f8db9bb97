"""Text that is a transcript written out, as from `json.dumps(state)`, `str(state)` or a command that prints JSON."""

import json
from ast import literal_eval
from contextlib import suppress
from warnings import catch_warnings

from evalgate.common.errors import CallError
from evalgate.record.reply import Json, Reply
from evalgate.transcripts.reading import read_data
from evalgate.transcripts.reply_object import has_only_an_error, reported_error
from evalgate.transcripts.turns import Prompts
from evalgate.transcripts.values import parsed, parsed_or_text


def read_written_out(text: str, prompts: Prompts | None) -> Reply | None:
    """Read the text as a transcript if it is certainly the agent's own run. A dialogue in JSON may be an answer."""
    has_prompt = prompts is not None and any(quoted in text for quoted in _quotations(prompts.own))
    if isinstance(data := _data_in(text), dict | list):
        if has_prompt or _shows_a_run(data):
            return read_data(data, prompts)
    elif has_prompt:
        raise CallError(
            "the reply is a transcript printed as text, which holds the prompt; return the messages themselves, "
            'or `{"output": text, "verbatim": true}` if that text really is the answer'
        )
    return None


def failure_in(text: str) -> str | None:
    """The fault, if the text is an error or a failed reply object, written out as JSON or as Python prints it."""
    if isinstance(data := parsed_or_text(text), str):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), catch_warnings(action="ignore"):
            data = json.loads(json.dumps(literal_eval(text.strip())))
    if not (isinstance(data, dict) and ("output" in data or has_only_an_error(data))):
        return None
    advice = 'If that is the answer, return `{"output": text}` (from a command, with `format: json`).'
    return (fault := reported_error(data)) and f"{fault}\n{advice}"


def _quotations(prompt: str) -> list[str]:
    return [json.dumps(prompt), json.dumps(prompt, ensure_ascii=False), repr(prompt)]


def _data_in(text: str) -> Json:
    """JSON, or JSON Lines as a list; otherwise the text itself."""
    if not isinstance(data := parsed(text), str):
        return data
    lines = [parsed(line) for line in text.split("\n") if line.strip()]
    return lines if all(isinstance(line, dict) for line in lines) else text


def _shows_a_run(data: Json) -> bool:
    with suppress(CallError):
        reply = read_data(data)
        return bool(reply.tool_calls or reply.usage or reply.cost_usd or reply.fault)
    return False
