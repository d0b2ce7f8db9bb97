"""The code of a project that one function uses, found by following its names from module to module."""

import ast
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from evalgate.baseline.scorers.statements import ANY_NAME, REFLECTION, Dotted, Statement, statements_by_name
from evalgate.common.project import module_files
from evalgate.suite.trees import Tree

_LONGEST_PATH = 12  # `from .a import a` in a package would lengthen a path for ever


class Line(NamedTuple):
    text: str
    number: int


class Definition(NamedTuple):
    file: Path
    code: str
    node: ast.stmt | None = None  # None for a whole file that does not parse

    def lines(self) -> list[Line]:
        if self.node is None:
            return [Line(text, number) for number, text in enumerate(self.code.splitlines(), start=1)]
        statements = sorted(
            (each for each in ast.walk(self.node) if isinstance(each, ast.stmt)), key=lambda s: s.lineno
        )
        return [Line(ast.unparse(each).partition("\n")[0], each.lineno) for each in statements]


class _Module(NamedTuple):
    name: Dotted
    file: Path
    source: bytes
    statements: dict[str, list[Statement]] | None


class Project:
    """The Python files of one revision. `folders` are where its top-level modules may be."""

    def __init__(self, tree: Tree, folders: Sequence[Path]) -> None:
        self._tree = tree
        self._folders = folders
        self._modules: dict[Dotted, _Module | None] = {}

    def code_of(self, function: str) -> list[Definition]:
        """What `module:function` is made of, in an order that does not depend on where each part is written."""
        module, attributes = (tuple(part.split(".")) for part in function.split(":"))
        return self._follow(module + attributes) or self._follow(module)  # if it is not found, compare the whole module

    def _follow(self, start: Dotted) -> list[Definition]:
        found: dict[Definition, None] = {}
        waiting, seen = deque([start]), set()
        while waiting:
            if (path := waiting.popleft()) in seen:
                continue
            seen.add(path)
            for module, rest in self._modules_on(path):
                if module.statements is None:
                    found[Definition(module.file, module.source.decode(errors="replace"))] = None
                for statement in _defining(module, rest):
                    further = [each[:_LONGEST_PATH] for each in _used_by(statement, module, rest)]
                    if self._only_passes_a_name_on(statement):
                        waiting.extendleft(further)
                    else:
                        found[Definition(module.file, statement.code, statement.node)] = None
                        waiting.extend(further)
        return list(found)

    def _only_passes_a_name_on(self, statement: Statement) -> bool:
        """Whether it only imports a name from the project. Such imports are ignored, so that a helper can move."""
        if not isinstance(statement.node, ast.ImportFrom) or statement.node.names[0].asname:
            return False
        return any(self._modules_on(statement.imports[0][1]))

    def _modules_on(self, path: Dotted) -> Iterator[tuple[_Module, Dotted]]:
        """Each of the project's modules that the path starts with, and the rest of the path."""
        for length in range(1, len(path) + 1):
            name = path[:length]
            if name not in self._modules:
                self._modules[name] = self._read(name)
            if module := self._modules[name]:
                yield module, path[length:]

    def _read(self, name: Dotted) -> _Module | None:
        if (file := next(module_files(".".join(name), self._folders, self._tree.exists), None)) is None:
            return None
        source = self._tree.read(file)
        try:
            with warnings.catch_warnings(action="ignore"):  # the user's code may have invalid escapes
                statements = statements_by_name(source, package=name if file.stem == "__init__" else name[:-1])
        except (SyntaxError, ValueError, RecursionError):  # it may be written for a later Python than this one
            statements = None
        return _Module(name, file, source, statements)


def _defining(module: _Module, path: Dotted) -> list[Statement]:
    """The statements behind the path's first name. An empty path stands for the whole module."""
    by_name = module.statements or {}
    names = [path[0], ANY_NAME] if path else by_name
    return list(dict.fromkeys(statement for name in names for statement in by_name.get(name, ())))


def _used_by(statement: Statement, module: _Module, wanted: Dotted) -> Iterator[Dotted]:
    """The paths to follow next from this statement, which was reached while looking for `wanted`."""
    for name, target in statement.imports:
        if name == ANY_NAME:
            yield target + wanted
        elif not wanted:
            yield target
        yield from (target + path[1:] for path in (wanted, *statement.paths) if path[:1] == (name,))
    for path in statement.paths:
        if path[0] in statement.global_names:
            yield module.name if path[0] in REFLECTION else module.name + path
