"""The rows of a CSV or JSON Lines file, as people and spreadsheets save them."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from evalgate.common.errors import Location, Problem, UsageError
from evalgate.common.files import MAX_FILE_BYTES
from evalgate.common.text import count, listing, quote

Row = tuple[Location, dict[str, Any]]

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 20
_MAX_PROBLEMS = 100


def is_table(file: str) -> bool:
    return file.lower().endswith((".csv", ".tsv"))


def parse_rows(text: str, file: str, columns: Collection[str] = (), limit: int | None = None) -> list[Row]:
    """Up to `limit` rows, each with its place. A table's header is the line that names most of `columns`."""
    rows: list[Row] = []
    problems: list[Problem] = []
    for row in _table_rows(text, file, columns) if is_table(file) else _json_rows(text, file):
        if isinstance(row, Problem):
            problems.append(row)
        else:
            rows.append(row)
        if len(rows) == limit or len(problems) == _MAX_PROBLEMS:
            break
    if problems or not rows:
        raise UsageError(problems or [Problem("expected at least one row, got none", Location(file))])
    return rows


def _json_rows(text: str, file: str) -> Iterator[Row | Problem]:
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        if not line.strip():
            continue
        where = Location(file, number)
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            row = None
        if isinstance(row, dict):
            yield where, row
        else:
            yield Problem(f"expected one whole JSON object on each line, got {quote(line.strip(), 60)}", where)


def _table_rows(text: str, file: str, columns: Collection[str]) -> Iterator[Row | Problem]:
    records = _records(text, file, columns)
    where, names = next(records, (Location(file), []))
    while names and not names[-1]:
        names.pop()
    folded = [name.lower() for name in names if name]
    if len(set(folded)) < len(folded):
        raise UsageError(f"expected a different name for each column, got: {listing(names, 20)}", where)
    for where, cells in records:
        if len(cells) < len(names) or any(cells[len(names) :]):
            expected = f"{count(len(names), 'value')} ({listing(names)})"
            advice = "a row needs a value for each column, and one that holds the separator needs double quotes"
            yield Problem(f"expected {expected}, got {len(cells)}; {advice}", where)
        else:
            yield where, {name: cell for name, cell in zip(names, cells, strict=False) if name}


def _records(text: str, file: str, columns: Collection[str]) -> Iterator[tuple[Location, list[str]]]:
    """The header and the rows below it that are not empty."""
    skipped, header = _find_header(text, columns)
    lines = islice(io.StringIO(text, newline=None), skipped, None)
    csv.field_size_limit(MAX_FILE_BYTES)
    reader = csv.reader(lines, delimiter=max(_SEPARATORS, key=header.count), skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                yield Location(file, line), stripped
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise UsageError(f"cannot read this row ({error}); check its double quotes", Location(file, line)) from None


def _find_header(text: str, columns: Collection[str]) -> tuple[int, str]:
    """The header's line, counted from 0, and its text. A title may stand above it."""
    wanted = {column.strip().lower() for column in columns}

    def named(line: str) -> int:
        return len(wanted & {cell.strip(' "\n') for cell in re.split(f"[{_SEPARATORS}]", line.lower())})

    top = enumerate(islice(io.StringIO(text[:65536], newline=None), _LINES_ABOVE_HEADER + 1))
    return max(top, key=lambda each: (named(each[1]), bool(each[1].strip())), default=(0, ""))
