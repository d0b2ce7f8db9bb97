"""The records in the evidence: what each is called, what it holds, and which record it lies in."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import islice

from evalgate.checks.grounding import english
from evalgate.checks.grounding.claims import fold, stem
from evalgate.checks.grounding.evidence import as_amount, as_digits, is_number, parsed
from evalgate.checks.grounding.facts import Fact, find_facts
from evalgate.record.reply import Json

_MAX_DEPTH = 24
_MAX_NAME_WORDS = 8
_MAX_FALSE_STARTS = 50  # each costs a pass over the text
_OPENING = re.compile(r'\{\s*+"|\[\s*+\{')
_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z][a-z])")
_MONEY = re.compile(english.MONEY_KEYS)

Key = str | Decimal  # what two spellings of a fact have in common


def split_words(text: str) -> list[str]:
    return [fold(word) for word in _BREAK.split(text) if word]


def terms(text: str) -> list[str]:
    return [stem(word) if word.isalpha() else word for word in split_words(text)]


def stated_keys(fact: Fact) -> list[Key]:
    return [*fact.values, *(reading.partition(" ")[0] for reading in fact.readings)]


def given_keys(fact: Fact) -> list[Key]:
    rounded = (Decimal(f"{value:.{places}f}") for value in fact.values for places in (0, 1, 2))
    return [*stated_keys(fact), *fact.implies, *rounded]


@lru_cache(2**12)
def _key_words(key: str) -> list[str]:
    return split_words(key) or [""]


@dataclass(eq=False)
class Field:
    record: "Record"
    path: str  # the keys that lead to it in its record
    value: Json

    @property
    def words(self) -> list[str]:
        return _key_words(self.path)

    @cached_property
    def topic(self) -> str:
        """Fields of one topic can be mistaken for each other, as `unit_price` and `prices.small` can."""
        money = next(filter(None, map(_MONEY.match, self.words)), None)
        return money[0] if money else " ".join(self.words)

    @cached_property
    def facts(self) -> list[Fact]:
        value = as_amount(self.path, self.value)
        if is_number(value):
            return find_facts(as_digits(value))
        return find_facts(value) if isinstance(value, str) else []

    @cached_property
    def keys(self) -> set[Key]:
        return {key for fact in self.facts for key in given_keys(fact)}

    def __str__(self) -> str:
        value = json.dumps(self.value, ensure_ascii=False) if isinstance(self.value, bool | str) else self.value
        return f"{self.path} {value}".strip()[:80]


@dataclass(eq=False)
class Record:
    parent: "Record | None"
    kind: str  # the key or the tool that it came under
    names: list[str] = field(default_factory=list)
    fields: list[Field] = field(default_factory=list)
    children: list["Record"] = field(default_factory=list)

    @cached_property
    def lineage(self) -> list["Record"]:
        """Itself and the records around it, whose fields are true of it too."""
        return [self, *self.parent.lineage] if self.parent else [self]

    @cached_property
    def own(self) -> "Contents":
        return Contents(self.fields)

    @cached_property
    def contents(self) -> list["Contents"]:
        """All that is true of it: its own fields, those of its parts, and those of the records around it."""
        below = Contents([each for part in self.family() if part is not self for each in part.fields])
        return [self.own, below, *(record.own for record in self.lineage[1:])]

    def family(self) -> Iterator["Record"]:
        yield self
        for child in self.children:
            yield from child.family()

    @property
    def label(self) -> str:
        texts = (each.value for each in self.fields if isinstance(each.value, str))
        return next((record.names[0] for record in self.lineage if record.names), None) or next(texts, self.kind)


class Contents:
    """Some fields, indexed for look-up."""

    def __init__(self, fields: list[Field]) -> None:
        self.keys = {key for each in fields for key in each.keys}
        self.terms = {term for each in fields for term in terms(each.path)}
        self.terms.update(term for each in fields if isinstance(each.value, str) for term in terms(each.value))
        self.by_topic: dict[str, list[Field]] = {}
        for each in fields:
            self.by_topic.setdefault(each.topic, []).append(each)


def read_records(source: Json, tool: str = "", args: Json = None) -> list[Record]:
    """The root first, then each record in order. A call's arguments name a result that has no name of its own."""
    source = _unwrapped(source)
    root = Record(None, tool, _names(source))
    if not root.names and isinstance(args, dict) and not isinstance(source, list):
        root.names = _names(args) or [each for each in args.values() if len(args) == 1 and _is_name(each)]
    _read(source, root, "", 0)
    records = list(root.family())
    for record in records:
        if record.names:  # an invoice also goes by its customer
            record.names += [each.value for each in record.fields if _is_a_party(each, record)]
    return records


