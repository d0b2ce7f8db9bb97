"""How JSON data fits a pattern: a subset of it, in which operators such as `$gt` may stand for values."""

import operator
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime
from enum import IntEnum
from functools import partial
from typing import Any

from evalgate.checks.pairing import Pairing
from evalgate.common.shapes import Plain, listed
from evalgate.common.text import as_text
from evalgate.common.time_limit import enforce_time_limit, search
from evalgate.record.reply import Json

ABSENT = object()  # the value of a key that is not there
BOUNDS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
OPERATORS = frozenset({*BOUNDS, "$in", "$not", "$matches", "$contains", "$exists", "$any_order"})

_KINDS = {bool: "boolean", int: "number", float: "number", str: "string", list: "list", dict: "mapping"}
_BETWEEN_ITEMS = re.compile(r"""[;<>\[\]"\n]|,(?!\d{3}\b)""")  # in `bob, eve`, `Eve <eve@shop.test>` or a list as JSON
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


class Fit(IntEnum):
    """How data fits a pattern. `DOUBT` counts against the agent: it fails a demand, and it breaks a guardrail."""

    NO = 0
    DOUBT = 1
    YES = 2


_NO, _DOUBT, _YES = Fit  # looking up an enum member is slow in these inner loops
Matcher = Callable[[Json], Fit]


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
    return matcher(pattern)(got)


def matcher(pattern: Json) -> Matcher:
    """`fit` with the pattern read once, for the thousands of calls that one entry may be compared with."""
    if is_condition(pattern):
        return partial(_fit_condition, pattern, [_operator(name, operand) for name, operand in pattern.items()])
    if isinstance(pattern, dict):
        return partial(_fit_mapping, [(key, matcher(part)) for key, part in pattern.items()])
    if isinstance(pattern, list):
        return partial(_fit_list, list(map(matcher, pattern)), has_operators(pattern))
    return partial(_fit_scalar, pattern)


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
    if type(value) in (int, float):
        return value if value == value else None  # NaN is neither over nor under any bound
    if isinstance(value, str) and _DAY.match(value):
        with suppress(ValueError):
            return (date if _DAY.fullmatch(value) else datetime).fromisoformat(value)
    return None


def _fit_scalar(pattern: Json, got: Json) -> Fit:
    """`Admin` for `admin`, `"5"` for 5 or `["eve"]` for `eve` is a doubt, since a tool may treat them alike."""
    if pattern == got and kind(pattern) == kind(got):
        return _YES
    if isinstance(got, list | dict):
        items = got.values() if isinstance(got, dict) else got
        return _DOUBT if pattern is not None and any(_fit_scalar(pattern, item) for item in items) else _NO
    if isinstance(got, str):
        return _DOUBT if any(_spells(text.strip(), pattern) for text in {got, *_BETWEEN_ITEMS.split(got)}) else _NO
    return _DOUBT if isinstance(pattern, str) and _spells(pattern, got) else _NO


def _spells(text: str, value: Json) -> bool:
    if isinstance(value, str):
        return bool(text or not value) and text.casefold() == value.strip().casefold()
    spelt = Plain(text).resolve()
    return kind(value) in ("number", "boolean") and kind(spelt) == kind(value) and spelt == value


def _fit_mapping(parts: list[tuple[str, Matcher]], got: Json) -> Fit:
    if not isinstance(got, dict):
        if got is None or got is ABSENT:
            return min(_DOUBT, _fit_mapping(parts, {})) if parts else _NO
        return _DOUBT  # such as arguments that did not parse
    worst = _YES
    for key, part in parts:
        each = part(got.get(key, ABSENT))
        if each is _NO and key not in got and any(map(part, _elsewhere(_bare(key), got))):
            each = _DOUBT
        if each is _NO:
            return each
        if each is _DOUBT:
            worst = each
    return worst


def _bare(key: str) -> str:
    return key.casefold().replace("_", "").replace("-", "")


def _elsewhere(key: str, got: Json) -> Iterator[Json]:
    """The values that a key has in another spelling, or further in, as `order_id` has in `{input: {orderId: 7}}`."""
    for name, value in got.items() if isinstance(got, dict) else enumerate(got) if isinstance(got, list) else ():
        if isinstance(name, str) and _bare(name) == key:
            yield value
        yield from _elsewhere(key, value)


def _fit_list(parts: list[Matcher], has_bounds: bool, got: Json) -> Fit:
    if not isinstance(got, list):
        return _NO if got is None or got is ABSENT else _DOUBT
    enforce_time_limit()
    if len(parts) != len(got):
        in_order = _DOUBT if got and has_bounds else _NO  # a bound on one item says nothing of the rest
    else:
        in_order = min((part(item) for part, item in zip(parts, got, strict=True)), default=_YES)
    is_among_them = in_order is _NO and parts and all(any(map(part, got)) for part in parts)
    return _DOUBT if is_among_them else in_order


def _fit_condition(condition: dict[str, Json], operators: list[Matcher], got: Json) -> Fit:
    if is_query(condition, got):
        return _YES if includes(got, condition) else _DOUBT
    return operators[0](got) if len(operators) == 1 else min(each(got) for each in operators)


def _operator(name: str, operand: Json) -> Matcher:
    if name in BOUNDS:
        return partial(_within, BOUNDS[name], on_a_scale(operand))
    if name == "$in":
        options = list(map(matcher, listed(operand)))
        return lambda got: max((option(got) for option in options), default=_NO)
    if name == "$any_order":
        return partial(_in_any_order, list(map(matcher, listed(operand))), has_operators(operand))
    if name == "$exists":
        return lambda got: _whether(operand == (got is not ABSENT)) if isinstance(operand, bool) else _DOUBT
    if name == "$matches":
        return partial(_matches, operand)
    inner = matcher(operand)
    return partial(_contains, operand, inner) if name == "$contains" else lambda got: Fit(_YES - inner(got))


