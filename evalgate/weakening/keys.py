"""Compares two versions of a mapping key by key, each by the rule that its type declares, and words what is weaker."""

from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from pydantic_core import to_jsonable_python

from evalgate.checks.base import Check
from evalgate.common.errors import Location
from evalgate.common.shapes import WEAKENS, Facility, OnChange, Shape, declared
from evalgate.common.text import as_text, count
from evalgate.record.run import Weakening
from evalgate.suite.cases import AttachedFile
from evalgate.suite.inputs import Folder
from evalgate.suite.source import digest


def weaker(message: str, old: object, new: object, where: Location, case: str | None = None) -> Weakening:
    before, now = (None if value is None else _shown(value) for value in (old, new))
    return Weakening(message=message, old=before, new=now, file=where.file, line=where.line, case=case)


def _shown(value: object) -> str:
    if isinstance(value, Check):
        modifiers = value.modifiers.model_dump(exclude_defaults=True)
        return ", ".join(f"{key}: {_shown(each)}" for key, each in {value.key: value.value, **modifiers}.items())
    if isinstance(value, list) and value and isinstance(value[0], AttachedFile):
        value = [f"{file.path.name} (sha256 {file.digest})" for file in value]
    if isinstance(value, Folder):
        value = f"{value.path.name} ({count(len(value.files), 'file')}, digest {value.digest})"
    return as_text(to_jsonable_python(value, exclude_none=True))


class KeyChange(NamedTuple):
    route: tuple[str, ...]  # the keys that lead to it
    old: object
    new: object

    @property
    def key(self) -> str:
        return ".".join(self.route)


class _Key(NamedTuple):
    attribute: str
    name: str  # as it is written in YAML
    rule: OnChange


def weakened_keys(old: Shape, new: Shape, facilities: Collection[Facility] = ()) -> Iterator[KeyChange]:
    """The keys whose change is a weakening. One that matters only to a facility outside `facilities` is skipped."""
    for attribute, name, rule in _guarded_keys(type(old)):
        before, now = getattr(old, attribute), getattr(new, attribute)
        if before is now or (rule.facility and rule.facility not in facilities):
            continue
        if isinstance(before, Shape) and type(before) is type(now):
            yield from (each._replace(route=(name, *each.route)) for each in weakened_keys(before, now, facilities))
        elif _differ(before, now) and rule.weakens and rule.weakens(before, now):
            yield KeyChange((name,), None, None) if rule.is_secret else KeyChange((name,), before, now)


def guarded_functions(shape: Shape) -> Iterator[str]:
    """Each `module:function` in it whose code decides what passes."""
    for attribute, _, rule in _guarded_keys(type(shape)):
        if isinstance(value := getattr(shape, attribute), Shape):
            yield from guarded_functions(value)
        elif value and rule.names_code:
            yield value


@cache
def _guarded_keys(kind: type[Shape]) -> list[_Key]:
    """A key that declares nothing is guarded against every change."""
    keys = (_Key(name, field.alias or name, declared(field) or WEAKENS) for name, field in kind.model_fields.items())
    return [key for key in keys if key.rule.weakens]


def _differ(old: object, new: object) -> bool:
    """Whether two values differ. An empty list or mapping equals None, and inside one `1` differs from `true`."""
    if not isinstance(old, list | dict) and not isinstance(new, list | dict):
        return old != new
    return digest(to_jsonable_python(old or None)) != digest(to_jsonable_python(new or None))
