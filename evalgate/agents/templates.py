"""The `{prompt}` and `${VARIABLE}` placeholders of an HTTP agent. What is put in is data, and is never read again."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote as percent_encode

from evalgate.common.errors import CallError, UsageError
from evalgate.common.shapes import free_form
from evalgate.common.text import as_text, nearest, quote, suggest
from evalgate.providers.settings import VARIABLE
from evalgate.record.reply import Json

FIELDS = (
    *("prompt", "messages", "inputs", "attachments", "attachment_data", "workspace"),
    *("case", "trial", "session_id", "params", "purpose"),
)
_NAMES = (*FIELDS, "response")
_PLACEHOLDER = re.compile(rf"\{{((?:{'|'.join(FIELDS)}|response(?=\.))(?:\.[^.{{}}\s]+)*)\}}")
PORT = re.compile(r"(?<!\$)\{port\}")
_LOOKALIKE = re.compile(r"(?<!\$)\{(\w+)[\w.]*\}")


@dataclass(frozen=True)
class Previous:
    """The response to the turn before, which `{response.FIELD}` reads. A list is a stream's events."""

    value: Json

    def field(self, path: str) -> Json:
        events = self.value if isinstance(self.value, list) else []
        found = []
        for event in (self.value, *reversed(events)):
            with suppress(CallError):
                found.append(_walk(path, {"response": event}))
        if not found:
            raise CallError(
                f"the agent's `{{{path}}}` is not in the response to the previous turn: {quote(self.value, 300)}"
            )
        return next((value for value in found if value is not None), None)


def check_placeholders(template: Json) -> Json:
    """Refuse a misspelt placeholder, which would be sent as it is, so that the agent never saw the prompt."""
    if isinstance(template, dict | list):
        refuse_unquoted(template)
        for part in template.values() if isinstance(template, dict) else template:
            check_placeholders(part)
    elif isinstance(template, str):
        for match in _LOOKALIKE.finditer(template):
            if match[0] == template == "{response}":
                raise ValueError("expected a field of the response, such as `{response.thread_id}`")
            if match[1] not in _NAMES and (match[0] == template or nearest(match[1], _NAMES, 0.8)):
                raise ValueError(f"unknown placeholder `{match[0]}`; {suggest(match[1], _NAMES)}")
    return template


def refuse_unquoted(value: Json) -> None:
    """Without quotes, YAML reads `{prompt}` as a mapping of one key to nothing."""
    if isinstance(value, dict) and len(value) == 1:
        [(name, nothing)] = value.items()
        if free_form(nothing) is None and nearest(name.partition(".")[0], (*_NAMES, "port"), 0.8):
            raise ValueError(f'a placeholder needs quotes in YAML: "{{{name}}}"')


def fill(template: Json, fields: Mapping[str, Json]) -> Json:
    """A string that is one placeholder and nothing else takes the field's own JSON type."""
    if isinstance(template, dict):
        return {key: fill(part, fields) for key, part in template.items()}
    if isinstance(template, list):
        return [fill(part, fields) for part in template]
    if not isinstance(template, str):
        return template
    lone = _PLACEHOLDER.fullmatch(template)
    return _look_up(lone[1], fields) if lone else fill_text(template, fields)


def fill_text(template: str, fields: Mapping[str, Json], escape: Callable[[str], str] = str) -> str:
    def text_of(match: re.Match[str]) -> str:
        return "" if _is_unset(match[0], fields) else escape(as_text(_look_up(match[1], fields)))

    return _PLACEHOLDER.sub(text_of, template)


def fill_url(template: str, fields: Mapping[str, Json]) -> str:
    """A segment or a parameter that is only a null field of the response is left out."""
    path, _, query = template.partition("?")
    path = "/".join(segment for segment in path.split("/") if not _is_unset(segment, fields))
    query = "&".join(pair for pair in query.split("&") if not _is_unset(pair.partition("=")[2], fields))
    return fill_text(f"{path}?{query}" if query else path, fields, _escape_for_a_url)


def _escape_for_a_url(text: str) -> str:
    is_a_step = text in (".", "..")  # which would lead to another path
    return "%2E" * len(text) if is_a_step else percent_encode(text, safe="", errors="replace")


def fill_headers(templates: Mapping[str, str], fields: Mapping[str, Json]) -> dict[str, str]:
    """A header with a null field of the response is left out. Raises `ValueError` for a line break."""
    headers = {}
    for name, template in templates.items():
        if not any(_is_unset(match[0], fields) for match in _PLACEHOLDER.finditer(template)):
            headers[name] = fill_text(template, fields)
            if re.search(r"[\r\n\0]", headers[name]):
                raise ValueError(f"the header `{name}` would hold a line break")
    return headers


def _is_unset(text: str, fields: Mapping[str, Json]) -> bool:
    lone = _PLACEHOLDER.fullmatch(text)
    return bool(lone and lone[1].startswith("response.") and _look_up(lone[1], fields) is None)


def _look_up(path: str, fields: Mapping[str, Json]) -> Json:
    if path.startswith("response."):
        previous: Previous | None = fields.get("response")
        return previous.field(path) if previous else None
    return _walk(path, fields)


def _walk(path: str, fields: Mapping[str, Json]) -> Json:
    value: Json = fields
    for key in path.split("."):
        choices = {str(at): item for at, item in enumerate(value)} if isinstance(value, list) else value
        if not isinstance(choices, dict) or key not in choices:
            known = choices if isinstance(choices, dict) else ()
            raise CallError(f"the agent's `{{{path}}}` needs `{key}`, which this case lacks; {suggest(key, known)}")
        value = choices[key]
    return value


def with_variables(template: str, environ: Mapping[str, str]) -> str:
    def value_of(match: re.Match[str]) -> str:
        value = environ.get(match[1], "").strip()
        if not value:
            raise UsageError(f"the agent needs the environment variable {match[1]}, which is not set or is empty")
        if not value.isprintable():
            raise UsageError(f"the environment variable {match[1]} holds a line break or a control character")
        return value

    return VARIABLE.sub(value_of, template)
