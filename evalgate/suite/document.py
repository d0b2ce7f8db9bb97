"""YAML as data that remembers its lines and keeps each scalar as it was typed.

It is built from the parser's events, one case at a time, so a large file never stands in memory as a tree of nodes.
"""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import yaml
from yaml import MappingEndEvent, ScalarEvent

from evalgate.common.errors import Location, Problem, UsageError
from evalgate.common.shapes import Plain
from evalgate.common.text import quote

MAX_DEPTH = 100
MAX_NODES = 5_000_000
TOO_DEEP = f"this is nested deeper than the limit of {MAX_DEPTH} levels"
_CHARACTERS_PER_NODE = 64  # so that an alias to a long text costs what it expands to
_STANDARD_TAG = "tag:yaml.org,2002:"
_MERGE = object()  # the key `<<`
_TEXT_TAG = f"{_STANDARD_TAG}str"
# What ends unquoted text where its author may have meant it to go on: `Order #1234`, `[$1,500]`, but not `[100,200]`.
_CUT = re.compile(r"(?<=\S)(?: #[^\s#]| +#\d|(?<=\d)(?:,0\d\d|(?<![\s\[,]\d{3}),\d{3})\b)")


class Places:
    """Where a mapping or list stands, and each of its keys or items."""

    __slots__ = ("_marks", "file")

    def __init__(self, file: str, mark: Any) -> None:
        self.file = file
        self._marks: dict[str | int | None, int] = {None: mark.line << 32 | mark.column}

    @classmethod
    def at(cls, where: Location) -> Self:
        return cls(where.file, yaml.Mark("", 0, where.line - 1, where.column - 1, None, 0))

    def note(self, key: str | int | None, mark: Any) -> None:
        self._marks[key] = mark.line << 32 | mark.column  # one number, as there are millions

    def adopt(self, key: str, other: "Places") -> None:
        self._marks[key] = other._marks[key]

    def of(self, key: str | int | None = None) -> Location:
        mark = self._marks[key if key in self._marks else None]
        return Location(self.file, (mark >> 32) + 1, (mark & 0xFFFFFFFF) + 1)


class YamlMapping(dict[str, Any]):
    __slots__ = ("places",)
    places: Places


class YamlList(list[Any]):
    __slots__ = ("places",)
    places: Places


class _Cut(Plain):
    """A scalar that YAML may have cut short."""

    advice = ""


def cut_values(data: Any, where: Location) -> Iterator[Problem]:
    """The values, at any depth, that lack a part of what their author may have meant."""
    if isinstance(data, _Cut):
        yield Problem(data.advice, where)
    elif isinstance(data, YamlMapping | YamlList):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from cut_values(value, data.places.of(key))


def locate(data: Any, route: tuple[str | int, ...], start: Location) -> Location:
    """Follow keys and indexes as far as they lead."""
    for step in route:
        if (isinstance(data, YamlMapping) and step in data) or (
            isinstance(data, YamlList) and step in range(len(data))
        ):
            start, data = data.places.of(step), data[step]  # type: ignore[index]
    return start


def _advice(problem: str, line: str) -> str:
    if "escape" in problem:
        return "put text that holds a backslash in single quotes"
    if "${" in line:
        return "`${column}` cannot stand bare inside brackets: quote it for text, or give its key a line of its own"
    return "indent with spaces (not tabs or no-break spaces), and quote text that holds `: `, `#`, `?` or brackets"


class _Anchored(NamedTuple):
    value: Any
    nodes: int
    height: int


