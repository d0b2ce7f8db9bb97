"""The kinds of agent, and the `agent:` key that chooses one."""

from typing import Annotated, Any

from pydantic import GetPydanticSchema, ValidationError
from pydantic_core import InitErrorDetails, core_schema

from evalgate.agents.base import Agent
from evalgate.agents.command import CommandAgent
from evalgate.agents.http import HttpAgent
from evalgate.agents.model import ModelAgent
from evalgate.agents.python import PythonAgent
from evalgate.agents.recorded import RecordedAgent
from evalgate.common.shapes import free_form
from evalgate.common.text import nearest, quote

_KINDS: tuple[type[Agent], ...] = (PythonAgent, CommandAgent, HttpAgent, RecordedAgent, ModelAgent)
AGENTS = {kind.kind: kind for kind in _KINDS}


def _choose(value: Any) -> Agent:
    if isinstance(value, Agent):
        return value
    if isinstance(value, str) and free_form(value) is not None:
        if value.startswith(("http://", "https://")):
            raise ValueError(f"expected `module:function`; for a server, write {{http: {quote(value)}}}")
        if len(words := value.split()) > 1 and ":" not in value:
            raise ValueError(f"expected `module:function`; for a program, write {{command: {quote(words)}}}")
        value = {"python": value}
    if not isinstance(value, dict):
        raise ValueError(f"expected `module:function` or a mapping, got {quote(free_form(value), 60)}")
    kinds = [key for key in value if key in AGENTS]
    if len(kinds) > 1:
        raise ValueError(f"expected one kind of agent, got `{kinds[0]}` and `{kinds[1]}`; remove one")
    if not kinds:
        raise _no_kind([str(key) for key in value])
    return AGENTS[kinds[0]].model_validate(value)


def _no_kind(keys: list[str]) -> ValueError:
    for key in keys:
        if meant := nearest(key, AGENTS, 0.7):
            error = ValueError(f"unknown kind of agent `{key}`; did you mean `{meant}`?")
            on_its_line = InitErrorDetails(type="value_error", loc=(key,), input=key, ctx={"error": error})
            return ValidationError.from_exception_data("Agent", [on_its_line])
    return ValueError(f"expected one of the keys {', '.join(AGENTS)}; got: {', '.join(keys) or 'none'}")


def _json_schema(_: Any, generate: Any) -> dict[str, Any]:
    return {"anyOf": [{"type": "string"}, *(generate(kind.__pydantic_core_schema__) for kind in AGENTS.values())]}


AnyAgent = Annotated[
    Agent,
    GetPydanticSchema(lambda *_: core_schema.no_info_plain_validator_function(_choose), _json_schema),
]
