"""A table's header and rows, and the reading of CSV and TSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from evalgate.common.errors import Location, Problem, UsageError
from evalgate.common.files import MAX_FILE_BYTES
from evalgate.common.text import count, listing

Row = tuple[Location, dict[str, Any]]
Record = tuple[Location, list[str]]

LINES_ABOVE_HEADER = 20
_SEPARATORS = ",;\t|"
_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')


def header_rank(cells: Sequence[str], number: int, wanted: set[str]) -> tuple[int, bool, int]:
    """Rank a line as the header: the one that names the most wanted columns wins, and then the earliest."""
    names = {cell.strip().lower() for cell in cells}
    return len(wanted & names), any(names), -number


def named_rows(records: Iterable[Record]) -> Iterator[Row | Problem]:
    """Each record below the first that is not empty, by the names in the first."""
    filled = ((where, stripped) for where, cells in records if any(stripped := [cell.strip() for cell in cells]))
    where, names = next(filled, (Location(""), list[str]()))
    while names and not names[-1]:
        names.pop()
    folded = [name.lower() for name in names if name]
    if len(set(folded)) < len(folded):
        raise UsageError(f"expected a different name for each column, got: {listing(names, 20)}", where)
    for where, cells in filled:
        if len(cells) < len(names) or any(cells[len(names) :]):
            expected = f"{count(len(names), 'value')} ({listing(names)})"
            advice = "a row needs a value for each column, and one that holds the separator needs double quotes"
            yield Problem(f"expected {expected}, got {len(cells)}; {advice}", where)
        else:
            yield where, {name: cell for name, cell in zip(names, cells, strict=False) if name}


def delimited_rows(text: str, file: str, wanted: set[str]) -> Iterator[Row | Problem]:
    if _JSON.match(text):
        raise UsageError("expected a table, got JSON; end the file's name in .json", Location(file))
    csv.field_size_limit(MAX_FILE_BYTES)
    lines = io.StringIO(text, newline=None).readlines()
    return named_rows(_records(lines, file, *_find_header(lines, file, wanted)))


def _find_header(lines: list[str], file: str, wanted: set[str]) -> tuple[int, str]:
    """The header's line, counted from 0, and its separator. `csv.Sniffer` would go by the commas in the prose below."""
    usual = "\t" if file.lower().endswith(".tsv") else ","
    readings = []
    for number, line in enumerate(lines[: LINES_ABOVE_HEADER + 1]):
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                cells = next(csv.reader([line[:65536]], delimiter=separator, skipinitialspace=True))
                has_tabs = separator == "\t" and len(cells) > 1  # a column's name may hold a comma, but never a tab
                rank = *header_rank(cells, number, wanted), has_tabs, len(cells), separator == usual
                readings.append((rank, (number, separator)))
    return max(readings)[1] if readings else (0, usual)


def _records(lines: list[str], file: str, header: int, separator: str) -> Iterator[Record]:
    reader = csv.reader(islice(lines, header, None), delimiter=separator, skipinitialspace=True, strict=True)
    start = header
    try:
        for cells in reader:
            where, end = Location(file, start + 1), header + reader.line_num
            if end > start + 1 and _look_like_rows(lines[start:end], lines[header], separator, len(cells)):
                message = (
                    f"lines {start + 1} to {end} look like rows, but a double quote makes one row of them; "
                    'to keep a quote in a value, double it and quote the value: """like"" this"; '
                    "if it is one row, save the table as .xlsx or JSON"
                )
                raise UsageError(message, where)
            yield where, cells
            start = end
    except csv.Error as error:
        where = Location(file, start + 1)
        raise UsageError(f"cannot read this row ({error}); check its double quotes", where) from None


def _look_like_rows(lines: list[str], header: str, separator: str, width: int) -> bool:
    """Whether each line has a value for every column. A comma before a space is prose, unless the header has one."""
    is_spaced = separator == "\t" or f"{separator} " in header
    breaks = re.compile(re.escape(separator) + ("" if is_spaced else "(?! )"))
    return width > 1 and all(len(breaks.split(line)) == width for line in lines if line.strip())
