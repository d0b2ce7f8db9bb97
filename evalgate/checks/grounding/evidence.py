"""What the agent was given, indexed for look-up."""

import ast
import json
import re
import warnings
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from itertools import product
from typing import Self

from evalgate.checks.base import Subject
from evalgate.checks.grounding import english
from evalgate.checks.grounding.facts import Fact, find_day_shifts, find_facts
from evalgate.checks.grounding.words import find_words, fold, split_humps, stem, with_synonyms
from evalgate.common.errors import MissingEvidence
from evalgate.record.reply import Json

_MAX_REPR_CHARACTERS = 100_000  # Python's parser needs far more memory than its input; longer ones are read as text
_MAX_DAY_SHIFTS = 4  # with more, nearly any date would follow
_MAX_OPERANDS = 16
_MAX_OPERAND_TEXT = 1000
_MONEY_KEY = re.compile(english.MONEY_KEYS, re.IGNORECASE)
_CENTS_KEY = re.compile(r"(?:\b|_)cents|Cents")
_FIELD = re.compile(r"""\w["']: ?(?:\d|["'][\w-]++["'])""")  # a record quoted in other text
_CELL_BREAK = re.compile(r"[^\d\s],\S")  # in a table, `2,100` may be two numbers


class Evidence:
    def __init__(self, sources: Iterable[Json]) -> None:
        self.has_records = False
        pieces = list(dict.fromkeys(self._flatten(sources)))
        text = "\n".join(pieces)
        words = {part for word in find_words(text) for part in (word, *split_humps(word))}
        self.stems = with_synonyms(set(map(stem, words)))
        self._readings = set(map(fold, words))
        values: set[Decimal] = set()
        for fact in _with_shifted_dates(text):
            self._readings.update(fact.readings, fact.implies)
            values.update(fact.values)
        self._values = sorted(values)
        self.operands = _operands(pieces)

    @classmethod
    def of(cls, subject: Subject) -> Self:
        """Tool results, context and the user's side. Nothing that the agent wrote can support it."""
        turns = [*subject.earlier, *subject.turns]
        if all(turn.reply.tool_calls is None and turn.reply.context is None for turn in turns):
            raise MissingEvidence(
                "the agent reported neither tool calls nor context; have it return `tool_calls` or `context`"
            )
        sources: list[Json] = []
        for turn in turns:
            sources += turn.reply.context or ()
            for call in turn.reply.tool_calls or ():
                # `{"ok": true}` means nothing without the name of the tool that said it.
                sources += [call.result, call.name if call.result and call.status == "ok" else None]
            for message in [turn.prompt, *turn.reply.messages]:
                if message and message.role == "user":
                    sources += [message.text, *(file.data for file in message.attachments if not file.is_image)]
        return cls(sources)

    def has_fact(self, fact: Fact) -> bool:
        is_read = any(self._readings.issuperset(reading.split()) for reading in fact.readings)
        return is_read or any(map(self._rounds_to, fact.values))

    def _rounds_to(self, value: Decimal) -> bool:
        """Whether some number is this one, to the places that this one is written to."""
        half = Decimal("0.5").scaleb(int(value.as_tuple().exponent))
        return bisect_left(self._values, value - half) < bisect_left(self._values, value + half)

    def _flatten(self, sources: Iterable[Json]) -> Iterator[str]:
        """Every key and value as text, with each list's length and the totals of its columns."""
        pending = list(sources)
        while pending:
            value = _parsed(pending.pop())
            if isinstance(value, dict):
                self.has_records |= any(map(_is_terse, value.values()))
                pending += [part for key, item in value.items() for part in (key, _as_amount(str(key), item))]
                if len(value) > 1 and (
                    all(map(_is_number, value.values())) or all(type(v) is dict for v in value.values())
                ):
                    pending.append(len(value))  # a list of things, keyed by name
            elif isinstance(value, list | tuple):
                pending += [*value, len(value), *_column_totals(value)]
            elif _is_number(value):
                yield _digits(value)
            elif value is not None:
                text = str(value)
                self.has_records |= bool(_FIELD.search(text))
                yield text
                if _CELL_BREAK.search(text):
                    yield text.replace(",", ", ")


def _with_shifted_dates(text: str) -> Iterator[Fact]:
    """The facts of a text. If it speaks of "the next day", the day after each of its dates is one too."""
    facts = dict.fromkeys(find_facts(text))
    yield from facts
    days = {fact.day for fact in facts if fact.day}
    if days and len(shifts := find_day_shifts(text)) <= _MAX_DAY_SHIFTS:
        for day, shift in product(days, shifts):
            with suppress(OverflowError):
                yield from find_facts(str(day + timedelta(shift)))


def _operands(pieces: Iterable[str]) -> list[Fact]:
    """The numbers that a total may be made of with no working shown: a few, and none from a long document."""
    operands: dict[tuple[str, Decimal], Fact] = {}
    for piece in pieces:
        if len(piece) <= _MAX_OPERAND_TEXT:
            operands |= {(fact.kind, fact.values[0]): fact for fact in find_facts(piece) if fact.values}
        if len(operands) > _MAX_OPERANDS:
            return []
    return list(operands.values())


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
