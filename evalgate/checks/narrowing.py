"""Whether one pattern provably matches no more than another, which tells a tightened bound from a loosened one."""

from evalgate.checks.subset import ABSENT, BOUNDS, Fit, fit, has_operators, is_condition, on_a_scale, same
from evalgate.parsing.shapes import listed
from evalgate.record.reply import Json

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
    if name == "$not":
        return narrows(outer, inner, Fit.DOUBT if level is Fit.YES else Fit.YES)
    if name == "$contains" and isinstance(inner, dict) and isinstance(outer, dict):
        return narrows(inner, outer, level)
    return same(inner, outer)


def _is_tighter(inner_name: str, inner: Json, name: str, outer: Json) -> bool:
    """Whether the inner bound points the same way as the outer one, and allows no value that the outer excludes."""
    # A bound that is a day compares days, and one that is a time compares times.
    same_scale = not isinstance(inner, str) or type(on_a_scale(inner)) is type(on_a_scale(outer))
    if _INCLUSIVE[inner_name] != _INCLUSIVE[name] or not same_scale:
        return False
    includes_its_value = inner_name == _INCLUSIVE[inner_name]
    return fit({name if includes_its_value else _INCLUSIVE[name]: outer}, inner) is Fit.YES
