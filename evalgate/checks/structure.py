"""Checks on answers that should be JSON."""

import json
import re
from abc import abstractmethod
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any, NoReturn, Self

from pydantic import ValidationInfo, field_validator

from evalgate.checks.base import EXCERPT, DirectCheck, Outcome, Subject
from evalgate.checks.subset import differences, includes
from evalgate.errors import CallError
from evalgate.patterns import search
from evalgate.reply import Json
from evalgate.shapes import FreeForm
from evalgate.text import quote, shorten

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

_FENCE = re.compile(r"^[ \t]*`{3,}[\w+-]*[ \t]*\r?$", re.MULTILINE)
_FAULTS_SHOWN = 8


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


def _parse(output: str) -> Json:
    """The output as JSON, or else its one fenced block."""
    pieces = _FENCE.split(output)
    if len(pieces) > 3:
        raise ValueError("there is more than one fenced block")
    return json.loads(pieces[1] if len(pieces) == 3 else output, parse_constant=_refuse)


class _JsonCheck(DirectCheck):
    default_metric = "format"

    @abstractmethod
    def faults(self, data: Json) -> Iterator[str]: ...

    def score(self, subject: Subject) -> Outcome:
        try:
            data = _parse(subject.output)
        except (ValueError, RecursionError) as error:
            return Outcome(0, f"expected JSON ({error})\ngot {quote(subject.output, EXCERPT)}")
        if faults := list(islice(self.faults(data), _FAULTS_SHOWN)):
            return Outcome(0, "\n".join([*faults, f"got {quote(data, EXCERPT)}"]))
        return Outcome(1)


class IsJson(_JsonCheck):
    """The output, or its one fenced block, is JSON. Give `true`, or a subset that it must include."""

    key = "json"
    value: FreeForm

    @field_validator("value")
    @classmethod
    def _true_or_subset(cls, value: Json) -> Json:
        if value is not True and not isinstance(value, dict | list):
            raise ValueError(f"expected true, or a mapping or list to match, got {quote(value, 60)}")
        return value

    def faults(self, data: Json) -> Iterator[str]:
        return iter(()) if self.value is True else differences(self.value, data)

    def asks_as_much(self, other: Self) -> bool:
        return other.value is True or includes(self.value, other.value)


class JsonSchema(_JsonCheck):
    """The output is JSON that this schema validates. Give the schema, or the path of a JSON or YAML file."""

    key = "json_schema"
    value: FreeForm

    @field_validator("value")
    @classmethod
    def _load(cls, value: Json, info: ValidationInfo) -> Json:
        schema = info.context.data(value) if isinstance(value, str) and info.context else value
        if not isinstance(schema, dict) or not schema:
            raise ValueError(f"expected a JSON Schema or its path, got {quote(schema, 60)}")
        _validator(json.dumps(schema))
        return schema

    def faults(self, data: Json) -> Iterator[str]:
        from referencing.exceptions import Unresolvable

        try:
            for error in _validator(json.dumps(self.value)).iter_errors(data):
                yield f"`{error.json_path}`: {shorten(error.message, EXCERPT)}"
        except Unresolvable as error:
            raise CallError(f"the schema's $ref {quote(error.ref)} leads nowhere; define it under `$defs`") from None
        except RecursionError:
            raise CallError("the schema's $ref goes round in a circle, or the output is nested too deeply") from None

    def asks_as_much(self, other: Self) -> bool:
        return includes(self.value, other.value) and includes(other.value, self.value)


@lru_cache(maxsize=256)
def _validator(text: str) -> "Validator":
    from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
    from referencing import Registry

    def timed_pattern(_validator: Any, pattern: str, value: Json, _schema: Json) -> Iterator[ValidationError]:
        if isinstance(value, str) and not search(pattern, value):
            yield ValidationError(f"{value!r} does not match {pattern!r}")

    schema = json.loads(text)
    if '"$id"' not in text and (outside := re.search(r'"\$ref": ("[^#"][^"]*")', text)):
        raise ValueError(f"expected a $ref within the schema, got {outside[1]}; nothing is fetched, so use `$defs`")
    draft = validators.validator_for(schema, Draft202012Validator) if isinstance(schema.get("$schema"), str) else None
    draft = draft or Draft202012Validator
    try:
        draft.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"expected a valid JSON Schema, but at `{error.json_path}`: {error.message}") from None
    timed = validators.extend(draft, {"pattern": timed_pattern})  # type: ignore[no-untyped-call]
    validator: Validator = timed(schema, registry=Registry(), format_checker=draft.FORMAT_CHECKER)
    return validator
