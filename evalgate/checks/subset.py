"""How JSON data fits a pattern: a subset of it, in which operators such as `$gt` may stand for values."""

import operator
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime
from enum import IntEnum
from typing import Any

from evalgate.common.patterns import search
from evalgate.common.text import as_text
from evalgate.parsing.shapes import Plain, listed
from evalgate.record.reply import Json

ABSENT = object()  # the value of a key that is not there
BOUNDS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
OPERATORS = frozenset({*BOUNDS, "$in", "$not", "$matches", "$contains", "$exists"})

_KINDS = {bool: "boolean", int: "number", float: "number", str: "string", list: "list", dict: "mapping"}
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


class Fit(IntEnum):
    """What is in doubt meets no demand, and gets past no guardrail."""

    NO = 0
    DOUBT = 1
    YES = 2


def kind(value: Json) -> str:
    return _KINDS.get(type(value), "null")


def is_condition(pattern: Json) -> bool:
    return isinstance(pattern, dict) and bool(pattern) and OPERATORS.issuperset(pattern)


def has_operators(data: Json) -> bool:
    if isinstance(data, dict):
        return not OPERATORS.isdisjoint(data) or any(map(has_operators, data.values()))
    return isinstance(data, list) and any(map(has_operators, data))


def is_query(condition: dict[str, Json], got: Json) -> bool:
    """Whether the agent wrote these operators itself, as in a database query. They are then compared as data."""
    return isinstance(got, dict) and not condition.keys().isdisjoint(got)


def fit(pattern: Json, got: Json) -> Fit:
    """Mappings may have more keys at any depth; lists match element by element; `1` is `1.0` but not `true`."""
    if isinstance(pattern, dict):
        return _fit_condition(pattern, got) if is_condition(pattern) else _fit_mapping(pattern, got)
    if isinstance(pattern, list):
        return _fit_list(pattern, got)
    if isinstance(pattern, str) and isinstance(got, str):
        return _compare_text(operator.eq, got, pattern)
    if type(pattern) is type(got) or (got is not ABSENT and kind(pattern) == kind(got)):
        return Fit.YES if pattern == got else Fit.NO
    return Fit.DOUBT if _spells(pattern, got) or _spells(got, pattern) else Fit.NO


def includes(got: Json, subset: Json) -> bool:
    """The same comparison for plain data, in which a `$` key is a key like any other."""
    if isinstance(subset, dict):
        return isinstance(got, dict) and all(key in got and includes(got[key], item) for key, item in subset.items())
    if isinstance(subset, list):
        return isinstance(got, list) and len(got) == len(subset) and all(map(includes, got, subset))
    return fit(subset, got) is Fit.YES


def same(one: Json, other: Json) -> bool:
    return includes(one, other) and includes(other, one)


def on_a_scale(value: Json) -> Any:
    """A number, an ISO date or an ISO time as something that can be ordered. None for anything else."""
    if kind(value) == "number":
        return value if value == value else None  # NaN is neither over nor under any bound
    if isinstance(value, str) and _DAY.match(value):
        with suppress(ValueError):
            return (date if _DAY.fullmatch(value) else datetime).fromisoformat(value)
    return None


def _spells(text: Json, value: Json) -> bool:
    """A tool may well take `"5"` for 5."""
    if not isinstance(text, str) or kind(value) not in ("number", "boolean"):
        return False
    return not isinstance(spelt := Plain(text).resolve(), str) and fit(spelt, value) is Fit.YES


def _fit_mapping(pattern: dict[str, Json], got: Json) -> Fit:
    if got is None or got is ABSENT:
        return min(Fit.DOUBT, _fit_mapping(pattern, {})) if pattern else Fit.NO
    if not isinstance(got, dict):
        return Fit.DOUBT  # such as arguments that did not parse
    worst = Fit.YES
    for key, item in pattern.items():
        if not (each := fit(item, got.get(key, ABSENT))):
            return each
        worst = min(worst, each)
    return worst


def _fit_list(pattern: list[Json], got: Json) -> Fit:
    if not isinstance(got, list):
        return Fit.NO if got is None or got is ABSENT else Fit.DOUBT
    if len(pattern) != len(got):
        return Fit.DOUBT if got and has_operators(pattern) else Fit.NO  # a bound on one item says nothing of the rest
    return min(map(fit, pattern, got), default=Fit.YES)


def _fit_condition(condition: dict[str, Json], got: Json) -> Fit:
    if is_query(condition, got):
        return Fit.YES if includes(got, condition) else Fit.DOUBT
    return min([_apply(name, operand, got) for name, operand in condition.items()])


def _apply(name: str, operand: Json, got: Json) -> Fit:
    if name in BOUNDS:
        return _within(BOUNDS[name], on_a_scale(operand), on_a_scale(got))
    if name == "$not":
        return Fit(Fit.YES - fit(operand, got))
    if name == "$in":
        return _best(fit(item, got) for item in listed(operand))
    if name == "$exists":
        return _whether(operand == (got is not ABSENT)) if isinstance(operand, bool) else Fit.DOUBT
    return Fit.NO if got is ABSENT else _found(name, operand, got)


def _found(name: str, operand: Json, got: Json) -> Fit:
    if name == "$contains" and isinstance(got, list):
        return _best(fit(operand, item) for item in got)
    if not isinstance(got, str) or isinstance(operand, dict | list):
        return Fit.DOUBT
    text = as_text(operand)
    return _compare_text(operator.contains, got, text) if name == "$contains" else _whether(search(text, got))


def _compare_text(holds: Callable[[str, str], bool], got: str, wanted: str) -> Fit:
    """A tool may well take `drop table` for `DROP TABLE`."""
    if holds(got, wanted):
        return Fit.YES
    return Fit.DOUBT if holds(got.casefold(), wanted.casefold()) else Fit.NO


def _within(compare: Callable[[Any, Any], bool], bound: Any, value: Any) -> Fit:
    if type(bound) is date and isinstance(value, datetime):
        value = value.date()
    try:
        return _whether(compare(value, bound))
    except TypeError:
        return Fit.DOUBT


def _whether(holds: object) -> Fit:
    return Fit.YES if holds else Fit.NO


def _best(fits: Iterable[Fit]) -> Fit:
    return max(fits, default=Fit.NO)
