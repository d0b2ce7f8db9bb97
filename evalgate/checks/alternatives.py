"""The check that passes when one of several mappings of checks does."""

from collections.abc import Sequence
from textwrap import indent
from typing import Self

from pydantic import SkipValidation, model_serializer
from pydantic_core import to_jsonable_python

from evalgate.checks.base import Check, Context, Outcome, Service, Subject
from evalgate.checks.tools import NoExtraCalls
from evalgate.common.errors import MissingEvidence
from evalgate.common.shapes import Shape
from evalgate.judge.question import Question
from evalgate.record.reply import Json
from evalgate.record.trial import reaches


class Alternative(Shape):
    """Checks that must all pass. It is shown and compared as it was written, wherever in the file that is."""

    checks: SkipValidation[list[Check]]

    @model_serializer
    def _as_written(self) -> Json:
        return [
            {check.key: to_jsonable_python(check.value, exclude_none=True)}
            | check.modifiers.model_dump(exclude_defaults=True)
            for check in self.checks
        ]

    def __repr__(self) -> str:
        return repr(self._as_written())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Alternative) and repr(self) == repr(other)

    def implies(self, other: Self) -> bool:
        return all(any(_implies(new, old) for new in self.checks) for old in other.checks) and (
            # Beside `no_extra_calls`, asking for a further call also allows it.
            self == other or not any(isinstance(part, NoExtraCalls) for old in other.checks for part in old.parts())
        )

    async def miss(self, context: Context) -> str | None:
        """Why it does not hold, or None if it does. One missed check settles that, even if another is unknown."""
        lacking = None
        for check in sorted(self.checks, key=lambda check: len(check.needs)):
            try:
                score, message, *_ = await check.evaluate(context)
            except MissingEvidence as error:
                lacking = error
                continue
            if not reaches(score, check.at_least):
                return f"{check.label or check.key}: {message}"
        if lacking:
            raise lacking
        return None


def _implies(new: Check, old: Check) -> bool:
    return type(new) is type(old) and new.at_least >= old.at_least and new.implies(old)


class AnyOf(Check):
    """Every check in one of these mappings passes."""

    key = "any_of"
    default_metric = "alternatives"
    value: list[Alternative]

    @property
    def alternatives(self) -> Sequence[Sequence[Check]]:
        return [alternative.checks for alternative in self.value]

    @property
    def _inner(self) -> list[Check]:
        return [check for checks in self.alternatives for check in checks]

    @property
    def metric(self) -> str:
        """The metric of its checks, if they all share one."""
        metrics = {check.metric for check in self._inner}
        return self.modifiers.metric or (metrics.pop() if len(metrics) == 1 else self.default_metric)

    @property
    def needs(self) -> frozenset[Service]:
        return frozenset(need for check in self._inner for need in check.needs)

    @property
    def miss_is_final(self) -> bool:
        return all(check.miss_is_final for check in self._inner)

    @property
    def spans_turns(self) -> bool:
        return any(check.spans_turns for check in self._inner)

    def functions(self) -> list[str]:
        return [function for check in self._inner for function in check.functions()]

    def questions(self, subject: Subject) -> list[Question]:
        return [question for check in self._inner for question in check.questions(subject)]

    def tools(self) -> list[str]:
        return [tool for check in self._inner for tool in check.tools()]

    async def evaluate(self, context: Context) -> Outcome:
        """Try the alternatives until one holds, starting with those that need no model or worker."""
        misses, lacking = {}, None
        numbered = enumerate(self.value, start=1)
        for number, alternative in sorted(numbered, key=lambda each: any(check.needs for check in each[1].checks)):
            try:
                if (miss := await alternative.miss(context)) is None:
                    return Outcome(1)
                misses[number] = miss
            except MissingEvidence as error:
                lacking = MissingEvidence(f"no other alternative holds, and number {number} cannot be told: {error}")
        if lacking:
            raise lacking
        listed = (f"{number}. {indent(miss, '   ').lstrip()}" for number, miss in sorted(misses.items()))
        return Outcome(0, "\n".join([f"expected one of {len(misses)} alternatives to hold, got none:", *listed]))

    def asks_as_much(self, other: Self) -> bool:
        return all(any(new.implies(old) for old in other.value) for new in self.value)
