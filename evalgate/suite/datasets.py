"""A case with a `dataset`, written out once for each row."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, Literal, get_args, get_origin

from evalgate.checks import CHECKS
from evalgate.common.errors import Location, Problem, UsageError
from evalgate.common.shapes import Plain, free_form
from evalgate.common.text import as_text, count, quote, suggest
from evalgate.suite.document import MAX_DEPTH, TOO_DEEP, Document, Places, YamlList, YamlMapping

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
    if keys in (["run", "messages"], ["turns", "run", "messages"]):
        return "data"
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


_PLACEHOLDER = re.compile(r"\$(\$?)\{([^{}\n]+)\}")  # `$${name}` is the text `${name}`
_COLUMN = re.compile(r"[^.[]*")
_STEP = re.compile(r"\[(-?\d{1,9})\]|\.?([^.[]+|.)")  # in `input[0].content`


def columns_of(template: Any) -> set[str]:
    """A name such as `input.text` counts both whole and as its first part, since either may be the column."""
    if isinstance(template, str):
        names = [name for escaped, name in _PLACEHOLDER.findall(template) if not escaped]
        return {*names, *(_COLUMN.findall(name)[0] for name in names)}
    return set().union(*map(columns_of, template.values() if isinstance(template, dict) else template))


def unfilled(case: YamlMapping) -> list[str]:
    """The placeholders by which a case with no `dataset` reads like a template."""
    meant = {key: value for key, value in case.items() if key != "description"}
    return sorted(set(_placeholders(meant, is_input=False)))


def _placeholders(value: Any, *, is_input: bool) -> Iterator[str]:
    """What the agent is given may quote code, so there `${HOME}` and text with a backtick do not count."""
    if isinstance(value, str):
        for match in _PLACEHOLDER.finditer(value):
            is_code = is_input and match[0] != value and (match[2].isupper() or "`" in value)
            if not (match[1] or is_code):
                yield match[0]
    else:
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            if key != "files":
                yield from _placeholders(part, is_input=is_input or key in ("run", "user", "tool_results"))


class Row:
    def __init__(self, cells: dict[str, Any], where: Location, *, typed: bool) -> None:
        self._cells = cells
        self._where = where
        self._typed = typed  # JSON has types of its own; a table's cell takes that of the place it fills
        self.ambiguities: dict[Location, Problem] = {}  # by the place in the case

    def case(self, template: YamlMapping, number: int) -> YamlMapping:
        try:
            case: YamlMapping = self._fill(template, (), template.places.of())
        except ValueError as error:
            raise UsageError(str(error), self._where) from None
        if isinstance(name := template.get("name"), str) and not _PLACEHOLDER.search(name):
            case["name"] = f"{name}_{number}"
        return case

    def _fill(self, value: Any, route: Route, where: Location) -> Any:
        if isinstance(value, str):
            return self._fill_text(value, route, where) if "${" in value else value
        filled: YamlMapping | YamlList
        if isinstance(value, YamlMapping):
            filled = YamlMapping({key: self._fill(value[key], (*route, key), value.places.of(key)) for key in value})
        else:
            filled = YamlList(self._fill(item, (*route, at), value.places.of(at)) for at, item in enumerate(value))
        filled.places = value.places
        return filled

    def _fill_text(self, text: str, route: Route, where: Location) -> Any:
        if (alone := _PLACEHOLDER.fullmatch(text)) and not alone[1]:
            cell = self._cell(alone[2].strip(), where)
            if self._typed and isinstance(cell, str):
                self._doubt_a_list_in_text(cell, route, where)
            if self._typed or not isinstance(cell, str):
                return _placed(as_yaml(cell), where)
            data = self._structure(cell, route, where, quoted=not isinstance(text, Plain))
            return (Plain(cell) if isinstance(text, Plain) else cell) if data is None else _placed(data, where)

        def replacement(match: re.Match[str]) -> str:
            if match[1]:
                return match[0][1:]
            return "" if (cell := self._cell(match[2].strip(), where)) is None else encodable(as_text(cell))

        return _PLACEHOLDER.sub(replacement, text)

    def _doubt_a_list_in_text(self, cell: str, route: Route, where: Location) -> None:
        """A table that was exported to JSON has its lists as text, which as one string would forbid nothing."""
        check = CHECKS.get(str(route[-1]))
        if check and check.forbids and takes(route, quoted=True) == "texts" and _is_texts(structure(cell)):
            self._doubt(cell, route, where)

    def _doubt(self, cell: str, route: Route, where: Location) -> None:
        advice = 'write a list as ["a", "b"], or put the case\'s placeholder in a list to keep it as text'
        message = f"`{route[-1]}` would take {quote(cell, 60)} as one text; {advice}"
        self.ambiguities[where] = Problem(message, self._where)

    def _structure(self, cell: str, route: Route, where: Location, *, quoted: bool) -> Any:
        """The list or mapping in a cell, if its place takes one."""
        if not cell.startswith(("[", "{")) or (taken := takes(route, quoted=quoted)) == "text":
            return None
        data = structure(cell)
        if taken == "data" or _is_texts(data):
            return data
        if cell.startswith("[") and "," in cell:  # `[REDACTED]` and `[1]` are surely text
            self._doubt(cell, route, where)
        return None

    def _cell(self, name: str, where: Location) -> Any:
        if (column := _key(self._cells, name)) is not None:
            return self._cells[column]
        value: Any = self._cells
        for step in _STEP.finditer(name):
            if isinstance(value, str):
                value = free_form(structure(value)) or value
            if step[1] and isinstance(value, list) and -len(value) <= int(step[1]) < len(value):
                value = value[int(step[1])]
            elif step[2] and isinstance(value, dict) and (key := _key(value, step[2])) is not None:
                value = value[key]
            else:
                raise UsageError(self._lacks(name, step, value), where)
        return value

    def _lacks(self, name: str, step: re.Match[str], value: Any) -> str:
        row = f"line {self._where.line} of {self._where.file}"
        if not step.start():
            hint = suggest(step[0], map(encodable, value))
            return f"{row if self._typed else self._where.file} has no column `{name}`; {hint}"
        if isinstance(value, dict) and step[2]:
            return f"{row} has no `{name[: step.end()]}`; {suggest(step[2], map(encodable, value))}"
        got = f"a list of {count(len(value), 'item')}" if isinstance(value, list) else encodable(quote(value, 60))
        return f"{row} has no `{name[: step.end()]}`, since `{name[: step.start()]}` is {got}"


def _is_texts(data: Any) -> bool:
    return isinstance(data, list) and all(type(item) is str for item in data)


def _key(mapping: dict[str, Any], name: str) -> str | None:
    return name if name in mapping else next((key for key in mapping if key.lower() == name.lower()), None)


def _placed(value: Any, where: Location) -> Any:
    """Data from a row, with every part of it at the place of its placeholder."""
    placed: YamlMapping | YamlList
    if isinstance(value, dict):
        placed = YamlMapping({key: _placed(item, where) for key, item in value.items()})
    elif isinstance(value, list):
        placed = YamlList(_placed(item, where) for item in value)
    else:
        return value
    placed.places = Places.at(where)
    return placed
