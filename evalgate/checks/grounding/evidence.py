"""What the agent was given, indexed for look-up, whatever its form."""

import ast
import json
import re
import warnings
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import product

from evalgate.checks.grounding import english
from evalgate.checks.grounding.claims import find_words, fold, parts, stem, with_synonyms
from evalgate.checks.grounding.facts import Fact, find_day_shifts, find_facts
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
        value = parsed(pending.pop())
        if isinstance(value, dict):
            has_record |= any(map(_is_terse, value.values()))
            pending += [part for key, item in value.items() for part in (key, as_amount(str(key), item))]
            if len(value) > 1 and (all(map(is_number, value.values())) or all(type(v) is dict for v in value.values())):
                pending.append(len(value))  # a list of things, keyed by name
        elif isinstance(value, list | tuple):
            pending += [*value, len(value), *_column_totals(value)]
        elif is_number(value):
            pieces.append(as_digits(value))
        elif value is not None:
            text = str(value)
            has_record |= bool(_FIELD.search(text))
            pieces += [text, text.replace(",", ", ")] if _CELL_BREAK.search(text) else [text]
    return pieces, has_record


def parsed(value: Json) -> Json:
    """The data in a string that holds JSON or a Python repr."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
        if len(value) <= _MAX_REPR_CHARACTERS:
            with suppress(Exception), warnings.catch_warnings(action="ignore"):
                return ast.literal_eval(value)
    return value


def is_number(value: Json) -> bool:
    return type(value) in (int, float) and abs(value) < 1e15


def _is_terse(value: Json) -> bool:
    return isinstance(value, int | float) or (isinstance(value, str) and value.count(" ") < 3)


def as_digits(number: float) -> str:
    return f"{Decimal(f'{number:.15g}'):f}"


def as_amount(key: str, value: Json) -> Json:
    """A number that its key shows to be money gets a currency sign."""
    if is_number(value) and _CENTS_KEY.search(key):
        return f"${as_digits(abs(value) / 100)} cents_{abs(value)}"  # as an id, 500 supports "500" but not "$500"
    return f"${as_digits(abs(value))}" if is_number(value) and abs(value) >= 1 and _MONEY_KEY.search(key) else value


def _column_totals(rows: Iterable[Json]) -> list[Json]:
    columns = defaultdict(list)
    for row in rows:
        for key, value in row.items() if isinstance(row, dict) else ():
            if is_number(value):
                columns[key].append(value)
    return [as_amount(str(key), sum(values)) for key, values in columns.items()]


_MAX_DAY_SHIFTS = 4  # with more, nearly any date would follow
_MAX_OPERANDS = 16
_MAX_OPERAND_TEXT = 1000

Source = tuple[Json, str | None]  # a result or a text, and the name of the tool that vouches for it


class Index:
    """The words and facts of some texts."""

    def __init__(self, pieces: Iterable[str], *, of_records: bool) -> None:
        self.of_records = of_records
        pieces = list(dict.fromkeys(pieces))
        text = "\n".join(pieces)
        words = {part for word in find_words(text) for part in (word, *parts(word))}
        facts = set(find_facts(text))
        self.stems = with_synonyms(set(map(stem, words)))
        self.readings = {*map(fold, words), *(each for fact in facts for each in (*fact.readings, *fact.implies))}
        self.values = sorted({value for fact in facts for value in fact.values})
        self.days = {fact.day for fact in facts if fact.day}
        self.day_shifts = find_day_shifts(text)
        short = (fact for piece in pieces if len(piece) <= _MAX_OPERAND_TEXT for fact in find_facts(piece))
        self.operands = _first_operands(short)


def index(sources: Sequence[Source]) -> list[Index]:
    """Index records and prose separately, since putting a record into a sentence always takes new words."""
    pieces: dict[bool, list[str]] = {}
    for source, tool in reversed(sources):
        texts, has_record = flatten(source)
        pieces.setdefault(has_record, []).extend([*texts, tool] if tool else texts)
    return [Index(texts, of_records=has_record) for has_record, texts in pieces.items()]


class Sources:
    """Several indexes read as one. They are not merged, because every turn would have to merge them again."""

    def __init__(self, indexes: Sequence[Index]) -> None:
        self._indexes = indexes

    @cached_property
    def records(self) -> "Sources":
        return Sources([each for each in self._indexes if each.of_records])

    @cached_property
    def operands(self) -> list[Fact]:
        """The numbers that a total may be made of with no working shown: a few, and none from a long document."""
        operands = _first_operands(fact for each in self._indexes for fact in each.operands)
        return operands if len(operands) <= _MAX_OPERANDS else []

    def stems_among(self, stems: set[str]) -> set[str]:
        return set().union(*(stems & each.stems for each in self._indexes))

    def has_fact(self, fact: Fact) -> bool:
        is_read = any(all(map(self._has_reading, reading.split())) for reading in fact.readings)
        return is_read or any(map(self._rounds_to, fact.values))

    def _has_reading(self, reading: str) -> bool:
        return any(reading in each.readings for each in self._indexes) or reading in self._shifted_dates

    def _rounds_to(self, value: Decimal) -> bool:
        """Whether a number in the evidence rounds to this value, at the precision that the value is written in."""
        half = Decimal("0.5").scaleb(int(value.as_tuple().exponent))
        low, high = value - half, value + half
        return any(bisect_left(each.values, low) < bisect_left(each.values, high) for each in self._indexes)

    @cached_property
    def _shifted_dates(self) -> set[str]:
        """If the evidence speaks of "the next day", the day after each of its dates is in it too."""
        shifts = {shift for each in self._indexes for shift in each.day_shifts}
        if not 0 < len(shifts) <= _MAX_DAY_SHIFTS:
            return set()
        days = {day for each in self._indexes for day in each.days}
        return set().union(*(_readings_of(day, shift) for day, shift in product(days, shifts)))


@lru_cache(2**12)
def _readings_of(day: date, shift: int) -> list[str]:
    with suppress(OverflowError):
        return [each for fact in find_facts(str(day + timedelta(shift))) for each in (*fact.readings, *fact.implies)]
    return []


def _first_operands(facts: Iterator[Fact]) -> list[Fact]:
    """The distinct numbers, up to one more than the limit."""
    operands: dict[tuple[str, Decimal], Fact] = {}
    for fact in facts:
        if fact.values:
            operands[fact.kind, fact.values[0]] = fact
            if len(operands) > _MAX_OPERANDS:
                break
    return list(operands.values())
