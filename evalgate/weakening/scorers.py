"""Edits to the team's own scorers: custom checks, a Python judge or a Python user. They decide what passes too."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from pathlib import Path

from evalgate.common.errors import Location
from evalgate.common.files import display
from evalgate.common.project import module_folders
from evalgate.record.run import Weakening
from evalgate.suite.loader import Suite
from evalgate.weakening.code import Definition, Line, Project
from evalgate.weakening.keys import guarded_functions, weaker

__all__ = ["edited_scorers"]


def edited_scorers(old: Suite, new: Suite, top: Path) -> Iterator[Weakening]:
    """`top` is the repository's root. An edit is listed once, however many scorers use the code."""
    functions = sorted(_functions(old) & _functions(new))
    before, now = _project(old, top, functions), _project(new, top, functions)
    listed = set()
    for function in functions:
        for edit in _edits(before.code_of(function), now.code_of(function)):
            if edit not in listed:
                listed.add(edit)
                yield weaker(f"the code of `{function}` was edited", *edit)


def _project(suite: Suite, top: Path, functions: list[str]) -> Project:
    """The project's code, looked for wherever its modules may be, and beside each scorer."""
    root = suite.config.root
    beside = (root.joinpath(*function.partition(":")[0].split(".")[:-1]) for function in functions)
    return Project(suite.tree, list(dict.fromkeys([*module_folders(root), *module_folders(top), *beside])))


def _functions(suite: Suite) -> set[str]:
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
