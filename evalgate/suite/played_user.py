"""A case's `user`: a model, or the team's own function, that answers the agent in place of fixed turns."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from evalgate.parsing.changes import COMPARED_APART, WEAKENS, WEAKER_IF_REWRITTEN
from evalgate.parsing.shapes import Count, FunctionName, Shape, Text


class PlayedUser(Shape):
    """A model plays the user, from a `goal`; or `python` does, returning text or None."""

    goal: Annotated[Text | None, WEAKENS] = None
    python: Annotated[FunctionName | None, WEAKER_IF_REWRITTEN] = None
    opening: Annotated[Text | None, WEAKENS] = None
    max_turns: Annotated[Count, Field(le=1000), COMPARED_APART] = 12  # as the check that it becomes

    @model_validator(mode="after")
    def _has_a_player(self) -> Self:
        if not (self.goal or self.python):
            raise ValueError("expected a `goal` for a model to play, or `python: module:function`")
        return self

    def identity(self) -> list[Any]:
        return [self.goal, self.python, self.opening]
