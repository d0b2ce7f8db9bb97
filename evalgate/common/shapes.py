"""Building blocks for the types that users write in YAML: their errors, and how a change to a key counts.

The rule is asked only about values that differ. Where both are mappings of one shape, that shape's keys decide.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self, TypeAlias, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    ModelWrapValidatorHandler,
    ValidationError,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError

from evalgate.common.text import quote, suggest
from evalgate.common.time_limit import compiled

T = TypeVar("T")

_EXPLAINED = "explained"
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,99})(?P<real>(\.\d+)?([eE][-+]?\d{1,2})?)", re.ASCII)
_EXPECTED = {
    "string_type": "text",
    "list_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
}


class Plain(str):
    """An unquoted YAML scalar. It is text as typed, unless the place where it stands asks for another type."""

    __slots__ = ()

    def resolve(self) -> Any:
        """Its value by JSON's rules, under which `no`, `007`, `12:30` and dates stay text."""
        if (word := self.lower()) in _WORDS and self in (word, word.title(), word.upper()):
            return _WORDS[word]
        if number := _NUMBER.fullmatch(self):
            return float(self) if number["real"] else int(self)
        return str(self)


class Shape(BaseModel):
    """A mapping in the user's YAML. Unknown keys are errors, and every error says what was expected."""

    # Deferred, so that a run pays only for the shapes that it meets.
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
    )

    @classmethod
    def explain_unknown_key(cls, key: str) -> str:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        return f"unknown key `{key}`; {suggest(key, known)}"

    @model_validator(mode="wrap")
    @classmethod
    def _validate(cls, value: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return validate(value)
        except ValidationError as error:
            raise cls._explained(error) from None

    @classmethod
    def _explained(cls, error: ValidationError) -> ValidationError:
        details = [
            InitErrorDetails(
                type=PydanticCustomError(_EXPLAINED, "{message}", {"message": cls._explain(detail)}),
                loc=detail["loc"],
                input=detail["input"],
            )
            for detail in error.errors()
        ]
        return ValidationError.from_exception_data(cls.__name__, details)

    @classmethod
    def _explain(cls, error: ErrorDetails) -> str:
        kind, got = error["type"], quote(free_form(error["input"]), 60)
        if kind in (_EXPLAINED, "value_error"):
            return error["msg"].removeprefix("Value error, ")
        if kind == "extra_forbidden" and error["input"] == "" and " " in str(error["loc"][-1]):
            return f"unknown key `{error['loc'][-1]}`; inside braces a comma ends a value, so quote text that has one"
        if kind == "extra_forbidden":
            return cls.explain_unknown_key(str(error["loc"][-1]))
        if kind == "missing":
            return f"`{error['loc'][-1]}` is missing"
        if kind == "too_short":
            return f"expected at least one item, got {got}"
        expected = _EXPECTED.get(kind) or error["msg"].removeprefix("Input should be ")
        return f"expected {expected}, got {'nothing' if got == 'null' else got}"


def free_form(value: Any) -> Any:
    """YAML data as ordinary JSON data."""
    if isinstance(value, Plain):
        return value.resolve()
    if isinstance(value, dict):
        return {str(key): free_form(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [free_form(item) for item in value]
    return value


def listed(value: Any) -> list[Any]:
    """A single value stands for a list of one."""
    return value if isinstance(value, list) else [value]


def _one_or_a_list(schema: Any, generate: Any) -> dict[str, Any]:
    as_list = generate(schema)
    return {"anyOf": [as_list["items"], as_list]}


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("expected some text, got an empty string")
    return text


def _function_name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*:\w[\w.]*", text):
        raise ValueError(f"expected `module:function`, such as `support.agent:answer`, got {quote(text, 60)}")
    return text


def _regex(pattern: str) -> str:
    try:
        compiled(pattern)
    except ValueError as error:
        raise ValueError(f"expected a regular expression, got {quote(pattern, 60)}: {error}") from None
    return pattern


Text = Annotated[str, AfterValidator(_not_blank)]
FunctionName = Annotated[str, AfterValidator(_function_name)]
Regex = Annotated[Text, AfterValidator(_regex)]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=1)]
FreeForm = Annotated[Any, BeforeValidator(free_form)]
_ONE_OR_A_LIST = BeforeValidator(listed), GetPydanticSchema(get_pydantic_json_schema=_one_or_a_list)
AnyNumberOf = Annotated[list[T], *_ONE_OR_A_LIST]
OneOrMore = Annotated[list[T], Field(min_length=1), *_ONE_OR_A_LIST]


Facility: TypeAlias = Literal["judge", "embeddings", "prices"]


@dataclass(frozen=True)
class OnChange:
    weakens: Callable[[Any, Any], bool] | None  # given the old value and the new; None if the key is not looked into
    facility: Facility | None = None
    names_code: bool = False
    is_secret: bool = False

    def if_used(self, facility: Facility) -> Self:
        """The same rule, for a key that is harmless in a suite that does not use the facility."""
        return replace(self, facility=facility)


def strictest_first(*values: object) -> OnChange:
    return OnChange(lambda old, new: values.index(new) > values.index(old))


HARMLESS = OnChange(None)
COMPARED_APART = OnChange(None)  # its effect depends on other keys, so `evalgate.baseline` has code for it
WEAKENS = OnChange(lambda _old, _new: True)
WEAKENS_UNSHOWN = replace(WEAKENS, is_secret=True)  # the reports name the key, and leave out its values

# An unset ceiling or floor counts as the loosest one. For booleans, false is lower than true.
WEAKER_IF_RAISED = OnChange(lambda old, new: old is not None and (new is None or new > old))
WEAKER_IF_LOWERED = OnChange(lambda old, new: (new or 0) < (old or 0))

WEAKER_IF_ADDED = OnChange(lambda _old, new: new is not None)
WEAKER_IF_LENGTHENED = OnChange(lambda old, new: not set(new or ()) <= set(old or ()))
WEAKER_IF_SHORTENED = OnChange(lambda old, new: not set(old or ()) <= set(new or ()))

# For a `module:function` that decides what passes: naming another one weakens, and so does editing the code it uses.
WEAKER_IF_REWRITTEN = replace(WEAKENS, names_code=True)


def declared(field: FieldInfo) -> OnChange | None:
    return next((each for each in field.metadata if isinstance(each, OnChange)), None)
