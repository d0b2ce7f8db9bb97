"""The rows of an Excel workbook, with each cell as text."""

import io
import re
import warnings
from collections.abc import Iterator
from datetime import datetime, time
from decimal import Decimal
from typing import Any, NamedTuple
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from evalgate.common.errors import Location, Problem, UsageError
from evalgate.common.files import MAX_FILE_BYTES
from evalgate.common.text import listing, shorten, suggest
from evalgate.rows.tables import LINES_ABOVE_HEADER, Row, header_rank, named_rows

_MAX_CELLS = 5_000_000  # empty ones too: a few bytes can put a cell in the last of 16,384 columns


class _Sheet(NamedTuple):
    rows: list[list[str]]
    faults: dict[tuple[int, int], str]  # why a cell has no value, by its row and column from 0

    def header(self, wanted: set[str]) -> tuple[int, int]:
        """How many of the wanted columns its header names, and the header's row."""
        top = self.rows[: LINES_ABOVE_HEADER + 1]
        number = max(range(len(top)), key=lambda number: header_rank(top[number], number, wanted))
        return header_rank(top[number], number, wanted)[0], number


def workbook_rows(content: bytes, file: str, wanted: set[str], name: str) -> Iterator[Row | Problem]:
    """From the sheet that is named, or else the one that has the wanted columns."""
    sheets = _read_sheets(content, file)
    if name and name not in sheets:
        raise UsageError(f"there is no sheet `{name}` with rows in it; {suggest(name, sheets)}", Location(file))
    if not sheets:
        return
    named = {title: sheet.header(wanted)[0] for title, sheet in sheets.items()}
    best = [name] if name else [title for title in named if named[title] == max(named.values())]
    if len(best) > 1 and named[best[0]]:
        advice = f"name one after the file, as in `#{best[0]}`"
        raise UsageError(f"expected one sheet with these columns, got: {listing(best)}; {advice}", Location(file))
    sheet = sheets[best[0]]
    header = sheet.header(wanted)[1]
    names = sheet.rows[header]
    for (row, column), fault in sheet.faults.items():
        if row > header and column < len(names) and names[column].strip().lower() in wanted:
            yield Problem(fault, Location(file, row + 1, column + 1))
    yield from named_rows(
        (Location(file, number), (cells + [""] * len(names))[: len(names)])
        for number, cells in enumerate(sheet.rows[header:], start=header + 1)
        if cells
    )


def _read_sheets(content: bytes, file: str) -> dict[str, _Sheet]:
    try:
        if sum(member.file_size for member in ZipFile(io.BytesIO(content)).infolist()) > MAX_FILE_BYTES:
            raise UsageError("unpacked, this is over the limit of 64 MiB for one file; split it", Location(file))
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions that it would not save
            values, formulas = (
                load_workbook(io.BytesIO(content), read_only=True, data_only=data_only, keep_links=False)
                for data_only in (True, False)
            )
            sheets = {sheet.title: _read_sheet(sheet, formulas[sheet.title], file) for sheet in values.worksheets}
    except UsageError:
        raise
    except Exception as error:  # a damaged file can raise nearly anything
        advice = "save it as an Excel workbook with no password"
        raise UsageError(f"cannot read this workbook ({shorten(str(error), 100)}); {advice}", Location(file)) from None
    return {title: sheet for title, sheet in sheets.items() if any(map(any, sheet.rows))}


def _read_sheet(values: Any, formulas: Any, file: str) -> _Sheet:
    sheet, size = _Sheet([], {}), 0
    for each in (values, formulas):
        each.reset_dimensions()  # some programs state a wrong size, which would cut rows off
    for row, (cells, typed) in enumerate(zip(values.iter_rows(), formulas.iter_rows(), strict=True)):
        if (size := size + len(cells) + 1) > _MAX_CELLS:
            raise UsageError(f"a sheet is over the limit of {_MAX_CELLS:,} cells; split it", Location(file))
        sheet.rows.append([_text(cell) for cell in cells])
        for column, (cell, source) in enumerate(zip(cells, typed, strict=True)):
            if cell.data_type == "e":
                sheet.faults[row, column] = f"expected a value in {cell.coordinate}, got the error {cell.value}"
            elif source.data_type == "f" and cell.value is None and cell.data_type == "n":
                advice = "open the file in a spreadsheet and save it"
                sheet.faults[row, column] = f"the formula in {cell.coordinate} has never been calculated; {advice}"
    return sheet


def _text(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() | float():
            return _number(Decimal(f"{value:.15g}" if isinstance(value, float) else value), cell.number_format or "")
        case datetime() if value.time() == time():
            return str(value.date())
        case datetime() | time():
            return str(value) if value.second else str(value).removesuffix(":00")
    return unescape(str(value)).replace("\r\n", "\n")


def _number(value: Decimal, number_format: str) -> str:
    """A format only changes a number's look, but for a percent sign and the leading zeros of a code."""
    if number_format.endswith("%"):
        return f"{value.scaleb(2):f}%"
    return f"{value:f}".zfill(len(number_format) if re.fullmatch("0+", number_format) else 0)
