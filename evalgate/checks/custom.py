"""The user's own check: a Python function, run in the agent's worker."""

from dataclasses import asdict
from typing import Any

from evalgate.checks.base import EXCERPT, Check, Context, Outcome, Service, Subject
from evalgate.common.errors import CallError
from evalgate.common.text import as_text, quote
from evalgate.parsing.shapes import FunctionName
from evalgate.record.reply import Json, ToolCall


class PythonCheck(Check):
    """`module:function`, given the output. It returns true or false, a score from 0 to 1, or `(score, message)`."""

    key = "python"
    default_metric = "custom"
    one_per_item = True
    value: FunctionName

    @property
    def needs(self) -> frozenset[Service]:
        return frozenset({"worker"})

    def functions(self) -> list[str]:
        return [self.value]

    async def evaluate(self, context: Context) -> Outcome:
        returned = await context.call(self.value, context.subject.output, self.reply_fields(context.subject))
        return self.outcome(returned, context.masked.output)

    def reply_fields(self, subject: Subject) -> dict[str, Json]:
        """What the function may ask for by name, beside the request's fields. None stands for "not reported"."""
        replies = [turn.reply for turn in subject.turns]
        calls = _total([reply.tool_calls for reply in replies])
        usage = _total([reply.usage for reply in replies])
        return {
            "output": subject.output,
            "tool_calls": calls and [_as_reported(call) for call in calls],
            "context": _total([reply.context for reply in replies]),
            "usage": usage and asdict(usage),
            "cost_usd": _total([reply.cost_usd for reply in replies]),
            "model": replies[-1].model,
        }

    def outcome(self, returned: Json, output: str) -> Outcome:
        match returned:
            case [score, str(message)] | {"score": score, "message": str(message)}:
                pass
            case {"score": score} | score:
                message = ""
        if not isinstance(score, int | float) or not 0 <= score <= 1:
            expected = "true, false, a score from 0 to 1, or (score, message)"
            raise CallError(f"expected `{self.value}` to return {expected}, got {quote(returned)}")
        if score < 1 and not message:
            message = f"expected `{self.value}` to return true, not {quote(score)}\ngot {quote(output, EXCERPT)}"
        return Outcome(float(score), message)


def _total(each_turn: list[Any]) -> Any:
    return None if None in each_turn else sum(each_turn[1:], each_turn[0])


def _as_reported(call: ToolCall) -> Json:
    error = as_text(call.result) if call.status == "error" else None
    return {"name": call.name, "args": call.args, "result": call.result, "status": call.status, "error": error}
