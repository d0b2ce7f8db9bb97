"""Pairs the values that differ by themselves, such as ids and the clock, with those of a recorded trial."""

import re
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple, TypeVar

from evalgate.common.json_text import with_texts
from evalgate.common.time_limit import find_all
from evalgate.record.reply import Json
from evalgate.traffic.clocks import MOMENT, Clock, are_the_clocks, is_a_date

T = TypeVar("T")

# It is found by its first dash, which is many times quicker than trying each digit.
_UUID = r"(?i)-(?<=[0-9a-f]{8}-)[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}(?![0-9a-f])"
_FIRST_GROUP, _VERSION = 8, 14
_WORD = re.compile(r"[^\W_]+")
_GAP = "\0"
_MOMENT = -2  # the kind of a date or a time

Pair = tuple[str, str]  # the recorded value, and today's


class Found(NamedTuple):
    start: int
    end: int
    kind: int  # which pattern found it


class Volatile:
    """Finds the ids in a text: UUIDs, and what the config's patterns match."""

    def __init__(
        self, patterns: Sequence[str] = (), files: Callable[[], Iterable[str]] = tuple, variables: Iterable[str] = ()
    ) -> None:
        """Somebody may have typed an id in the texts of the project's `files`, or in its `variables`."""
        self._patterns, self._files, self._variables = patterns, files, " ".join(variables).lower()

    @cached_property
    def _typed(self) -> set[str]:
        return {text[start:end].lower() for text in self._files() for start, end, _ in self.ids(text)}

    def is_constant(self, value: str) -> bool:
        """One that the project holds, or a UUID of a version that is not drawn anew."""
        if value.lower() in self._typed:
            return True
        is_fixed = _is_a_uuid(value) and (value[_VERSION] not in "1467" or value.lower() in self._variables)
        return is_fixed and not self.is_named(value)

    def ids(self, text: str) -> list[Found]:
        found = [Found(each.start() - _FIRST_GROUP, each.end(), -1) for each in re.finditer(_UUID, text)]
        for kind, pattern in enumerate(self._patterns):
            found += [Found(*span, kind) for span in find_all(pattern, text) if span[0] < span[1]]
        return _apart(found) if self._patterns else found

    def is_named(self, value: str) -> bool:
        return any((0, len(value)) in find_all(pattern, value) for pattern in self._patterns)

    def values(self, text: str) -> list[Found]:
        """The ids, and all dates and times."""
        ids = self.ids(text)
        return sorted([*ids, *_moments(_blanked(text, ids))])

    def stamps(self, text: str) -> list[Found]:
        """As `values`, but a date and the time beside it are one."""
        joined: list[Found] = []
        for each in self.values(text):
            are_moments = joined and joined[-1].kind == each.kind == _MOMENT
            goes_on = are_moments and text[joined[-1].end : each.start] in ("", "T", " ", ", ")
            joined.append(each._replace(start=joined.pop().start) if goes_on else each)
        return joined

    def moments(self, text: str) -> list[str]:
        return [text[start:end] for start, end, _ in _moments(text)]

    def texts(self, text: str) -> set[str]:
        return {text[start:end] for start, end, _ in self.values(text)}

    def replaced(self, text: str, values: Mapping[str, str]) -> str:
        return spliced(text, self.replacements(text, values))

    def replacements(self, text: str, values: Mapping[str, str]) -> list[tuple[int, int, str]]:
        return [(start, end, new) for start, end, _ in self.values(text) if (new := values.get(text[start:end]))]


def _is_a_uuid(value: str) -> bool:
    return len(value) == 36 and bool(re.search(_UUID, value))


def _moments(text: str) -> list[Found]:
    return [Found(*span, _MOMENT) for span in find_all(MOMENT, text)]


def _apart(found: list[Found]) -> list[Found]:
    """Where two overlap, the first stands, and then the longer."""
    kept: list[Found] = []
    for each in sorted(found, key=lambda each: (each.start, -each.end)):
        kept += [each] if not kept or kept[-1].end <= each.start else []
    return kept


def spliced(text: str, replacements: Iterable[tuple[int, int, str]]) -> str:
    pieces, done = [], 0
    for start, end, new in replacements:
        pieces += [text[done:start], new]
        done = end
    return "".join([*pieces, text[done:]])


def _blanked(text: str, found: Iterable[Found]) -> str:
    return spliced(text, ((start, end, _GAP * (end - start)) for start, end, _ in found))


def _split(text: str, found: Sequence[Found]) -> tuple[str, list[str]]:
    """The text with a gap for each value, and the values."""
    frame = spliced(text, ((start, end, f"{_GAP}{chr(kind + 0xE002)}") for start, end, kind in found))
    return frame, [text[start:end] for start, end, _ in found]


class Match(NamedTuple):
    ids: list[Pair]
    moments: list[Pair]  # those that differ


