"""The user's own check: a Python function, run in the agent's worker."""

from dataclasses import asdict

from evalgate.checks.base import EXCERPT, Check, Outcome, Subject
from evalgate.errors import CallError
from evalgate.reply import Json
from evalgate.shapes import FunctionName
from evalgate.text import as_text, quote


class PythonCheck(Check):
    """`module:function`, given the output. It returns true or false, a score from 0 to 1, or `(score, message)`."""

    key = "python"
    default_metric = "custom"
    one_per_item = True
    value: FunctionName

    def reply_fields(self, subject: Subject) -> dict[str, Json]:
        """What the function may ask for by name, beside the request's fields. None stands for "not reported"."""
        replies = [turn.reply for turn in subject.turns]

        def joined(parts: list[Json], start: Json) -> Json:
            return None if any(part is None for part in parts) else sum(parts, start)

        calls = joined([reply.tool_calls for reply in replies], [])
        usage = joined([reply.usage for reply in replies[1:]], replies[0].usage) if replies[0].usage else None
        return {
            "output": subject.output,
            "tool_calls": calls
            and [
                {
                    "name": call.name,
                    "args": call.args,
                    "result": call.result,
                    "status": call.status,
                    "error": as_text(call.result) if call.status == "error" else None,
                }
                for call in calls
            ],
            "context": joined([reply.context for reply in replies], []),
            "usage": usage and asdict(usage),
            "cost_usd": joined([reply.cost_usd for reply in replies], 0),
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
