"""The keywords of JSON Schema that the library's own code can hang on, or gets wrong.

It runs patterns with no time limit, compares every pair of items, and divides decimals as binary fractions.
"""

from collections.abc import Hashable, Iterator
from fractions import Fraction
from typing import Any

from jsonschema import Draft202012Validator, ValidationError

from evalgate.common.patterns import search
from evalgate.common.text import quote
from evalgate.record.reply import Json


def _pattern(_validator: Any, pattern: str, value: Json, _schema: Json) -> Iterator[ValidationError]:
    if isinstance(value, str) and not search(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, patterns: Json, value: Json, _schema: Json) -> Iterator[ValidationError]:
    for key in value if isinstance(value, dict) else ():
        for pattern, schema in patterns.items():
            if search(pattern, key):
                yield from validator.descend(value[key], schema, path=key)


def _additional_properties(validator: Any, rule: Json, value: Json, schema: Json) -> Iterator[ValidationError]:
    if isinstance(value, dict):
        yield from _other_properties(validator, rule, value, _named_keys(value, schema))


def _unevaluated_properties(validator: Any, rule: Json, value: Json, schema: Json) -> Iterator[ValidationError]:
    if isinstance(value, dict):
        beside = {keyword: each for keyword, each in schema.items() if keyword != "unevaluatedProperties"}
        yield from _other_properties(validator, rule, value, _evaluated_keys(validator, value, beside))


def _other_properties(validator: Any, rule: Json, value: Json, known: set[str]) -> Iterator[ValidationError]:
    yield from Draft202012Validator.VALIDATORS["additionalProperties"](validator, rule, value, {"properties": known})


def _named_keys(value: Json, schema: Json) -> set[str]:
    names, patterns = schema.get("properties", ()), schema.get("patternProperties", ())
    return {key for key in value if key in names or any(search(pattern, key) for pattern in patterns)}


def _evaluated_keys(validator: Any, value: Json, schema: Json) -> set[str]:
    """The keys that a schema speaks of, with those of its parts that apply to this value."""

    def holds(part: Json) -> bool:
        return next(validator.descend(value, part), None) is None

    if not isinstance(schema, dict):
        return set()
    if "additionalProperties" in schema or "unevaluatedProperties" in schema:
        return set(value)
    keys = _named_keys(value, schema)
    for keyword in schema.keys() & {"$ref", "$dynamicRef", "$recursiveRef"}:
        target = validator._resolver.lookup(schema[keyword])
        keys |= _evaluated_keys(validator.evolve(_resolver=target.resolver), value, target.contents)
    parts = [*schema.get("allOf", ()), *filter(holds, [*schema.get("anyOf", ()), *schema.get("oneOf", ())])]
    parts += [part for key, part in schema.get("dependentSchemas", {}).items() if key in value]
    if "if" in schema:
        parts += [schema["if"], schema.get("then")] if holds(schema["if"]) else [schema.get("else")]
    return keys.union(*(_evaluated_keys(validator, value, part) for part in parts))


def _unique_items(_validator: Any, unique: bool, value: Json, _schema: Json) -> Iterator[ValidationError]:
    first_at: dict[Hashable, int] = {}
    for index, item in enumerate(value if unique and isinstance(value, list) else ()):
        if (first := first_at.setdefault(_identity(item), index)) != index:
            yield ValidationError(f"items {first} and {index} are both {quote(item)}, but must be unique")
            return


def _identity(value: Json) -> Hashable:
    """`1` is `1.0` but not `true`, and the order of keys makes no difference."""
    if isinstance(value, dict):
        return frozenset((key, _identity(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_identity, value))
    return (bool, value) if isinstance(value, bool) else value


def _multiple_of(validator: Any, step: float, value: Json, _schema: Json) -> Iterator[ValidationError]:
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


KEYWORDS = {
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
    "unevaluatedProperties": _unevaluated_properties,
    "uniqueItems": _unique_items,
    "multipleOf": _multiple_of,
    "divisibleBy": _multiple_of,
}
