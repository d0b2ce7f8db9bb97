"""A table's cell is text, unless it is written as a list or a mapping and fills a place that takes one."""

import json
from contextlib import suppress
from typing import Annotated, Any, Literal, get_args, get_origin

from evalgate.checks import CHECKS
from evalgate.common.errors import Problem, UsageError
from evalgate.common.text import as_text
from evalgate.parsing.shapes import Plain
from evalgate.suite.document import MAX_DEPTH, TOO_DEEP, Document

Route = tuple[str | int, ...]  # the keys and indexes that lead to a place in a case
Takes = Literal["text", "texts", "data"]

_TAKES: dict[str | int, Takes] = {
    **dict.fromkeys(("tags", "except", "attachments", "evidence"), "texts"),
    **dict.fromkeys(("turns", "expect", "any_of", "inputs", "files", "choices", "args", "with"), "data"),
}


def takes(route: Route, *, quoted: bool) -> Takes:
    keys = [step for step in route if isinstance(step, str)]
    if {"inputs", "files"} & set(keys[:-1]) and "expect" not in keys:
        return "text"  # the agent is handed what the cell holds
    key = next((key for key in keys if key in CHECKS and key != "any_of"), None)
    if key is None:
        return _TAKES.get(route[-1], "text")
    value = CHECKS[key].model_fields["value"].annotation
    is_list = get_origin(value) is list
    item = get_args(value)[0] if is_list else value
    if (get_args(item)[0] if get_origin(item) is Annotated else item) is str:
        return "texts" if route[-1] == key and (is_list or CHECKS[key].one_per_item) else "text"
    return "data" if keys[-1] == key or not quoted or _TAKES.get(route[-1]) == "data" else "text"


def structure(cell: str) -> Any:
    """The list or mapping that a cell spells in JSON, in YAML or as Python prints it; or None."""
    if not cell.startswith(("[", "{")):
        return None
    with suppress(ValueError, RecursionError):
        return as_yaml(json.loads(cell))
    problems: list[Problem] = []
    with suppress(UsageError):
        data = Document(cell, "", problems).whole()
        return None if problems or not cell.endswith(("]", "}")) else data
    return None


def as_yaml(value: Any, depth: int = 0) -> Any:
    """JSON data as the loader would have read it. Raises `ValueError` if it is nested too deeply."""
    if depth > MAX_DEPTH:
        raise ValueError(TOO_DEEP)
    if isinstance(value, dict):
        return {encodable(key): as_yaml(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [as_yaml(item, depth + 1) for item in value]
    if isinstance(value, Plain):
        return value
    return encodable(value) if isinstance(value, str) else Plain("" if value is None else as_text(value))


def encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no report could hold."""
    return text.encode(errors="replace").decode()
