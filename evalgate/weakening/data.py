"""The files that some code names, found by working out its paths as far as they are literal."""

import ast
import glob
import hashlib
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from evalgate.common.errors import UsageError
from evalgate.common.project import file_digest
from evalgate.suite.trees import Disk, Tree
from evalgate.weakening.code import IMPORTERS, Definition, called_name

_UNKNOWN = "*"
_DEEPEST = 5  # names that stand for names; `path = path / "a"` would go on for ever
_JOINS = frozenset({"Path", "PurePath", "join", "joinpath", "str", "abspath", "realpath", "resolve", "absolute"})
_LISTS_A_FOLDER = frozenset({"copytree", "iterdir", "listdir", "scandir", "walk"})
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\s+oid sha256:(\w+)")

_Values = dict[str, tuple[ast.expr, Path]]  # what each name is set to, and in which file


def data_files(code: Sequence[Definition], tree: Tree, root: Path) -> set[Path]:
    """A relative path may start at `root`, where the code runs, or beside the code."""
    constants = _values((each.node, each.file) for each in code)
    found: set[Path] = set()
    for file, _, node in code:
        nodes = list(ast.walk(node)) if node else []
        paths = _Paths(root, constants | _values((each, file) for each in nodes))
        for pattern in paths.among(nodes, file):
            for start in {root, file.parent}:
                with suppress(UsageError):  # it is outside the repository
                    found.update(_matches(tree, start, pattern, file))
    return found - {each.file for each in code}


def is_unchanged(path: Path, old: Tree, new: Tree) -> bool:
    return path.is_dir() or bool(_digests(path, old) & _digests(path, new))  # git lists a submodule as a file


def _digests(path: Path, tree: Tree) -> set[str]:
    """Those of each form that a checkout may give it: with other line ends, or fetched from Git LFS."""
    try:
        data = tree.read(path)
    except UsageError:  # it is gone, or too large to hold
        return {file_digest(path).hex()} if isinstance(tree, Disk) and tree.exists(path) else set()
    if pointer := _LFS_POINTER.match(data):
        return {pointer[1].decode()}
    return {hashlib.sha256(form).hexdigest() for form in (data, data.replace(b"\r\n", b"\n"))}


def _values(nodes: Iterable[tuple[ast.AST | None, Path]]) -> _Values:
    values: _Values = {}
    for node, file in nodes:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                values.setdefault(name, (value, file))
    return values


def _matches(tree: Tree, start: Path, pattern: str, code: Path) -> list[Path]:
    path = Path(os.path.normpath(start / pattern))
    if not glob.has_magic(pattern):
        return [path] if tree.exists(path) else []
    is_anything_near = not path.name.strip("*") and path.parent in code.parents  # it would take in the whole project
    return [] if is_anything_near or not re.search("[./]", pattern) else tree.glob(start, pattern)


class _Paths:
    """Turns expressions into globs from `root`, with a `*` for what is known only when the code runs."""

    def __init__(self, root: Path, values: _Values) -> None:
        self._root, self._values = root, values
        self._parts: set[ast.AST] = set()  # of longer paths: `workspace / "a.json"` is not the project's a.json

    def among(self, nodes: Iterable[ast.AST], file: Path) -> Iterator[str]:
        """`nodes` has each parent before its children."""
        for node in nodes:
            if isinstance(node, ast.Compare):  # a name that is looked for in a reply is not opened
                self._parts.update(ast.iter_child_nodes(node))
            elif node not in self._parts:
                try:
                    pattern = self._glob(node, file, 0)
                except RecursionError:  # a sum of hundreds of terms is no path
                    continue
                if pattern.isprintable() and not pattern.startswith((_UNKNOWN, "/")):
                    yield posixpath.normpath(pattern)

    def _glob(self, node: ast.AST, file: Path, depth: int) -> str:
        def of(part: ast.AST) -> str:
            if not depth:
                self._parts.add(part)
            return self._glob(part, file, depth)

        match node:
            case ast.Name("__file__"):
                return glob.escape(Path(os.path.relpath(file, self._root)).as_posix())
            case ast.Name(name) | ast.Attribute(_, name) if name in self._values and name != "parent":
                return self._glob(*self._values[name], depth + 1) if depth < _DEEPEST else _UNKNOWN
            case ast.Call(function, arguments):
                return _call(called_name(node), _operands(function, arguments), of)
        return _expression(node, of)


def _expression(node: ast.AST, of: Callable[[ast.AST], str]) -> str:
    match node:
        case ast.Constant(str(text)):
            return glob.escape(text)
        case ast.Attribute(path, "parent"):
            return _up(of(path), 1)
        case ast.Subscript(ast.Attribute(path, "parents"), ast.Constant(int(above))):
            return _up(of(path), min(above, _DEEPEST) + 1)
        case ast.BinOp(left, ast.Div() | ast.Add() as operator, right):
            return ("/" if isinstance(operator, ast.Div) else "").join([of(left), of(right)])
        case ast.JoinedStr(parts):
            return "".join(map(of, parts))
        case ast.FormattedValue(value):
            return of(value)
    return _UNKNOWN


def _call(name: str | None, operands: Sequence[ast.expr], of: Callable[[ast.AST], str]) -> str:
    match name, operands:
        case "cwd" | "getcwd", _:
            return "."
        case "dirname", [path]:
            return _up(of(path), 1)
        case "with_name", [path, other]:
            return f"{_up(of(path), 1)}/{of(other)}"
        case "glob" | "rglob", [*folder, last]:
            wildcards = re.sub(r"\[([*?[])\]", r"\1", of(last))
            return "/".join([*map(of, folder), *["**"] * (name == "rglob"), wildcards])
        case _, [module, *_] if name in IMPORTERS and _UNKNOWN in of(module):
            return of(module).replace(".", "/") + ".py"
        case "files", [package]:
            return of(package).replace(".", "/")
        case _, [folder, *_] if name in _LISTS_A_FOLDER:
            return f"{of(folder)}/**"
        case _, [_, *_] if name in _JOINS:
            return "/".join(map(of, operands))
    return _UNKNOWN


def _operands(function: ast.expr, arguments: list[ast.expr]) -> list[ast.expr]:
    """A method's first operand is its object, unless that is a library."""
    libraries = ("os", "os.path", "pathlib", "shutil", "glob", "importlib", "importlib.resources", "resources")
    if isinstance(function, ast.Attribute) and ast.unparse(function.value) not in libraries:
        return [function.value, *arguments]
    return arguments


def _up(pattern: str, levels: int) -> str:
    return pattern if pattern.startswith(_UNKNOWN) else pattern + "/.." * levels
