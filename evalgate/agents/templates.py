"""The `{prompt}` and `${VARIABLE}` placeholders of an HTTP agent. What is put in is data, and is never read again."""

import re
from collections.abc import Callable, Mapping

from evalgate.common.errors import CallError, UsageError
from evalgate.common.shapes import free_form
from evalgate.common.text import as_text, nearest, suggest
from evalgate.providers.settings import VARIABLE
from evalgate.record.reply import Json

FIELDS = (
    *("prompt", "messages", "inputs", "attachments", "attachment_data", "workspace"),
    *("case", "trial", "session_id", "params", "purpose"),
)
_PLACEHOLDER = re.compile(rf"\{{((?:{'|'.join(FIELDS)})(?:\.[^.{{}}\s]+)*)\}}")
_LOOKALIKE = re.compile(r"(?<!\$)\{(\w+)[\w.]*\}")


def check_placeholders(template: Json) -> Json:
    """Refuse a misspelt placeholder, which would be sent as it is, so that the agent never saw the prompt."""
    if isinstance(template, dict | list):
        refuse_unquoted(template)
        for part in template.values() if isinstance(template, dict) else template:
            check_placeholders(part)
    elif isinstance(template, str):
        for match in _LOOKALIKE.finditer(template):
            if match[1] not in FIELDS and (match[0] == template or nearest(match[1], FIELDS, 0.8)):
                raise ValueError(f"unknown placeholder `{match[0]}`; {suggest(match[1], FIELDS)}")
    return template


def refuse_unquoted(value: Json) -> None:
    """Without quotes, YAML reads `{prompt}` as a mapping of one key to nothing."""
    if isinstance(value, dict) and len(value) == 1:
        [(name, nothing)] = value.items()
        if free_form(nothing) is None and nearest(name.partition(".")[0], FIELDS, 0.8):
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
    return _PLACEHOLDER.sub(lambda match: escape(as_text(_look_up(match[1], fields))), template)


def _look_up(path: str, fields: Mapping[str, Json]) -> Json:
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
