"""Reading the files that users write, and writing ours whole or not at all."""

import csv
import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from evalgate.errors import Location, Problem, UsageError
from evalgate.text import count, listing, quote

MAX_FILE_BYTES = 64 * 2**20
STATE_DIR = Path(".evalgate")


def display(path: Path) -> str:
    """A path as reports show it: relative to the working directory, with forward slashes."""
    try:
        return Path(os.path.relpath(path)).as_posix()
    except ValueError:  # on another Windows drive
        return path.as_posix()


def read_bytes(path: Path, where: Location | None = None) -> bytes:
    """A file of the user's. `where` is the place that names it."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {display(path)}: {getattr(error, 'strerror', error)}", where) from None
    if len(data) > MAX_FILE_BYTES:
        raise UsageError(f"{display(path)} is over the limit of 64 MiB for one file; split it", where)
    return data


def decode(data: bytes, file: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        where = Location(file, data.count(b"\n", 0, error.start) + 1)
        raise UsageError(
            f"expected UTF-8 text, got byte {error.object[error.start]:#x}; save the file as UTF-8", where
        ) from None


def read_text(path: Path, where: Location | None = None) -> str:
    return decode(read_bytes(path, where), display(path))


Row = tuple[Location, dict[str, Any]]


def is_table(file: str) -> bool:
    return file.lower().endswith((".csv", ".tsv"))


def parse_rows(text: str, file: str, limit: int | None = None) -> list[Row]:
    """The rows of a CSV or JSON Lines file, each with its place, up to `limit` of them."""
    problems: list[Problem] = []
    parse = _csv_rows if is_table(file) else _json_rows
    rows = list(islice(parse(text, file, problems), limit))
    if problems:
        raise UsageError(problems)
    if not rows:
        raise UsageError("expected at least one row, got none", Location(file))
    return rows


def _json_rows(text: str, file: str, problems: list[Problem]) -> Iterator[Row]:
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
            problems.append(
                Problem(f"expected one whole JSON object on each line, got {quote(line.strip(), 60)}", where)
            )


def _csv_rows(text: str, file: str, problems: list[Problem]) -> Iterator[Row]:
    records = _csv_records(text, file)
    where, header = next(records, (Location(file), []))
    names = [name.strip() for name in header]
    while names and not names[-1]:
        names.pop()
    folded = [name.lower() for name in names if name]
    if len(set(folded)) < len(folded):
        raise UsageError(f"expected a different name for each column, got: {listing(names, 20)}", where)
    for where, cells in records:
        if len(cells) < len(names) or any(map(str.strip, cells[len(names) :])):
            advice = "the first row must name the columns, and a value that holds the separator needs double quotes"
            expected = f"{count(len(names), 'value')} ({listing(names)})"
            problems.append(Problem(f"expected {expected}, got {len(cells)}; {advice}", where))
        else:
            yield where, {name: cell.strip() for name, cell in zip(names, cells, strict=False) if name}


def _csv_records(text: str, file: str) -> Iterator[tuple[Location, list[str]]]:
    """The rows that are not empty. The separator is the one that the header uses most."""
    csv.field_size_limit(MAX_FILE_BYTES)
    header = text.lstrip()[:4096].partition("\n")[0]
    separator = max(",;\t|", key=header.count)
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Location(file, line), cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UsageError(f"cannot read this row ({error}); check its double quotes", Location(file, line)) from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file under another name and then rename it, so that no reader ever sees half of it."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def state_dir() -> Path:
    """The working directory's `.evalgate/`, made on first use and ignored by git."""
    if not STATE_DIR.is_dir():
        STATE_DIR.mkdir(exist_ok=True)
        (STATE_DIR / ".gitignore").write_text("*\n")
    return STATE_DIR
