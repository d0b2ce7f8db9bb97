"""Loads a config and its case files, and reports all that is wrong with them at once."""

import glob
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any, Self

from evalgate.agents.base import Agent
from evalgate.common.errors import Location, Problem, UsageError
from evalgate.common.files import display
from evalgate.common.shapes import free_form, listed
from evalgate.common.text import listing
from evalgate.rows.reading import is_table, parse_rows
from evalgate.suite.cases import Case
from evalgate.suite.config import DEFAULT_CASES, Config, read_block, require_config
from evalgate.suite.datasets import Row, columns_of, unfilled
from evalgate.suite.document import Document, YamlMapping, cut_values, locate
from evalgate.suite.rules import case_problems, name_problems, suite_problems, unchecked_cases
from evalgate.suite.source import Source, digest
from evalgate.suite.trees import Disk, Tree

_YAML_SUFFIX = re.compile(r"\.y[a*]?ml$", re.IGNORECASE)
# By their looks, since a file of cases that does not parse is one all the same.
_LIST = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|#.*|---)*+[-\[]")
_KEYS = re.compile(rb"""\bname"?:"""), re.compile(rb"""\b(?:expect|prompt|turns|goal|dataset)"?:""")


def named_by(pattern: str, root: Path, tree: Tree) -> list[Path]:
    return [root / pattern] if tree.exists(root / pattern) else tree.glob(root, pattern)


def left_out(patterns: Iterable[object], root: Path, tree: Tree) -> set[Path]:
    """The files that a pattern with a leading `!` names."""
    negated = (pattern[1:] for pattern in patterns if isinstance(pattern, str) and pattern.startswith("!"))
    return {file for pattern in negated for file in named_by(pattern, root, tree)}


def unread_case_files(config: Config, source: Source) -> Iterator[Problem]:
    """Those with another suffix, or in a subfolder. A config that names its files one by one is taken at its word."""
    if "cases" in config.model_fields_set:
        patterns = [PurePosixPath(pattern) for pattern in config.cases if glob.has_magic(pattern)]
    else:
        patterns = [PurePosixPath(DEFAULT_CASES).with_stem("*")]
    wider = (f"{each.parent}/**/{_YAML_SUFFIX.sub('.*', each.name)}" for each in patterns)
    files = {file for pattern in wider for file in source.tree.glob(config.root, pattern.replace("**/**", "**"))}
    for file in sorted(files - source.digests.keys() - left_out(config.cases, config.root, source.tree)):
        if _holds_cases(file, source.tree) and not _is_of_another_suite(file, config, source.tree):
            name = file.relative_to(config.root).as_posix() if file.is_relative_to(config.root) else file
            advice = f'add it to the config\'s `cases`, or add "!{name}" there to leave it out'
            yield Problem(f"the cases in this file would not run; {advice}", Location(display(file)))


def _holds_cases(file: Path, tree: Tree) -> bool:
    with suppress(UsageError):
        content = tree.read(file) if _YAML_SUFFIX.search(file.name) else b""
        return bool(_LIST.match(content)) and all(key.search(content) for key in _KEYS)
    return False


def _is_of_another_suite(file: Path, config: Config, tree: Tree) -> bool:
    """Whether a config beside this one, or nearer to the file, names it."""
    for folder in (folder for folder in file.parents if folder.is_relative_to(config.root)):
        for path in (path for path in tree.glob(folder, "*.y*ml") if not _holds_cases(path, tree)):
            with suppress(UsageError):
                patterns = listed(read_block(path, Source(tree, folder)).get("cases", DEFAULT_CASES))
                named = {each for pattern in patterns for each in named_by(str(pattern), folder, tree)}
                if file in named - left_out(patterns, folder, tree):
                    return True
    return False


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


def load_suite(path: Path | None, tree: Tree | None = None, *, drafting: bool = False) -> Suite:
    tree = tree or Disk()
    found = require_config(path, tree)
    source = Source(tree, found.parent, drafting=drafting)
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
        complete = not source.problems
        source.problems += suite_problems(config, cases, complete=complete)
        source.problems += () if drafting else unchecked_cases(config, cases, complete=complete)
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
        if source.drafting and isinstance(data, YamlMapping) and not free_form(data.get("expect")):
            data.pop("expect", None)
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
