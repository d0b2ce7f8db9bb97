"""Loads a config and its case files, and reports all that is wrong with them at once."""

import glob
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from evalgate.agents.base import Agent
from evalgate.common.errors import Location, Problem, UsageError
from evalgate.common.files import display
from evalgate.common.text import listing
from evalgate.parsing.rows import is_table, parse_rows
from evalgate.parsing.shapes import free_form, listed
from evalgate.suite.cases import Case
from evalgate.suite.config import DEFAULT_CASES, Config, read_block, require_config
from evalgate.suite.datasets import Row, columns_of, unfilled
from evalgate.suite.document import Document, YamlMapping, cut_values, locate
from evalgate.suite.rules import case_problems, name_problems, suite_problems
from evalgate.suite.source import Source, digest
from evalgate.suite.trees import Disk, Tree
from evalgate.suite.unread import left_out, named_by, unread_case_files

MAX_CASES = 200_000
_MAX_PROBLEMS = 1000


@dataclass
class Suite:
    config: Config
    cases: list[Case]
    digest: str  # of the settings and of every file that the cases are made from
    tree: Tree
    case_files: list[Path] = field(default_factory=list)

    def with_agent(self, agent: Agent) -> Self:
        return replace(self, config=self.config.model_copy(update={"agent": agent}))


def load_suite(path: Path | None, tree: Tree | None = None) -> Suite:
    tree = tree or Disk()
    found = require_config(path, tree)
    source = Source(tree, found.parent)
    block = read_block(found, source)
    config = Config.read(found, block, source)
    cases: list[Case] = []
    files = _case_files(block, found, source)
    for file in files:
        try:
            _read_cases(file, source, cases)
        except UsageError as error:
            source.problems += error.problems
    if config:
        source.problems += suite_problems(config, cases, complete=not source.problems)
    source.problems += name_problems(cases)
    if config and not source.problems and isinstance(tree, Disk):
        source.ambiguities += unread_case_files(config, source)
    source.finish()
    assert config
    return Suite(config, cases, digest([config.digest, *source.digests.values()]), tree, files)


def _case_files(block: YamlMapping, config_file: Path, source: Source) -> list[Path]:
    """Read from the raw block, so that the cases are looked at even when the config has a fault."""
    files: list[Path] = []
    patterns = listed(block.get("cases", DEFAULT_CASES))
    for index, pattern in enumerate(patterns):
        if not isinstance(pattern, str) or not pattern.strip() or pattern.startswith("!"):
            continue
        if matched := [file for file in named_by(pattern, source.root, source.tree) if file != config_file]:
            files += matched
        else:
            missing = "no file matches" if glob.has_magic(pattern) else "there is no file"
            where = locate(block, ("cases", index), block.places.of())
            source.report(f"{missing} {display(source.root / pattern)}; point `cases` at your case files", where)
    excluded = left_out(patterns, source.root, source.tree)
    return [file for file in dict.fromkeys(files) if file not in excluded]


def _read_cases(file: Path, source: Source, cases: list[Case]) -> None:
    text, before = source.text(file), len(cases) + len(source.problems)
    _enforce_case_limit(
        len(cases) + f"\n{text}".count("\n- "), Location(display(file))
    )  # without parsing them all first
    document = Document(text, display(file), source.problems)
    has_placeholders = "${" in text
    for data, where in document.items("a list of cases, each `- name: ...`"):
        source.case, source.row = where, None
        source.ambiguities += _cut_values(data) if document.has_cuts else ()
        if isinstance(data, YamlMapping) and _names_a_dataset(data):
            cases += _dataset_cases(data, source, len(cases))
        elif case := _read_case(data, source):
            cases.append(case)
            if has_placeholders and "dataset" not in data and (placeholders := unfilled(data)):
                message = (
                    f"`{case.name}` has no `dataset` to fill {listing(placeholders)} from; "
                    "name its file, or write `dataset: false` if that is plain text"
                )
                source.ambiguities.append(Problem(message, where))
        _enforce_case_limit(len(cases), where)
        if len(source.problems) > _MAX_PROBLEMS:
            return
    if len(cases) + len(source.problems) == before:
        source.report("expected at least one case, got an empty list", Location(display(file)))


def _names_a_dataset(case: YamlMapping) -> bool:
    name = case.get("dataset")
    return isinstance(name, str) and free_form(name) is not False


def _cut_values(case: Any) -> Iterator[Problem]:
    """A name or a remark that is cut short leaves nothing unchecked."""
    for key in ("run", "turns", "user", "expect", "tool_results") if isinstance(case, YamlMapping) else ():
        yield from cut_values(case.get(key), case.places.of(key))


def _read_case(data: Any, source: Source) -> Case | None:
    before = len(source.problems)
    case = source.shape(Case, data, source.case)
    if case:
        object.__setattr__(case, "where", source.row or source.case)
    if case and len(source.problems) == before:
        source.problems += case_problems(case)
    return case


def _dataset_cases(template: YamlMapping, source: Source, so_far: int) -> Iterator[Case]:
    name, where = template["dataset"], template.places.of("dataset")
    name, _, part = (name, "", "") if source.tree.exists(source.root / name) else name.partition("#")
    path, ambiguities = source.root / name, dict[Location, Problem]()
    rows_with: dict[Problem, list[str]] = {}  # a fault of the template is one problem, however many rows meet it
    try:
        content, limit = source.read(path, where), MAX_CASES - so_far + 1
        rows = parse_rows(content, display(path), columns_of(template), part=part, limit=limit)
        _enforce_case_limit(so_far + len(rows), where)
        for number, (source.row, cells) in enumerate(rows, start=1):
            before = len(source.problems)
            row = Row(cells, source.row, typed=not is_table(path.name))
            if case := _read_case(row.case(template, number), source):
                yield case
            while len(source.problems) > before:
                rows_with.setdefault(source.problems.pop(), []).append(str(source.row.line))
            ambiguities = row.ambiguities | ambiguities  # one for each placeholder
        source.ambiguities += ambiguities.values()
    except UsageError as error:
        source.problems += error.problems
    for problem, lines in rows_with.items():
        source.report(f"{problem.message} (from {display(path)}, line {listing(lines)})", problem.where or where)


def _enforce_case_limit(cases: int, where: Location) -> None:
    if cases > MAX_CASES:
        raise UsageError(f"this is over the limit of {MAX_CASES:,} cases in one suite; split it", where)