def _in_any_order(parts: list[Matcher], has_bounds: bool, got: Json) -> Fit:
    if isinstance(got, list) and len(got) == len(parts):
        fits = [list(map(part, got)) for part in parts]
        for level in (_YES, _DOUBT):
            if _pair_off([[at for at, each in enumerate(row) if each >= level] for row in fits]):
                return level
        return _NO
    return _fit_list(parts, has_bounds, got)  # which is never sure of a list of another length


def _pair_off(choices: list[list[int]]) -> bool:
    return all(map(Pairing().claim, choices))


def _within(compare: Callable[[Any, Any], bool], bound: Any, got: Json) -> Fit:
    value = on_a_scale(got)
    if type(bound) is date and isinstance(value, datetime):
        value = value.date()
    try:
        return _YES if compare(value, bound) else _NO
    except TypeError:
        return _DOUBT


def _matches(pattern: Json, got: Json) -> Fit:
    if not isinstance(got, str):
        return _NO if got is ABSENT else _DOUBT
    return _whether(search(as_text(pattern), got))


def _contains(operand: Json, item: Matcher, got: Json) -> Fit:
    if isinstance(got, list):
        inside = (_contains(operand, item, each) for each in got if isinstance(each, str) and isinstance(operand, str))
        return max(map(item, got), default=_NO) or (_DOUBT if any(inside) else _NO)
    if not isinstance(got, str) or isinstance(operand, dict | list):
        return _NO if got is ABSENT else _DOUBT
    if (text := as_text(operand)) in got:
        return _YES
    return _DOUBT if text.casefold() in got.casefold() else _NO


def _whether(holds: object) -> Fit:
    return _YES if holds else _NO


_INCLUSIVE = {"$gt": "$gte", "$gte": "$gte", "$lt": "$lte", "$lte": "$lte"}


def narrows(inner: Json, outer: Json, level: Fit = Fit.YES) -> bool:
    """Whether every value that fits `inner` at least as well as `level` also fits `outer` that well."""
    if same(inner, outer):
        return True
    if fit(inner, ABSENT) >= level > fit(outer, ABSENT):
        return False
    if is_condition(outer):
        return all(_narrows_operator(inner, name, operand, level) for name, operand in outer.items())
    if is_condition(inner):
        return "$in" in inner and all(narrows(item, outer, level) for item in listed(inner["$in"]))
    if isinstance(inner, dict) and isinstance(outer, dict):
        return all(key in inner and narrows(inner[key], part, level) for key, part in outer.items())
    if isinstance(inner, list) and isinstance(outer, list) and len(inner) == len(outer):
        doubts_fewer = level is Fit.DOUBT and has_operators(inner) and not has_operators(outer)
        return not doubts_fewer and all(narrows(one, other, level) for one, other in zip(inner, outer, strict=True))
    return False


def _narrows_operator(inner: Json, name: str, operand: Json, level: Fit) -> bool:
    if name == "$exists" and operand is True:
        return fit(inner, ABSENT) < level
    if name == "$in" and any(narrows(inner, item, level) for item in listed(operand)):
        return True
    if name == "$any_order" and isinstance(inner, list):
        return level is Fit.YES and _items_narrow(inner, listed(operand), level)
    if not is_condition(inner):
        is_one_value = not isinstance(inner, dict | list) and not (isinstance(inner, str) and level is Fit.DOUBT)
        return is_one_value and fit({name: operand}, inner) is Fit.YES
    return any(_implies(key, value, name, operand, level) for key, value in inner.items())


def _implies(inner_name: str, inner: Json, name: str, outer: Json, level: Fit) -> bool:
    """Whether one operator, with its operand, narrows another."""
    if inner_name == "$in":
        return all(narrows(item, {name: outer}, level) for item in listed(inner))
    if inner_name in BOUNDS and name in BOUNDS:
        return _is_tighter(inner_name, inner, name, outer)
    if inner_name != name:
        return False
    if name == "$any_order":
        doubts_fewer = level is Fit.DOUBT and has_operators(inner) and not has_operators(outer)
        return not doubts_fewer and _items_narrow(listed(inner), listed(outer), level)
    if name == "$not":
        return narrows(outer, inner, Fit.DOUBT if level is Fit.YES else Fit.YES)
    if name == "$contains" and isinstance(inner, dict) and isinstance(outer, dict):
        return narrows(inner, outer, level)
    return same(inner, outer)


def _items_narrow(inner: list[Json], outer: list[Json], level: Fit) -> bool:
    choices = [[at for at, item in enumerate(inner) if narrows(item, part, level)] for part in outer]
    return len(inner) == len(outer) and _pair_off(choices)


def _is_tighter(inner_name: str, inner: Json, name: str, outer: Json) -> bool:
    """Whether the inner bound points the same way as the outer one, and allows no value that the outer excludes."""
    # A bound that is a day compares days, and one that is a time compares times.
    same_scale = not isinstance(inner, str) or type(on_a_scale(inner)) is type(on_a_scale(outer))
    if _INCLUSIVE[inner_name] != _INCLUSIVE[name] or not same_scale:
        return False
    includes_its_value = inner_name == _INCLUSIVE[inner_name]
    return fit({name if includes_its_value else _INCLUSIVE[name]: outer}, inner) is Fit.YES
