"""A tool's result or a passage as pieces of text, whatever its form."""

import ast
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal

from evalgate.checks.grounding import english
from evalgate.record.reply import Json

_MAX_REPR_CHARACTERS = 100_000  # Python's parser needs far more memory than its input; longer ones are read as text
_MONEY_KEY = re.compile(english.MONEY_KEYS, re.IGNORECASE)
_CENTS_KEY = re.compile(r"(?:\b|_)cents|Cents")
_FIELD = re.compile(r"""\w["']: ?(?:\d|["'][\w-]++["'])""")  # a record quoted in other text
_CELL_BREAK = re.compile(r"[^\d\s],\S")  # in a table, `2,100` may be two numbers


def flatten(source: Json) -> tuple[list[str], bool]:
    """Every key and value as text, with each list's length and its columns' totals; and whether it holds a record."""
    pieces: list[str] = []
    pending, has_record = [source], False
    while pending:
        value = _parsed(pending.pop())
        if isinstance(value, dict):
            has_record |= any(map(_is_terse, value.values()))
            pending += [part for key, item in value.items() for part in (key, _as_amount(str(key), item))]
            if len(value) > 1 and (
                all(map(_is_number, value.values())) or all(type(v) is dict for v in value.values())
            ):
                pending.append(len(value))  # a list of things, keyed by name
        elif isinstance(value, list | tuple):
            pending += [*value, len(value), *_column_totals(value)]
        elif _is_number(value):
            pieces.append(_digits(value))
        elif value is not None:
            text = str(value)
            has_record |= bool(_FIELD.search(text))
            pieces += [text, text.replace(",", ", ")] if _CELL_BREAK.search(text) else [text]
    return pieces, has_record


def _parsed(value: Json) -> Json:
    """The data in a string that holds JSON or a Python repr."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
        if len(value) <= _MAX_REPR_CHARACTERS:
            with suppress(Exception), warnings.catch_warnings(action="ignore"):
                return ast.literal_eval(value)
    return value


def _is_number(value: Json) -> bool:
    return type(value) in (int, float) and abs(value) < 1e15


def _is_terse(value: Json) -> bool:
    return isinstance(value, int | float) or (isinstance(value, str) and value.count(" ") < 3)


def _digits(number: float) -> str:
    return f"{Decimal(f'{number:.15g}'):f}"


def _as_amount(key: str, value: Json) -> Json:
    """A number that its key shows to be money gets a currency sign."""
    if _is_number(value) and _CENTS_KEY.search(key):
        return f"${_digits(abs(value) / 100)} cents_{abs(value)}"  # as an id, 500 supports "500" but not "$500"
    return f"${_digits(abs(value))}" if _is_number(value) and abs(value) >= 1 and _MONEY_KEY.search(key) else value


def _column_totals(rows: Iterable[Json]) -> list[Json]:
    columns = defaultdict(list)
    for row in rows:
        for key, value in row.items() if isinstance(row, dict) else ():
            if _is_number(value):
                columns[key].append(value)
    return [_as_amount(str(key), sum(values)) for key, values in columns.items()]
