"""The config's `limits`."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, WithJsonSchema

from evalgate.common.text import quote
from evalgate.parsing.changes import OnChange
from evalgate.parsing.shapes import Shape, free_form

_RISE = r"^\+ ?([0-9]{1,6}(?:\.[0-9]+)?) ?%$"


def read_limit(limit: float | str) -> tuple[float, bool]:
    """Its value, and whether that is a rise over the baseline, as a share."""
    return (float(limit.strip("+% ")) / 100, True) if isinstance(limit, str) else (limit, False)


def _checked(typed: Any) -> Any:
    value = free_form(typed)
    is_cap = isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < 1e15
    if not is_cap and not (isinstance(value, str) and re.fullmatch(_RISE, value)):
        raise ValueError(f"expected a cap such as 10, or a rise over the baseline such as +25%, got {quote(value, 60)}")
    return value


def _allows_more(old: float | str | None, new: float | str | None) -> bool:
    if old is None or new is None:
        return new is None
    (before, was_relative), (now, relative) = read_limit(old), read_limit(new)
    return now > before or relative != was_relative


_Limit = Annotated[
    float | str | None,
    BeforeValidator(_checked),
    WithJsonSchema({"anyOf": [{"type": "number", "exclusiveMinimum": 0}, {"type": "string", "pattern": _RISE}]}),
    OnChange(_allows_more),
]


class Limits(Shape):
    """What the agent may take for one trial. A number is a cap, and `+25%` is a rise over the baseline."""

    cost_usd: _Limit = Field(default=None, description="The mean cost, in dollars.")
    tokens: _Limit = Field(default=None, description="The mean number of tokens.")
    p50_seconds: _Limit = Field(default=None, description="The median time.")
    p95_seconds: _Limit = Field(default=None, description="The time that 95% of trials stay within.")
