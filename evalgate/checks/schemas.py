"""A user's JSON Schema as a validator that fetches nothing, cannot hang, and is sure to assert something.

It runs patterns with no time limit, compares every pair of items, and divides decimals as binary fractions.
"""

import json
import re
from collections.abc import Callable, Collection, Hashable, Iterator
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from jsonschema.protocols import Validator
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from evalgate.common.errors import CallError
from evalgate.common.text import nearest, quote
from evalgate.common.time_limit import enforce_time_limit, search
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


# The keywords of any draft that assert nothing by themselves.
_COMPANIONS = frozenset(
    re.findall(
        r"\S+",
        """$schema $id id $anchor $dynamicAnchor $comment $defs definitions title description default example examples
        deprecated readOnly writeOnly then else minContains maxContains exclusiveMinimum exclusiveMaximum
        additionalItems contentEncoding contentMediaType contentSchema $vocabulary $recursiveAnchor""",
    )
)
# What OpenAPI, editors and model providers add for their own use.
_ANNOTATIONS = frozenset(
    re.findall(
        r"\S+",
        """nullable discriminator components externalDocs xml markdownDescription enumDescriptions enumNames
        errorMessage propertyOrdering""",
    )
)
_STORAGE_FORMATS = (
    "int32",
    "int64",
    "float",
    "double",
    "byte",
    "binary",
    "password",
)  # OpenAPI's hints
_FORMATS = FormatChecker()


def violations(schema: Json, data: Json) -> Iterator[ValidationError]:
    try:
        yield from validator_for(json.dumps(schema)).iter_errors(data)
    except Unresolvable as error:
        raise CallError(f"the schema's $ref {quote(error.ref)} leads nowhere; define it under `$defs`") from None
    except RecursionError:
        raise CallError("the schema's $ref goes round in a circle, or the output is nested too deeply") from None


@lru_cache(maxsize=256)
def validator_for(text: str) -> Validator:
    """Build the validator. Raises `ValueError` for an invalid schema."""
    schema = json.loads(text)
    if '"$id"' not in text and (outside := re.search(r'"\$ref": ("[^#"][^"]*")', text)):
        raise ValueError(f"expected a $ref within the schema, got {outside[1]}; nothing is fetched, so use `$defs`")
    draft = validators.validator_for({"$schema": str(schema.get("$schema"))}, Draft202012Validator)
    try:
        draft.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"expected a valid JSON Schema, but at `{error.json_path}`: {error.message}") from None
    except (OverflowError, RecursionError) as error:
        raise ValueError(f"expected a valid JSON Schema, but a pattern in it is too large ({error})") from None
    if not schema.keys() & draft.VALIDATORS.keys():
        raise ValueError("this schema would accept anything; expected a keyword such as `type` or `required`")
    for part in list(_parts(Resource.from_contents(schema, DRAFT202012))):
        _refuse_what_is_ignored(part, draft.VALIDATORS)
        if validators.validator_for(part, draft) is draft:
            part.pop("$schema", None)  # on meeting it, the library would go back to its own keywords
    replaced = {name: partial(_in_time, KEYWORDS.get(name) or keyword) for name, keyword in draft.VALIDATORS.items()}
    extended = validators.extend(draft, replaced)  # type: ignore[no-untyped-call]
    validator: Validator = extended(schema, registry=Registry(), format_checker=_FORMATS)
    return validator


def _in_time(keyword: Callable[..., Json], *arguments: Json) -> Json:
    enforce_time_limit()
    return keyword(*arguments)


def _parts(resource: Resource[Json]) -> Iterator[Json]:
    if isinstance(resource.contents, dict):
        yield resource.contents
        for inner in resource.subresources():
            yield from _parts(inner)


def _refuse_what_is_ignored(schema: Json, keywords: Collection[str]) -> None:
    """JSON Schema passes over a keyword or a format that it does not know."""
    for key in schema:
        if not (key in keywords or key in _COMPANIONS or key in _ANNOTATIONS or key.startswith("x-")):
            meant = nearest(key, keywords, cutoff=0.85)
            advice = (
                f"did you mean `{meant}`?" if meant else f"put a field under `properties`, or a note under `x-{key}`"
            )
            raise ValueError(f"the schema has the unknown keyword `{key}`; {advice}")
    if "format" in schema and (name := schema["format"]) not in (*_FORMATS.checkers, *_STORAGE_FORMATS):
        meant = nearest(name, _FORMATS.checkers, cutoff=0.75)
        advice = f"did you mean `{meant}`?" if meant else "use `pattern`, or call it `x-format` to leave it unchecked"
        raise ValueError(f"the schema's format `{name}` cannot be checked; {advice}")