class Document:
    """One YAML file. Faults that let reading go on are added to `problems`; the others raise `UsageError`."""

    def __init__(self, text: str, file: str, problems: list[Problem]) -> None:
        self._file = file
        self._problems = problems
        self._next: Callable[[], Any] = yaml.CSafeLoader(text).get_event
        self._text = text
        self._anchors: dict[str, _Anchored] = {}
        self._nodes = self._deepest = 0
        self._lines = text.splitlines() if _CUT.search(text) else None
        self.has_cuts = False

    def whole(self) -> Any:
        with self._root() as event:
            return None if event is None else self._value(event, 0)

    def items(self, what: str) -> Iterator[tuple[Any, Location]]:
        """The items of a file that is a list. Those before a syntax error are still given."""
        with self._root() as root:
            if not isinstance(root, yaml.SequenceStartEvent):
                got = "text" if getattr(root, "value", None) else "an empty file"
                got = "a mapping" if isinstance(root, yaml.MappingStartEvent) else got
                raise UsageError(f"expected {what}, got {got}", self._at(root) if root else Location(self._file))
            while type(event := self._next()) is not yaml.SequenceEndEvent:
                yield self._value(event, 1), self._at(event)

    @contextmanager
    def _root(self) -> Iterator[Any]:
        try:
            self._next()
            if isinstance(self._next(), yaml.StreamEndEvent):
                yield None
                return
            yield self._next()
            while (event := self._next()) is not None:
                if isinstance(event, yaml.NodeEvent) and getattr(event, "value", None) != "":
                    raise UsageError("expected one YAML document, got a second; remove the `---`", self._at(event))
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark
            where = Location(self._file, mark.line + 1, mark.column + 1) if mark else Location(self._file)
            if "nesting depth" in str(error.problem):  # the scanner looks far ahead, and gets there first
                raise UsageError(TOO_DEEP, where) from None
            advice = _advice(str(error.problem), self._text.split("\n", where.line)[: where.line][-1])
            raise UsageError(f"this is not valid YAML ({error.problem}); {advice}", where) from None
        except yaml.reader.ReaderError as error:
            line = self._text.encode().count(b"\n", 0, error.position) + 1
            raise UsageError(
                f"{error.reason} in YAML; save the file as UTF-8 text", Location(self._file, line)
            ) from None

    def _at(self, event: Any) -> Location:
        return Location(self._file, event.start_mark.line + 1, event.start_mark.column + 1)

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if event.anchor is not None:
            return self._alias(event, depth) if kind is yaml.AliasEvent else self._anchored(event, depth)
        if (tag := event.tag) and not tag.startswith(_STANDARD_TAG):
            self._problems.append(Problem(f"expected plain data, got the tag `{tag}`; quote it", self._at(event)))
        if kind is ScalarEvent:
            self._nodes += 1 + len(text := event.value) // _CHARACTERS_PER_NODE
            if event.style or tag == _TEXT_TAG:
                return text
            return self._plain(event, self._lines) if self._lines else Plain(text)
        self._nodes += 1
        if depth >= self._deepest or self._nodes > MAX_NODES:
            self._enforce_limits(event, depth + 1)
        return self._mapping(event, depth + 1) if kind is yaml.MappingStartEvent else self._list(event, depth + 1)

    def _anchored(self, event: Any, depth: int) -> Any:
        name, event.anchor = event.anchor, None
        nodes, deepest = self._nodes, self._deepest
        self._deepest = depth
        value = self._value(event, depth)
        self._anchors[name] = _Anchored(value, self._nodes - nodes, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        if (anchored := self._anchors.get(event.anchor)) is None:
            raise UsageError(f"the alias `*{event.anchor}` has no finished anchor above it", self._at(event))
        self._nodes += anchored.nodes
        self._enforce_limits(event, depth + anchored.height)
        return anchored.value

    def _enforce_limits(self, event: Any, depth: int) -> None:
        if depth > self._deepest:
            self._deepest = depth
        if depth > MAX_DEPTH:
            raise UsageError(TOO_DEEP, self._at(event))
        if self._nodes > MAX_NODES:
            message = "with its aliases expanded, this file is over the limit of 5 million nodes; split it"
            raise UsageError(message, self._at(event))

    def _plain(self, scalar: Any, lines: list[str]) -> Plain:
        end, plain = scalar.end_mark, Plain(scalar.value)
        if end.line >= len(lines) or not (cut := _CUT.match(lines[end.line], end.column)):
            return plain
        if not (cut[0][-1].isdigit() or isinstance(plain.resolve(), str)):  # `gate: true #important`
            return plain
        rest = quote(cut.string[cut.start() : cut.start() + 50].strip(), 40)
        advice = "put a space after the `#` of a comment" if "#" in cut[0] else "put a space after the comma"
        return self._cut(plain, f"YAML ends this value before {rest}; quote the whole value, or {advice}")

    def _cut(self, text: str, advice: str) -> Plain:
        cut = _Cut(text)
        cut.advice, self.has_cuts = advice, True
        return cut

    def _list(self, start: Any, depth: int) -> YamlList:
        items = YamlList()
        items.places = Places(self._file, start.start_mark)
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.places.note(len(items), event.start_mark)
            items.append(self._value(event, depth))
            if self._nodes > MAX_NODES:
                self._enforce_limits(event, depth)
        return items

    def _mapping(self, start: Any, depth: int) -> YamlMapping:
        mapping = YamlMapping()
        mapping.places = places = Places(self._file, start.start_mark)
        merged: list[Any] = []
        while type(event := self._next()) is not MappingEndEvent:
            key = self._key(event, depth)
            value = self._value(following := self._next(), depth)
            if start.flow_style and value == "" and not following.style:  # as `world` has in `{text: Hello, world}`
                value = self._cut("", f"`{key}` has no value; put quotes around text that holds a comma, or write null")
            if type(key) is str and key not in mapping:
                mapping[key] = value
                places.note(key, event.start_mark)
            elif key is _MERGE:
                merged += value if isinstance(value, list) else [value]
            else:
                self._report_key(key, event, places)
            if self._nodes > MAX_NODES:
                self._enforce_limits(event, depth)
        for source in merged:
            self._merge(source, mapping)
        return mapping

    def _key(self, event: Any, depth: int) -> Any:
        key = self._value(event, depth)
        if not isinstance(key, str):
            return key
        if key == "<<":
            return _MERGE if isinstance(key, Plain) else key
        return sys.intern(str(key))

    def _report_key(self, key: Any, event: Any, places: Places) -> None:
        message = "expected a key; put quotes around text that has braces"
        if isinstance(key, str):
            message = f"`{key}` is given twice, first on line {places.of(key).line}; join the two"
        self._problems.append(Problem(message, self._at(event)))

    def _merge(self, source: Any, mapping: YamlMapping) -> None:
        if not isinstance(source, YamlMapping):
            self._problems.append(Problem("expected a mapping or a list of mappings after `<<`", mapping.places.of()))
            return
        for key in source:
            if key not in mapping:
                mapping[key] = source[key]
                mapping.places.adopt(key, source.places)
