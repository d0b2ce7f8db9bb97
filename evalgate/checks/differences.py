"""Words for where JSON data departs from a pattern, and for what is wrong with a pattern itself."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import AfterValidator

from evalgate.checks.subset import ABSENT, BOUNDS, OPERATORS, Fit, fit, is_condition, is_query, kind, on_a_scale
from evalgate.common.shapes import FreeForm, listed
from evalgate.common.text import as_text, count, quote, suggest
from evalgate.common.time_limit import compiled
from evalgate.record.reply import Json

_PHRASES = {
    "$gt": "more than",
    "$gte": "at least",
    "$lt": "less than",
    "$lte": "at most",
    "$in": "one of",
    "$any_order": "a list, in any order, of exactly",
    "$not": "anything but",
    "$contains": "something that contains",
}


def differences(pattern: Json, got: Json) -> Iterator[str]:
    return (
        f"{_found(path, part, value)}, expected {_asked(part, value)}"
        for path, part, value in _comparisons(pattern, got, "")
        if fit(part, value) is not Fit.YES
    )


def likenesses(pattern: Json, got: Json) -> Iterator[str]:
    """Explain why the data fits a guardrail's pattern, or may fit it."""
    for path, part, value in _comparisons(pattern, got, ""):
        found = _found(path, part, value)
        if fit(part, value) is Fit.YES:
            yield f"{found}, which is {_asked(part, value)}" if is_condition(part) else found
        else:
            yield f"{found}, so it cannot be ruled out as {_asked(part, value)}{_remedy(part, value)}"


def _comparisons(pattern: Json, got: Json, path: str) -> Iterator[tuple[str, Json, Json]]:
    """Each innermost part of the pattern, with its path and the value that stands there."""
    if is_condition(pattern) and isinstance(part := pattern.get("$contains"), dict) and len(pattern) == 1:
        yield from _closest_item(part, got, path) or [(path, pattern, got)]
    elif isinstance(pattern, dict) and isinstance(got, dict) and (not is_condition(pattern) or is_query(pattern, got)):
        for key, part in pattern.items():
            yield from _comparisons(part, got.get(key, ABSENT), f"{path}.{key}" if path else key)
    elif isinstance(pattern, list) and isinstance(got, list) and len(pattern) == len(got):
        for index, (part, value) in enumerate(zip(pattern, got, strict=True)):
            yield from _comparisons(part, value, f"{path}[{index}]")
    else:
        yield path, pattern, got


def _closest_item(pattern: Json, got: Json, path: str) -> list[tuple[str, Json, Json]]:
    """For `$contains` on a list, the comparisons with the first item that fits best."""
    if not isinstance(got, list) or not got:
        return []
    index = max(range(len(got)), key=lambda index: fit(pattern, got[index]))
    return list(_comparisons(pattern, got[index], f"{path}[{index}]"))


def _found(path: str, pattern: Json, got: Json) -> str:
    place = f"`{path}`" if path else "the value"
    if got is ABSENT:
        return f"{place} is missing"
    if isinstance(pattern, list) and isinstance(got, list):
        return f"{place} has {count(len(got), 'item')}: {quote(got, 300)}"
    of_another_kind = fit(pattern, got) is Fit.DOUBT if is_condition(pattern) else kind(pattern) != kind(got)
    return f"{place} is {quote(got, 120)}" + (f" ({kind(got)})" if of_another_kind else "")


def _asked(pattern: Json, got: Json) -> str:
    if is_condition(pattern):
        return " and ".join(_phrase(name, operand) for name, operand in pattern.items())
    if isinstance(pattern, list) and isinstance(got, list):
        return f"{count(len(pattern), 'item')}: {quote(pattern, 300)}"
    return quote(pattern, 300) + (f" ({kind(pattern)})" if got is not ABSENT and kind(pattern) != kind(got) else "")


def _phrase(name: str, operand: Json) -> str:
    if problem := _operand_problem(name, operand):
        return f"{quote({name: operand}, 300)} itself ({problem})"
    if name == "$exists":
        return "present" if operand else "absent"
    return f"a match for /{as_text(operand)}/" if name == "$matches" else f"{_PHRASES[name]} {_asked(operand, ABSENT)}"


def _remedy(pattern: Json, got: Json) -> str:
    if got is ABSENT:
        return " (to allow a call without it, add `$exists: true`)"
    return " (`$contains` looks at every item)" if isinstance(pattern, list) and isinstance(got, list) else ""


def _operand_problem(name: str, operand: Json) -> str | None:
    if name in BOUNDS and on_a_scale(operand) is None:
        return f"`{name}` takes a number or a date such as 2027-01-31"
    if name == "$exists" and not isinstance(operand, bool):
        return "`$exists` takes true or false"
    if name == "$any_order" and not isinstance(operand, list):
        return "`$any_order` takes a list of items"
    if name == "$in" and not listed(operand):
        return "`$in` takes a list of values"
    return None


def _mappings(pattern: Json) -> Iterator[dict[str, Json]]:
    if isinstance(pattern, dict):
        yield pattern
    if isinstance(pattern, dict | list):
        for part in pattern.values() if isinstance(pattern, dict) else pattern:
            yield from _mappings(part)


def with_valid_regexes(pattern: Json) -> Json:
    for operand in (mapping["$matches"] for mapping in _mappings(pattern) if "$matches" in mapping):
        if operand is None or isinstance(operand, dict | list):
            raise ValueError(f"`$matches` takes a regular expression in quotes, got {quote(operand, 60)}")
        try:
            compiled(as_text(operand))
        except ValueError as error:
            raise ValueError(f"`$matches` takes a regular expression, got {quote(operand, 60)}: {error}") from None
    return pattern


def with_valid_operators(pattern: Json) -> Json:
    """Refuse a guardrail's faulty operators. They would be compared as plain data, and so forbid nothing."""
    for mapping in _mappings(pattern):
        for key, value in mapping.items():
            if key.startswith("$") and key not in OPERATORS and not isinstance(value, dict):
                raise ValueError(f"unknown operator `{key}`; {suggest(key, sorted(OPERATORS))}")
            if problem := _operand_problem(key, value):
                raise ValueError(f"{problem}, got {quote(value, 60)}")
        if not OPERATORS.isdisjoint(mapping) and not is_condition(mapping):
            raise ValueError(f"expected operators or keys, got both in {quote(mapping, 60)}; put each under its key")
    return pattern


Args = Annotated[dict[str, FreeForm], AfterValidator(with_valid_regexes)]
