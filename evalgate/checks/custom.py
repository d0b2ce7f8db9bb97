"""The user's own check: a Python function, run in the agent's worker."""

import ast
import warnings
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Protocol, Self

from pydantic import (
    BeforeValidator,
    Field,
    PrivateAttr,
    SerializerFunctionWrapHandler,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_serializer,
)

from evalgate.checks.base import EXCERPT, Check, Context, Modifiers, Outcome, Service, Subject
from evalgate.checks.calls import require_every_call
from evalgate.checks.judged import Criterion
from evalgate.checks.subset import same
from evalgate.common.errors import CallError
from evalgate.common.project import module_files, module_folders
from evalgate.common.shapes import FreeForm, FunctionName, Shape
from evalgate.common.text import as_text, quote
from evalgate.judge.question import Question
from evalgate.record.reply import Json, ToolCall
from evalgate.workers import Extras


class Files(Protocol):
    def exists(self, path: Path) -> bool: ...

    def read(self, path: Path) -> bytes: ...


def takes(parameter: str, function: str, root: Path, files: Files) -> bool:
    """Whether the function has this parameter. False if its source is not found in the project."""
    module, _, name = function.partition(":")
    file = next(module_files(module, module_folders(root), files.exists), None)
    return file is not None and name.rpartition(".")[2] in _functions_that_take(parameter, files.read(file))


@lru_cache(maxsize=64)
def _functions_that_take(parameter: str, source: bytes) -> frozenset[str]:
    try:
        with warnings.catch_warnings(action="ignore"):  # the user's code may have invalid escapes
            nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError, RecursionError):
        return frozenset()
    functions = (node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    return frozenset(function.name for function in functions if _has_room_for(parameter, function.args))


def _has_room_for(name: str, signature: ast.arguments) -> bool:
    """Whether it is a parameter to fill in. A `judge` with a default other than None is the user's own, and is left."""
    positional = [*signature.posonlyargs, *signature.args]
    defaults = [*[None] * (len(positional) - len(signature.defaults)), *signature.defaults, *signature.kw_defaults]
    return any(
        parameter.arg == name and (name != "judge" or default is None or ast.unparse(default) == "None")
        for parameter, default in zip([*positional, *signature.kwonlyargs], defaults, strict=True)
    )


class Invocation(Shape):
    """A function, with values for parameters of its own."""

    function: FunctionName
    with_: dict[str, FreeForm] = Field(default_factory=dict, alias="with")
    judge: bool = Field(False, description="Hand it the judge. Needed only if its source is not in the project.")

    @model_serializer(mode="wrap")
    def _as_typed(self, serialize: SerializerFunctionWrapHandler) -> Any:
        return serialize(self) if self.with_ else self.function


def _invocation(value: Any) -> Any:
    return value if isinstance(value, dict) else {"function": value}


class PythonCheck(Check):
    """`module:function` or `{function, with}`. It returns true or false, a score from 0 to 1, or `(score, message)`."""

    key = "python"
    default_metric = "custom"
    one_per_item = True
    value: Annotated[Invocation, BeforeValidator(_invocation, json_schema_input_type=str | Invocation)]

    _reads_calls: bool = PrivateAttr()

    @field_validator("value")
    @classmethod
    def _notice_the_judge(cls, value: Invocation, info: ValidationInfo) -> Invocation:
        source = info.context
        if source and "judge" not in value.with_ and takes("judge", value.function, source.root, source.tree):
            return value.model_copy(update={"judge": True})
        return value

    def model_post_init(self, source: Any) -> None:
        self._reads_calls = bool(source) and takes("tool_calls", self.value.function, source.root, source.tree)

    @property
    def label(self) -> str:
        return self.modifiers.label or self.value.function.partition(":")[2]

    @property
    def needs(self) -> frozenset[Service]:
        return frozenset({"worker", "judge"} if self.value.judge else {"worker"})

    def functions(self) -> list[str]:
        return [self.value.function]

    def questions(self, subject: Subject) -> list[Question]:
        """One question for the cost estimate, since how often the function will ask is not known."""
        return self._criterion({"judge": self.label}).questions(subject) if self.value.judge else []

    def asks_as_much(self, other: Self) -> bool:
        return self.value.function == other.value.function and same(self.value.with_, other.value.with_)

    async def evaluate(self, context: Context) -> Outcome:
        objections = []

        async def ask_judge(question: Json) -> float:
            score, message, *_ = await self._criterion(question).evaluate(context)
            if score < 1:
                objections.append(message)
            return score

        subject, extras = context.subject, Extras(self.value.with_, ask_judge if self.value.judge else None)
        score, message = self._read(await context.call(self.value.function, subject.output, _fields(subject), extras))
        if self._reads_calls and score >= self.at_least:
            require_every_call(subject)
        if score < 1 and not message:
            given = f" with {quote(self.value.with_, EXCERPT)}" if self.value.with_ else ""
            expected = f"expected `{self.value.function}`{given} to return true, not {quote(score)}"
            message = "\n".join([expected, f"got {quote(context.masked.output, EXCERPT)}", *objections])
        return Outcome(float(score), message)

    def _criterion(self, question: dict[str, Json]) -> Criterion:
        """Turn the function's question into an ordinary `judge` check, so that the judge sees no more than usual."""
        given = {key: value for key, value in question.items() if key != "judge"}
        try:
            modifiers = Modifiers.model_validate(given)
            if Criterion.special_modifiers.issuperset(given) and modifiers.scope in Criterion.scopes:
                return Criterion(value=question["judge"], modifiers=modifiers, where=self.where)
        except ValidationError:
            pass
        expected = "a criterion, and perhaps the `evidence`, `scope` or `choices` of a `judge` check"
        raise CallError(f"expected `{self.value.function}` to give the judge {expected}, got {quote(question, 200)}")

    def _read(self, returned: Json) -> tuple[float, str]:
        match returned:
            case [score, str(message)] | {"score": score, "message": str(message)}:
                pass
            case {"score": score} | score:
                message = ""
        if not isinstance(score, int | float) or not 0 <= score <= 1:
            expected = "true, false, a score from 0 to 1, or (score, message)"
            raise CallError(f"expected `{self.value.function}` to return {expected}, got {quote(returned)}")
        return score, message


def _fields(subject: Subject) -> dict[str, Json]:
    """What the function may ask for by name, beside the request's fields. None stands for "not reported"."""
    replies = [turn.reply for turn in subject.turns]
    calls = _total([reply.tool_calls for reply in replies])
    usage = _total([reply.usage for reply in replies])
    said = (message for turn in (*subject.earlier, *subject.turns) for message in turn.conversation)
    return {
        "output": subject.output,
        "conversation": [{"role": message.role, "content": message.text} for message in said],
        "tool_calls": calls and [_as_reported(call) for call in calls],
        "context": _total([reply.context for reply in replies]),
        "usage": usage and asdict(usage),
        "cost_usd": _total([reply.cost_usd for reply in replies]),
        "model": replies[-1].model,
    }


def _total(each_turn: list[Any]) -> Any:
    return None if None in each_turn else sum(each_turn[1:], each_turn[0])


def _as_reported(call: ToolCall) -> Json:
    error = as_text(call.result) if call.status == "error" else None
    return {"name": call.name, "args": call.args, "result": call.result, "status": call.status, "error": error}
