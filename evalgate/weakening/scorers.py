"""Edits to the team's own code that decides what passes: custom checks, fixtures, a Python judge or a Python user."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

from evalgate.agents.python import PythonAgent
from evalgate.common.errors import Location
from evalgate.common.files import display
from evalgate.common.project import module_folders
from evalgate.common.shapes import listed
from evalgate.record.run import Weakening
from evalgate.suite.loader import Suite
from evalgate.weakening.code import Definition, Line, Project
from evalgate.weakening.data import data_files, is_unchanged
from evalgate.weakening.keys import guarded_functions, weaker


def edited_scorers(old: Suite, new: Suite, top: Path) -> Iterator[Weakening]:
    """`top` is the repository's root. An edit is listed once, however many scorers use the code."""
    functions = sorted(functions_of(old) & functions_of(new))
    if not functions:
        return
    before, now = _Scorers(old, top, functions), _Scorers(new, top, functions)
    seen: set[object] = set()
    for function in functions:
        for edit in _edits(before.code_of(function), now.code_of(function)):
            if edit not in seen:
                seen.add(edit)
                yield weaker(f"the code of `{function}` was edited", *edit)
        for file in sorted(before.data_of(function) - seen):
            seen.add(file)
            if not is_unchanged(file, old.tree, new.tree):
                what = "edited" if new.tree.exists(file) else "removed"
                yield weaker(f"a file that `{function}` names was {what}", None, None, Location(display(file)))


class _Scorers:
    """What the functions of one revision are made of, apart from the agent, which is free to change."""

    def __init__(self, suite: Suite, top: Path, functions: list[str]) -> None:
        self._suite, self._project = suite, _project(suite, top, functions)
        self._fixtures = {suite.config.fixture, *(case.fixture for case in suite.cases)}
        agent = suite.config.agent
        self._agent = self._project.code_of(agent.python) if isinstance(agent, PythonAgent) else []

    def code_of(self, function: str) -> list[Definition]:
        """A fixture has to reach into the agent to set it up. What lies in its own module counts all the same."""
        code = self._project.code_of(function)
        if function not in self._fixtures:
            return code
        return [each for each in code if each.file == code[0].file or each not in self._agent]

    def data_of(self, function: str) -> set[Path]:
        files = data_files(self.code_of(function), self._suite.tree, self._suite.config.root)
        return files and files - self._not_data

    @cached_property
    def _not_data(self) -> set[Path]:
        """The agent's files, and the suite's, which are compared by their meaning."""
        suite, config = self._suite, self._suite.config
        named = (config.root / word for _, value in config.agent for word in listed(value) if isinstance(word, str))
        its_own = {*named, *(each.file for each in self._agent), *data_files(self._agent, suite.tree, config.root)}
        return {*its_own, config.path.absolute(), *suite.case_files}


def _project(suite: Suite, top: Path, functions: list[str]) -> Project:
    """The project's code, looked for wherever its modules may be, and beside each scorer."""
    root = suite.config.root
    beside = (root.joinpath(*function.partition(":")[0].split(".")[:-1]) for function in functions)
    return Project(suite.tree, list(dict.fromkeys([*module_folders(root), *module_folders(top), *beside])))


def functions_of(suite: Suite) -> set[str]:
    """Each `module:function` of the suite but the agent."""
    checks = (check for case in suite.cases for _, check in case.checks)
    named_by_keys = {function for shape in (suite.config, *suite.cases) for function in guarded_functions(shape)}
    return named_by_keys | {function for check in checks for function in check.functions()}


def _edits(old: list[Definition], new: list[Definition]) -> Iterator[tuple[str | None, str | None, Location]]:
    matcher = SequenceMatcher(None, [each.code for each in old], [each.code for each in new], autojunk=False)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            yield from map(_first_difference, zip_longest(old[old_start:old_end], new[new_start:new_end]))


def _first_difference(pair: tuple[Definition | None, Definition | None]) -> tuple[str | None, str | None, Location]:
    old, new = pair
    shown = new or old
    assert shown
    lines = zip_longest(old.lines() if old else (), new.lines() if new else (), fillvalue=Line("", 0))
    whole = (Line(each.code if each else "", 0) for each in pair)  # where only a clause, such as `except`, differs
    before, now = next((each for each in lines if each[0].text != each[1].text), None) or whole
    line = now.number or (shown.node.lineno if shown.node else 1)
    return before.text or None, now.text or None, Location(display(shown.file), line)
