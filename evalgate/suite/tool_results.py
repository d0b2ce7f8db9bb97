"""A case's `tool_results`: what the model is told in place of a tool's real result."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from evalgate.checks.differences import Args
from evalgate.checks.subset import Fit, fit
from evalgate.checks.tool_names import ToolName, names_tool
from evalgate.common.text import quote
from evalgate.parsing.changes import WEAKENS
from evalgate.parsing.shapes import Count, FreeForm, OneOrMore, Shape, Text
from evalgate.record.reply import Json
from evalgate.traffic.activity import StandIn


class ToolResult(Shape):
    """A `result` or an `error`, for the calls that fit `args`: all of them, or the first `times`."""

    result: Annotated[FreeForm, WEAKENS] = None
    error: Annotated[Text | None, WEAKENS] = None
    args: Annotated[Args | None, WEAKENS] = None
    times: Annotated[Count | None, WEAKENS] = None

    @model_validator(mode="after")
    def _has_one_outcome(self) -> Self:
        if ("result" in self.model_fields_set) == (self.error is not None):
            raise ValueError("expected either `result` or `error`, which is what the model will be told")
        return self

    def fits(self, args: Json) -> bool:
        return not self.args or fit(self.args, args) is Fit.YES

    def stand_in(self, tool: str) -> StandIn:
        return StandIn(
            label=f"`{tool}({quote(self.args, 80)})`" if self.args else f"`{tool}`",
            fits=lambda name, args: names_tool(tool, name) and self.fits(args),
            told=self.error or self.result,
            failed=self.error is not None,
            times=self.times,
        )

    def identity(self) -> list[Any]:
        return [self.result, self.error, self.args, self.times]


ToolResults = Annotated[dict[ToolName, OneOrMore[ToolResult]], Field(min_length=1)]
