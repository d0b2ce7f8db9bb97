"""The rows of a JSON array, of the one array in a JSON document, or of JSON Lines."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any

from evalgate.common.errors import Location, Problem, UsageError
from evalgate.common.json_text import RepeatedKey, each_key_once, load_json
from evalgate.common.text import listing, quote, suggest
from evalgate.rows.tables import Row

_DECODER = json.JSONDecoder(object_pairs_hook=each_key_once)
_GAP = re.compile(r"[\s,:]*")
_OPENS_DOCUMENT = re.compile(r'\s*(?:\[|\{[ \t\r]*\n|\{\s*"[^"\n]*"\s*:\s*\[[ \t\r]*\n)')
_MAX_WRAPPERS = 5


def json_rows(text: str, file: str, wanted: set[str], part: str) -> Iterator[Row | Problem]:
    start = len(text) - len(text.lstrip())
    try:
        first, end = _DECODER.raw_decode(text, start)
    except (ValueError, RecursionError, RepeatedKey) as error:
        if not _OPENS_DOCUMENT.match(text):
            return _lines(text, file)
        where = Location(file, getattr(error, "lineno", 1), getattr(error, "colno", 1))
        raise UsageError(f"this is not valid JSON ({getattr(error, 'msg', error)})", where) from None
    if text[end:].strip():
        if "\n" not in text[start:end]:
            return _lines(text, file)
        advice = "put the rows in one array, or each on a line of its own"
        raise UsageError(f"more follows this JSON value; {advice}", Location(file, text.count("\n", 0, end) + 1))
    if isinstance(first, dict):
        if not (route := _route_to_rows(first, file, wanted, part)):
            return iter([(Location(file, text.count("\n", 0, start) + 1), first)])
        for step in route:
            start = {key: at for key, at, _ in _members(text, start)}[step]
    return _items(text, start, file)


def _lines(text: str, file: str) -> Iterator[Row | Problem]:
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        if not line.strip():
            continue
        where = Location(file, number)
        try:
            row = load_json(line)
        except RepeatedKey as error:
            yield Problem(str(error), where)
            continue
        except (ValueError, RecursionError):
            row = None
        if isinstance(row, dict):
            yield where, row
        else:
            yield Problem(f"expected one whole JSON object on each line, got {quote(line.strip(), 60)}", where)


def _items(text: str, start: int, file: str) -> Iterator[Row | Problem]:
    line, line_start, counted = 1, 0, 0
    for _, at, item in _members(text, start):
        line += text.count("\n", counted, at)
        line_start, counted = max(line_start, text.rfind("\n", counted, at) + 1), at
        where = Location(file, line, at - line_start + 1)
        if isinstance(item, dict):
            yield where, item
        else:
            yield Problem(f"expected a JSON object for each row, got {quote(item, 60)}", where)


def _members(text: str, start: int) -> Iterator[tuple[str | None, int, Any]]:
    """The key, position and value of each member of the valid object or array that starts here."""

    def skip(position: int) -> int:
        gap = _GAP.match(text, position)
        assert gap
        return gap.end()

    key, at = None, skip(start + 1)
    while text[at] not in "]}":
        if text[start] == "{":
            key, end = _DECODER.raw_decode(text, at)
            at = skip(end)
        value, end = _DECODER.raw_decode(text, at)
        yield key, at, value
        at = skip(end)


def _route_to_rows(document: dict[str, Any], file: str, wanted: set[str], part: str) -> tuple[str, ...]:
    """The keys that lead to the array of rows; none if the document is itself the one row."""
    arrays = {".".join(route): (route, rows) for route, rows in _arrays(document, ())}
    if part:
        if part not in arrays:
            raise UsageError(f"there is no array of objects at `{part}`; {suggest(part, arrays)}", Location(file))
        return arrays[part][0]

    def named(row: dict[str, Any]) -> int:
        return len(wanted & {key.lower() for key in row})

    scores = {name: named(rows[0]) for name, (_, rows) in arrays.items()}
    best = [name for name in scores if scores[name] == max(scores.values())]
    if not best or scores[best[0]] < named(document):
        return ()
    if scores[best[0]] == named(document) and file.lower().endswith((".jsonl", ".ndjson")):
        return ()
    if len(best) > 1:
        advice = f"name one after the file, as in `#{best[0]}`"
        raise UsageError(f"expected one array of rows, got: {listing(best)}; {advice}", Location(file))
    return arrays[best[0]][0]


def _arrays(mapping: dict[str, Any], route: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    for key, value in mapping.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield (*route, key), value
        elif isinstance(value, dict) and len(route) < _MAX_WRAPPERS:
            yield from _arrays(value, (*route, key))
