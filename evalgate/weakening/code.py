"""The code of a project that one function uses, found by following its names from module to module."""

import ast
import symtable
import warnings
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias

from evalgate.common.project import module_files
from evalgate.suite.trees import Tree

Dotted: TypeAlias = tuple[str, ...]  # `a.b.c`

ANY_NAME = "*"
REFLECTION = frozenset({"globals", "eval", "exec"})  # code that uses these can reach any name of its module

_Function = ast.FunctionDef | ast.AsyncFunctionDef
IMPORTERS = frozenset({"import_module", "__import__"})
_BY_NAME = frozenset({"getattr", "hasattr", "setattr", "delattr", "object"})
_MUTATORS = frozenset(
    {"add", "append", "clear", "discard", "extend", "insert", "pop", "remove", "setdefault", "update"}
)


@dataclass(eq=False)
class Statement:
    node: ast.stmt
    code: str  # without its comments and layout
    paths: list[Dotted]  # each name in it, with the attributes that follow
    global_names: set[str]  # the names in it that are not local to a function
    imports: list[tuple[str, Dotted]]  # each name that it imports, at any depth, with what the name stands for

    @classmethod
    def of(cls, node: ast.stmt, package: Dotted) -> Self:
        _drop_documentation(node)
        code = ast.unparse(node)
        global_names = set(_global_names(symtable.symtable(code, "", "exec")))
        return cls(node, code, list(dict.fromkeys(_paths(node))), global_names, list(_imports(node, package)))


def statements_by_name(source: bytes, package: Dotted) -> dict[str, list[Statement]]:
    """For each name of a module, the statements that give it its value. It is parsed, and never run."""
    nodes = [part for node in ast.parse(source).body if not _is_inert(node) for part in _one_import_each(node)]
    functions = {node.name: node for node in nodes if isinstance(node, _Function)}
    by_name = defaultdict(list)
    for node in nodes:
        statement = Statement.of(node, package)
        for name in sorted(_names_set_by(node, functions)):
            by_name[name].append(statement)
    return dict(by_name)


def _is_inert(node: ast.stmt) -> bool:
    """A docstring, or a block that an import does not run."""
    if isinstance(node, ast.If) and not node.orelse:
        return ast.unparse(node.test) in ("__name__ == '__main__'", "TYPE_CHECKING", "typing.TYPE_CHECKING")
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _one_import_each(node: ast.stmt) -> list[ast.stmt]:
    if isinstance(node, ast.Import):
        return [ast.copy_location(ast.Import([alias]), node) for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [ast.copy_location(ast.ImportFrom(node.module, [alias], node.level), node) for alias in node.names]
    return [node]


def _drop_documentation(statement: ast.stmt) -> None:
    """A function's docstring and annotations do nothing, unless a decorator reads them."""
    for node in ast.walk(statement):
        if isinstance(node, _Function) and not node.decorator_list:
            node.body = [each for each in node.body if not _is_inert(each)] or node.body
            node.returns = None
            for argument in ast.walk(node.args):
                if isinstance(argument, ast.arg):
                    argument.annotation = None


def _names_set_by(statement: ast.stmt, functions: dict[str, _Function]) -> set[str]:
    """The names that the statement binds or may alter on import, directly or through the module's functions."""
    nodes = list(_run_on_import(statement))
    names = {name for node in nodes for name in (*_binds(node), *_alters(node))}
    for node in nodes:
        if isinstance(node, ast.Expr):  # it is there only for its effect, which may be on anything that it names
            names.update(path[0] for path in _paths(node) if path[0] not in functions)
    mentioned = {node.id for node in nodes if isinstance(node, ast.Name)}
    if mentioned & REFLECTION:
        names.add(ANY_NAME)
    waiting = list(mentioned & functions.keys())
    while waiting:
        for node in ast.walk(functions[waiting.pop()]):
            names.update(node.names if isinstance(node, ast.Global) else _alters(node))
            if isinstance(node, ast.Name) and node.id in functions and node.id not in mentioned:
                mentioned.add(node.id)
                waiting.append(node.id)
    return names


def _run_on_import(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    children: Iterable[ast.AST] = ast.iter_child_nodes(node)
    if isinstance(node, _Function | ast.ClassDef):
        children = node.decorator_list
    elif isinstance(node, ast.comprehension):  # its variable is its own
        children = [node.iter, *node.ifs]
    for child in children:
        yield from _run_on_import(child)


def _binds(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Name(name, ast.Store() | ast.Del()) | ast.ClassDef(name):
            yield name
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
            yield name
        case ast.alias():
            yield _bound(node)


def _alters(node: ast.AST) -> Iterator[str]:
    """The `x` of `x.limit = 0`, `x[0] = 0` and `x.clear()`."""
    if isinstance(node, ast.Attribute | ast.Subscript):
        is_mutator = isinstance(node, ast.Attribute) and node.attr in _MUTATORS
        if is_mutator or not isinstance(node.ctx, ast.Load):
            yield from (path[0] for path in _paths(node.value))


def called_name(node: ast.Call) -> str | None:
    """The `f` of `f()` and `a.f()`."""
    match node.func:
        case ast.Name(name) | ast.Attribute(_, name):
            return name
    return None


def _paths(node: ast.AST) -> Iterator[Dotted]:
    match node:  # `patch.object(shop, "db", fake)` uses `shop.db`, and not all of `shop`
        case ast.Call(function, [owner, ast.Constant(str(name)), *rest]) if called_name(node) in _BY_NAME:
            node = ast.Call(function, [ast.Attribute(owner, name), *rest], node.keywords)
    attributes: list[str] = []
    while isinstance(node, ast.Attribute):
        attributes.insert(0, node.attr)
        node = node.value
    if isinstance(node, ast.Name):
        yield node.id, *attributes
    for child in ast.iter_child_nodes(node):
        yield from _paths(child)


def _global_names(table: symtable.SymbolTable) -> Iterator[str]:
    yield from table.get_globals() if isinstance(table, symtable.Function) else table.get_identifiers()
    for inner in table.get_children():
        yield from _global_names(inner)


def _imports(statement: ast.stmt, package: Dotted) -> Iterator[tuple[str, Dotted]]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Import):
            yield from ((_bound(each), _dotted(each.name if each.asname else _bound(each))) for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = (package[: len(package) - node.level + 1] if node.level else ()) + _dotted(node.module)
            yield from ((_bound(each), module + _dotted(each.name.strip(ANY_NAME))) for each in node.names)


def _bound(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _dotted(name: str | None) -> Dotted:
    return tuple(name.split(".")) if name else ()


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
    for node in ast.walk(statement.node):
        match node:
            case ast.Call(_, [ast.Constant(str(name))]) if called_name(node) in IMPORTERS:
                yield _dotted(name)
    for path in statement.paths:
        if path[0] in statement.global_names:
            yield module.name if path[0] in REFLECTION else module.name + path