class Counterparts:
    """Each recorded id stands for one of today's through the whole trial, and no two stand for the same."""

    def __init__(self, volatile: Volatile, then: Clock) -> None:
        self.volatile, self.then, self.now = volatile, then, Clock()
        self.ids: dict[str, str] = {}  # today's for each recorded one
        self._old_of: dict[str, str] = {}
        self.moments: dict[str, str] = {}  # a replay is quicker, so its clock may stand still where the first did not
        self.changed: dict[str, str] = {}  # today's value for each recorded id or moment that differs
        self.cores: set[str] = set()  # the parts of those ids that a model may quote alone

    @property
    def is_another_day(self) -> bool:
        return any(map(is_a_date, self.moments))

    def compare(self, old: Json, new: Json) -> Match | None:
        """None if the two differ in more than ids and clocks. It pairs nothing yet."""
        match = Match([], [])
        for before, after in zip_longest(leaves(old), leaves(new), fillvalue=NotImplemented):
            if isinstance(before, str) and isinstance(after, str):
                if not self._compare_texts(before, after, match):
                    return None
            elif type(before) is not type(after) or before != after:
                return None
        return match

    def _compare_texts(self, old: str, new: str, match: Match) -> bool:
        frame, ids = _split(new, self.volatile.ids(new))
        old_frame, old_ids = (frame, ids) if old == new else _split(old, self.volatile.ids(old))
        if len(old_ids) != len(ids):
            return False
        changed = (each for pair in zip(old_ids, ids, strict=True) if pair[0] != pair[1] for each in pair)
        if any(map(self.volatile.is_constant, changed)):
            return False
        match.ids.extend(zip(old_ids, ids, strict=True))
        if old_frame == frame:
            return True
        for lines in zip_longest(old_frame.split("\n"), frame.split("\n"), fillvalue=_GAP):
            if lines[0] != lines[1]:
                (before, then), (after, now) = (_split(line, _moments(line)) for line in _around_the_change(*lines))
                pairs = list(zip(then, now, strict=False))
                if before != after or not are_the_clocks(pairs, self.then, self.now):
                    return False
                match.moments.extend(pair for pair in pairs if pair[0] != pair[1])
        return True

    def pair(self, matches: Iterable[Match | None]) -> bool:
        """Take on all of their pairs, or none if one goes against an earlier pair."""
        new_of, old_of, moments = ChainMap({}, self.ids), ChainMap({}, self._old_of), dict[str, str]()
        for match in matches:
            if match is None:
                return False
            if any(new_of.setdefault(old, new) != new or old_of.setdefault(new, old) != old for old, new in match.ids):
                return False
            moments = dict(match.moments) | moments
        self.ids |= new_of.maps[0]
        self._old_of |= old_of.maps[0]
        changed = {old: new for old, new in new_of.maps[0].items() if old != new}
        self.cores.update(core for pair in changed.items() for core in _cores(*pair))
        self.moments |= moments
        self.changed |= changed | moments
        return True

    def keep(self, said: str) -> bool:
        """The ids that a replayed response makes up must come back as they are."""
        ids = (said[start:end] for start, end, _ in self.volatile.ids(said))
        return self.pair([Match([(each, each) for each in ids if each not in self.ids], [])])

    def cores_in(self, text: str) -> list[str]:
        return [word for word in _WORD.findall(text) if word.lower() in self.cores]

    def as_today(self, value: T) -> T:
        return self._with(value, self.changed)

    def as_recorded(self, value: T) -> T:
        """As it is, if it still has a recorded id, as a check's reference may: two ids must not become one."""
        if self._with(value, {old: new for old, new in self.changed.items() if old not in self.moments}) != value:
            return value
        return self._with(value, {new: old for old, new in self.changed.items()})

    def _with(self, value: T, values: dict[str, str]) -> T:
        return with_texts(value, lambda text: self.volatile.replaced(text, values)) if values else value


def _cores(old: str, new: str) -> set[str]:
    words = _WORD.findall(old.lower())
    ends = (part for size in range(4, 9) for part in (old[:size], old[-size:])) if _is_a_uuid(old) else ()
    parts = {*words, *re.findall(r"\d{3,}", old if len(words) == 1 else ""), *map(str.lower, ends)}
    return {part for part in parts if len(part) > 2} - set(_WORD.findall(new.lower()))


def leaves(value: Json) -> Iterator[object]:
    """Its keys and scalars in order, with its brackets as types."""
    if isinstance(value, dict | list):
        yield type(value)
        for item in (each for pair in value.items() for each in pair) if isinstance(value, dict) else value:
            yield from leaves(item)
        yield type
    else:
        yield value


_STEP = 256


def _around_the_change(old: str, new: str) -> tuple[str, str]:
    """Looking for dates is slow, so most of what two long lines share at either end is left out."""
    start, end, shorter = 0, 0, min(len(old), len(new))
    while start < shorter and old[start : start + 2 * _STEP] == new[start : start + 2 * _STEP]:
        start += _STEP
    while start + end + 3 * _STEP < shorter and old.endswith(new[-end - 2 * _STEP : len(new) - end], 0, len(old) - end):
        end += _STEP
    return old[start : len(old) - end], new[start : len(new) - end]
