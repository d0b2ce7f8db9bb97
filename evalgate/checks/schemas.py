"""A user's JSON Schema as a validator that fetches nothing, cannot hang, and is sure to assert something."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache, partial

from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from jsonschema.protocols import Validator
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from evalgate.checks.schema_keywords import KEYWORDS
from evalgate.common.errors import CallError
from evalgate.common.text import nearest, quote
from evalgate.common.time_limit import enforce_time_limit
from evalgate.record.reply import Json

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
