"""Text that is a transcript written out, as from `json.dumps(state)`, `str(state)` or a command that prints JSON."""

import json
from contextlib import suppress

from evalgate.common.errors import CallError
from evalgate.record.reply import Json, Reply
from evalgate.transcripts.reading import read_data
from evalgate.transcripts.turns import Prompts
from evalgate.transcripts.values import parsed


def read_written_out(text: str, prompts: Prompts | None) -> Reply | None:
    """Read the text as a transcript if it is certainly the agent's own run. A dialogue in JSON may be an answer."""
    has_prompt = prompts is not None and any(quoted in text for quoted in _quotations(prompts.own))
    if isinstance(data := _data_in(text), dict | list):
        if has_prompt or _shows_a_run(data):
            return read_data(data, prompts)
    elif has_prompt:
        raise CallError(
            "the reply is a transcript printed as text, which holds the prompt; return the messages themselves, "
            'or `{"output": text}` if that text really is the answer'
        )
    return None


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
