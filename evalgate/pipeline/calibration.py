"""Puts labelled rows to the judge, as `judge` and `correct` checks would."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from evalgate.checks.judged import Correct
from evalgate.errors import Location, MissingEvidence, Problem, RunError, UsageError
from evalgate.files import display, parse_rows, read_text
from evalgate.judge.judge import Judge
from evalgate.judge.question import PASS_OR_FAIL, Question
from evalgate.masking import Masker
from evalgate.record import Ruling, reaches
from evalgate.reply import Json, Message
from evalgate.text import as_text, listing, quote

_COLUMNS = "`input`, `output`, `label`, and `criterion` or `reference`"


@dataclass(frozen=True)
class Example:
    where: Location
    question: Question
    should_pass: bool
    at_least: float

    def passed(self, ruling: Ruling) -> bool | None:
        """None if the judge gave no verdict."""
        return None if ruling.score is None else reaches(ruling.score, self.at_least)


def read_examples(path: Path, masker: Masker) -> list[Example]:
    examples, problems = [], []
    for where, row in parse_rows(read_text(path), display(path)):
        try:
            examples.append(_example(where, masker.data(row)))
        except ValueError as error:
            problems.append(Problem(str(error), where))
    if problems:
        alike = len({problem.message for problem in problems}) == 1 and not examples  # the header is at fault
        raise UsageError(problems[:1] if alike else problems)
    return examples


async def ask_all(judge: Judge, examples: Sequence[Example], at_once: int, done: Callable[[], None]) -> list[Ruling]:
    rulings: dict[int, Ruling] = {}
    waiting = enumerate(examples)

    async def ask_the_next() -> None:
        for index, example in waiting:
            try:
                rulings[index] = await judge.ask(example.question)
            except MissingEvidence as error:
                rulings[index] = Ruling(request=None, error=str(error), cost_usd=0.0)
            done()

    try:
        async with judge, asyncio.TaskGroup() as group:
            for _ in range(min(at_once, len(examples))):
                group.create_task(ask_the_next())
    except* RunError as faults:
        raise faults.exceptions[0] from None
    return [rulings[index] for index in range(len(examples))]


def _example(where: Location, row: dict[str, Json]) -> Example:
    cells = {name.strip().lower(): "" if value is None else as_text(value) for name, value in row.items()}
    if not (cells.keys() >= {"input", "output", "label"} and cells.keys() & {"criterion", "reference"}):
        raise ValueError(f"expected the columns {_COLUMNS}; got: {listing(list(row), 20)}")
    label, criterion, reference = (cells.get(name, "").strip() for name in ("label", "criterion", "reference"))
    if label.lower() not in ("pass", "fail"):
        raise ValueError(f"expected the label pass or fail, got {quote(label, 60)}")
    if not (criterion or reference):
        raise ValueError("expected a criterion or a reference, got neither")
    question = Question(
        criterion=criterion or Correct.criterion,
        scale=PASS_OR_FAIL if criterion else Correct.scale,
        reference=reference or None,
        input=(Message("user", cells["input"]),),
        output=(Message("assistant", cells["output"]),),
    )
    return Example(where, question, label.lower() == "pass", 1.0 if criterion else Correct.default_at_least)
