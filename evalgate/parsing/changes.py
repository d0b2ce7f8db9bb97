"""How a change to a key counts. Each key of a suite says so in its type: `Annotated[Count, WEAKER_IF_LOWERED]`.

The rule is asked only about values that differ. Where both are mappings of one shape, that shape's keys decide.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias

from pydantic.fields import FieldInfo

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
WEAKER_IF_SHORTENED = OnChange(lambda old, new: not set(old or ()) <= set(new or ()))

# For a `module:function` that decides what passes: naming another one weakens, and so does editing the code it uses.
WEAKER_IF_REWRITTEN = replace(WEAKENS, names_code=True)


def declared(field: FieldInfo) -> OnChange | None:
    return next((each for each in field.metadata if isinstance(each, OnChange)), None)
