"""The rows of a table, a workbook or a JSON file, as people and their tools save them."""

from collections.abc import Collection, Iterator
from pathlib import PurePath

from evalgate.common.errors import Location, Problem, UsageError
from evalgate.common.files import decode
from evalgate.common.text import listing, quote
from evalgate.rows.json_rows import json_rows
from evalgate.rows.tables import Row, delimited_rows

_TABLES = (".csv", ".tsv", ".xlsx")
_OTHER_FORMATS = (".xls", ".xlsb", ".xlsm", ".ods", ".numbers", ".parquet", ".arrow", ".gz", ".zip", ".yaml", ".yml")
_FORMATS = "a .csv, .tsv or .xlsx table, a JSON array or JSON Lines"
_MAX_PROBLEMS = 100


def is_table(file: str) -> bool:
    return file.lower().endswith(_TABLES)


def parse_rows(
    content: bytes, file: str, columns: Collection[str] = (), *, part: str = "", limit: int | None = None
) -> list[Row]:
    """Up to `limit` rows. `columns` tell the header from a title, and `part` names one of several sheets or arrays."""
    rows, problems = list[Row](), list[Problem]()
    wanted = {column.strip().lower() for column in columns}
    for row in _read(content, file, wanted, part):
        if isinstance(row, Problem):
            problems.append(row)
        else:
            rows.append(row)
        if len(rows) == limit or len(problems) == _MAX_PROBLEMS:
            break
    if len(problems) > len(rows) + 1:  # the file is at fault, not its rows
        raise UsageError(f"{problems[0].message}. Most other rows cannot be read either", problems[0].where)
    if problems and wanted and rows and is_table(file) and wanted.isdisjoint(map(str.lower, rows[0][1])):
        raise UsageError(f"expected a header with the columns {listing(sorted(wanted))}, got none", Location(file))
    if problems or not rows:
        raise UsageError(problems or [Problem("expected at least one row, got none", Location(file))])
    return rows


def _read(content: bytes, file: str, wanted: set[str], part: str) -> Iterator[Row | Problem]:
    suffix = PurePath(file).suffix.lower()
    if content.startswith(b"version https://git-lfs"):
        raise UsageError("this is only a Git LFS pointer; fetch the file, or commit it without LFS", Location(file))
    if suffix == ".xlsx":
        from evalgate.rows.workbooks import workbook_rows

        return workbook_rows(content, file, wanted, part)
    if suffix in _OTHER_FORMATS:
        raise UsageError(f"expected {_FORMATS}, got a {suffix} file; save it as one of those", Location(file))
    if content.startswith(b"PK\x03\x04"):
        raise UsageError("this is a workbook or an archive; end its name in .xlsx, or unpack it", Location(file))
    text = decode(content, file)
    if is_table(file):
        if part:
            raise UsageError(f"this file has no sheets; remove `#{part}`", Location(file))
        return delimited_rows(text, file, wanted)
    if (start := text.lstrip()[:60].partition("\n")[0]) and start[0] not in "[{":
        advice = "JSON starts with [ or {, and a table's name must end in .csv"
        raise UsageError(f"expected {_FORMATS}, got {quote(start)}; {advice}", Location(file))
    return json_rows(text, file, wanted, part)