def _unwrapped(value: Json, depth: int = 0) -> Json:
    """What an MCP result or an HTTP response carries. The envelope's own fields would name the record wrongly."""
    value = parsed(value)
    if depth > _MAX_DEPTH or (isinstance(value, dict) and "id" in value):
        return value
    match value:
        case (
            {"structuredContent": dict() as inner}
            | {"content": [{"type": "text"}, *_] as inner}
            | {"type": "text", "text": inner}
            | [{"type": "text"} as inner]
            | {"statusCode": _, "body": inner}
            | {"status_code": _, "body": inner}
        ):
            return _unwrapped(inner, depth + 1)
    return value


def _is_a_party(field: Field, record: Record) -> bool:
    is_a_new_name = _is_name(field.value) and field.value not in record.names
    return field.words[-1] in english.PARTY_KEYS and is_a_new_name and not field.facts


def _read(value: Json, record: Record, path: str, depth: int) -> None:
    if depth > _MAX_DEPTH:
        return
    value = parsed(value)
    if isinstance(value, dict):
        _read_mapping(value, record, path, depth)
    elif isinstance(value, list | tuple):
        for item in map(_unwrapped, value):
            (_add_child if isinstance(item, dict) else _read)(item, record, path, depth + 1)
    elif isinstance(value, str) and _OPENING.search(value):
        _read(list(_pieces(value)), record, path, depth + 1)
    elif is_number(value) or isinstance(value, str | bool):
        record.fields.append(Field(record, path, value))


def _read_mapping(data: dict[str, Json], record: Record, path: str, depth: int) -> None:
    """A nested mapping with no name, such as `prices`, is only more fields."""
    data = {key: _unwrapped(item) for key, item in data.items()}
    is_table = _is_keyed_by_name(data, record)
    for key, item in data.items():
        if is_table:
            _add_child(item, record, path, depth + 1, str(key))
        elif _names(item):
            _add_child(item, record, str(key), depth + 1)
        else:
            _read(item, record, f"{path}.{key}".lstrip("."), depth + 1)


def _add_child(value: Json, parent: Record, kind: str, depth: int, *keyed_as: str) -> None:
    parent.children.append(child := Record(parent, kind or parent.kind, [*_names(value), *keyed_as]))
    _read(value, child, "" if isinstance(value, dict) else child.kind, depth)
    if not child.names:  # a row mostly starts with what it is about
        first = (each for each in child.fields[:1] if each.words[-1] not in english.STATUS_KEYS)
        child.names = [each.value for each in first if _is_name(each.value) and not each.facts]


def _is_keyed_by_name(data: dict[str, Json], record: Record) -> bool:
    """Whether the keys are names of like things, as in `{"mouse": 25, "laptop": 900}`, and not fields."""
    if len(data) < 2:
        return False
    first, second = islice(data.values(), 2)
    if all(isinstance(value, dict) for value in data.values()):
        return not first.keys().isdisjoint(second)
    is_bare = record.parent is None and not record.names
    return is_bare and all(is_number(value) and not _MONEY.search(str(key).lower()) for key, value in data.items())


def _is_name(value: Json) -> bool:
    return isinstance(value, str) and 0 < len(value) < 100 and value.count(" ") < _MAX_NAME_WORDS


def _names(data: Json) -> list[str]:
    """Its names, and one id: any further id is mostly that of another record."""
    if not isinstance(data, dict):
        return []
    texts = {
        str(key): str(value)
        for key, value in data.items()
        if _is_name(value) or (type(value) is int and is_number(value))
    }
    names = [text for key, text in texts.items() if _key_words(key)[-1] in english.NAME_KEYS]
    ids = (text for key, text in texts.items() if _key_words(key)[-1] in english.ID_KEYS)
    return [*names, *([texts["id"]] if "id" in texts else islice(ids, 1))]


def _pieces(text: str) -> Iterator[Json]:
    """The JSON that a text quotes, and the prose around it."""
    at = done = false_starts = 0
    while false_starts < _MAX_FALSE_STARTS and (opening := _OPENING.search(text, at)):
        try:
            data, at = json.JSONDecoder().raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            at, false_starts = opening.start() + 1, false_starts + 1
            continue
        yield from (text[done : opening.start()].replace("{", " "), data)
        done = at
    yield text[done:].replace("{", " ")
