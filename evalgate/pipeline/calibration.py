"""Puts labelled rows to the judge, as `judge` and `correct` checks would."""

import asyncio
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from evalgate.checks.judged import Correct
from evalgate.common.errors import Location, MissingEvidence, Problem, RunError, UsageError
from evalgate.common.files import display, read_bytes, state_dir
from evalgate.common.masking import Masker
from evalgate.common.text import as_text, listing, quote
from evalgate.judge.judge import Judge
from evalgate.judge.question import PASS_OR_FAIL, Question
from evalgate.judge.settings import JudgeSettings
from evalgate.providers.billing import ruling_payments
from evalgate.record.reply import Json, Message
from evalgate.record.trial import Ruling, Spend, reaches
from evalgate.reports.agreement import Agreement, Rated
from evalgate.rows.reading import parse_rows
from evalgate.suite.config import DEFAULT_JUDGE_MODEL, Config
from evalgate.workers import Workers

_COLUMNS = "`input`, `output`, `label`, and `criterion` or `reference`"


@dataclass(frozen=True)
class Example:
    where: Location
    question: Question
    label: str
    at_least: float

    def judged(self, ruling: Ruling) -> Rated:
        passed = ruling.score is not None and reaches(ruling.score, self.at_least)
        return Rated(
            file=self.where.file,
            line=self.where.line,
            output=self.question.output[0].text,
            label=self.label,
            judged="error" if ruling.error else "pass" if passed else "fail",
            verdict=ruling.verdict,
            explanation=ruling.error or ruling.explanation,
        )


async def calibrate(
    file: Path, config: Config | None, environ: Mapping[str, str], *, model: str | None, cache: bool
) -> Agreement:
    """With no config, the judge is the default one."""
    settings = config.judge if config else JudgeSettings()
    model = model or (config.judge_model if config else DEFAULT_JUDGE_MODEL)
    masker = config.masker(environ) if config else Masker.from_environment(environ, settings.secret_variables)
    examples = read_examples(file, masker)
    async with (
        config.workers(environ) if config else Workers(Path.cwd(), None, environ) as workers,
        Judge(
            model,
            settings,
            environ=environ,
            workers=workers,
            prices=config.prices if config else {},
            cache_dir=state_dir() / "cache" if cache else None,
        ) as judge,
    ):
        rulings = await _ask_all(judge, examples, settings.concurrency)
    rows = [example.judged(ruling) for example, ruling in zip(examples, rulings, strict=True)]
    name = settings.name(model)
    payments = [payment for ruling in rulings if not ruling.cached for payment in ruling_payments(ruling, name)]
    return Agreement(name, rows, Spend.of(payments))


def read_examples(path: Path, masker: Masker) -> list[Example]:
    examples, problems = [], []
    for where, row in parse_rows(read_bytes(path), display(path), ("input", "output", "label")):
        try:
            examples.append(_example(where, masker.data(row)))
        except ValueError as error:
            problems.append(Problem(str(error), where))
    if problems:
        alike = not examples and len({problem.message for problem in problems}) == 1  # the header is at fault
        raise UsageError(problems[:1] if alike else problems)
    return examples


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
    return Example(where, question, label.lower(), 1.0 if criterion else Correct.default_at_least)


async def _ask_all(judge: Judge, examples: Sequence[Example], at_once: int) -> list[Ruling]:
    rulings: dict[int, Ruling] = {}
    waiting = enumerate(examples)
    bar = click.progressbar(examples, show_pos=True, file=sys.stderr, hidden=not sys.stderr.isatty())

    async def ask_the_next() -> None:
        for index, example in waiting:
            try:
                rulings[index] = await judge.ask(example.question)
            except MissingEvidence as error:
                rulings[index] = Ruling(request=None, error=str(error))
            bar.update(1)

    with bar:
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(min(at_once, len(examples))):
                    group.create_task(ask_the_next())
        except* RunError as faults:
            raise faults.exceptions[0] from None
    return [rulings[index] for index in range(len(examples))]
