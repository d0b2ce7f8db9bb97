"""A case with a `dataset`, written out once for each row."""

import re
from typing import Any

from evalgate.common.errors import Location, UsageError
from evalgate.common.text import as_text, suggest
from evalgate.parsing.shapes import Plain
from evalgate.suite.document import MAX_DEPTH, TOO_DEEP, YamlList, YamlMapping

_PLACEHOLDER = re.compile(r"\$(\$?)\{([^{}\n]+)\}")  # `$${name}` is the text `${name}`


def columns_of(template: Any) -> set[str]:
    if isinstance(template, str):
        return {column for escaped, column in _PLACEHOLDER.findall(template) if not escaped}
    return set().union(*map(columns_of, template.values() if isinstance(template, dict) else template))


class Row:
    def __init__(self, cells: dict[str, Any], where: Location, *, typed: bool) -> None:
        self._cells = {name.lower(): cell for name, cell in cells.items()} | cells
        self._names = list(map(_encodable, cells))
        self._where = where
        self._typed = typed  # JSON has types of its own; a CSV cell takes that of the place it fills

    def case(self, template: YamlMapping, number: int) -> YamlMapping:
        case: YamlMapping = self._fill(template, template.places.of())
        if isinstance(name := template.get("name"), str) and not _PLACEHOLDER.search(name):
            case["name"] = f"{name}_{number}"
        return case

    def _fill(self, value: Any, where: Location) -> Any:
        if isinstance(value, str):
            return self._fill_text(value, where) if "${" in value else value
        filled: YamlMapping | YamlList
        if isinstance(value, YamlMapping):
            filled = YamlMapping((key, self._fill(item, value.places.of(key))) for key, item in value.items())
        else:
            filled = YamlList(self._fill(item, value.places.of(index)) for index, item in enumerate(value))
        filled.places = value.places
        return filled

    def _fill_text(self, text: str, where: Location) -> Any:
        if (alone := _PLACEHOLDER.fullmatch(text)) and not alone[1]:
            cell = self._cell(alone[2], where)
            return self._as_yaml(cell, 0) if self._typed else type(text)(cell)

        def replacement(match: re.Match[str]) -> str:
            if match[1]:
                return match[0][1:]
            return "" if (cell := self._cell(match[2], where)) is None else _encodable(as_text(cell))

        return _PLACEHOLDER.sub(replacement, text)

    def _cell(self, column: str, where: Location) -> Any:
        for name in (column.strip(), column.strip().lower()):
            if name in self._cells:
                return self._cells[name]
        raise UsageError(f"{self._where.file} has no column `{column}`; {suggest(column, self._names)}", where)

    def _as_yaml(self, value: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise UsageError(TOO_DEEP, self._where)
        if isinstance(value, dict):
            return {_encodable(key): self._as_yaml(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            return [self._as_yaml(item, depth + 1) for item in value]
        return _encodable(value) if isinstance(value, str) else Plain("" if value is None else as_text(value))


def _encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no report could hold."""
    return text.encode(errors="replace").decode()
