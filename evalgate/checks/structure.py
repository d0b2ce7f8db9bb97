"""Checks on answers that should be JSON."""

import json
import re
from abc import abstractmethod
from collections.abc import Iterator
from itertools import islice
from typing import NoReturn, Self

from pydantic import ValidationInfo, field_validator

from evalgate.checks.base import EXCERPT, DirectCheck, Outcome, Subject
from evalgate.checks.differences import differences, with_valid_regexes
from evalgate.checks.subschema import is_as_strict
from evalgate.checks.subset import narrows
from evalgate.common.json_text import RepeatedKey, each_key_once
from evalgate.common.shapes import FreeForm
from evalgate.common.text import quote, shorten
from evalgate.record.reply import Json

_FENCE = re.compile(r"^[ \t]*`{3,}[\w+-]*[ \t]*\r?$", re.MULTILINE)
_FAULTS_SHOWN = 8


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


def _parse(output: str) -> Json:
    """The output as JSON, or else its one fenced block."""
    pieces = _FENCE.split(output)
    if len(pieces) > 3:
        raise ValueError("there is more than one fenced block")
    return json.loads(
        pieces[1] if len(pieces) == 3 else output, parse_constant=_refuse, object_pairs_hook=each_key_once
    )


class _JsonCheck(DirectCheck):
    default_metric = "format"
    can_be_slow = True

    @abstractmethod
    def faults(self, data: Json) -> Iterator[str]: ...

    @abstractmethod
    def keys_at_fault(self, data: Json) -> Iterator[str]: ...

    def score(self, subject: Subject) -> Outcome:
        try:
            data = _parse(subject.output)
        except (ValueError, RecursionError, RepeatedKey) as error:
            return Outcome(0, f"expected JSON ({error})\ngot {quote(subject.output, EXCERPT)}", parts=[(None, "")])
        if faults := list(islice(self.faults(data), _FAULTS_SHOWN)):
            return Outcome(
                0,
                "\n".join([*faults, f"got {quote(data, EXCERPT)}"]),
                parts=[(None, key) for key in self.keys_at_fault(data)],
            )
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
        return with_valid_regexes(value)

    def faults(self, data: Json) -> Iterator[str]:
        return iter(()) if self.value is True else differences(self.value, data)

    def keys_at_fault(self, data: Json) -> Iterator[str]:
        if not (isinstance(self.value, dict) and isinstance(data, dict)) or any(key[:1] == "$" for key in self.value):
            return iter(["$"])
        return (key for key, value in self.value.items() if any(differences({key: value}, data)))

    def asks_as_much(self, other: Self) -> bool:
        return other.value is True or (self.value is not True and narrows(self.value, other.value))


class JsonSchema(_JsonCheck):
    """The output is JSON that this schema validates. Give the schema, or the path of a JSON or YAML file."""

    key = "json_schema"
    value: FreeForm

    @field_validator("value")
    @classmethod
    def _load(cls, value: Json, info: ValidationInfo) -> Json:
        from evalgate.checks.schemas import validator_for

        schema = info.context.data(value) if isinstance(value, str) and info.context else value
        if not isinstance(schema, dict) or not schema:
            raise ValueError(f"expected a JSON Schema or its path, got {quote(schema, 60)}")
        validator_for(json.dumps(schema))
        return schema

    def faults(self, data: Json) -> Iterator[str]:
        from evalgate.checks.schemas import violations

        return (f"`{each.json_path}`: {shorten(each.message, EXCERPT)}" for each in violations(self.value, data))

    def keys_at_fault(self, data: Json) -> Iterator[str]:
        from evalgate.checks.schemas import violations

        return (str(list(each.schema_path)) for each in islice(violations(self.value, data), _FAULTS_SHOWN))

    def asks_as_much(self, other: Self) -> bool:
        return is_as_strict(self.value, other.value)
