"""A Python module as its top-level statements, each with the names that it sets and the names that it reads."""

import ast
import symtable
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self, TypeAlias

Dotted: TypeAlias = tuple[str, ...]  # `a.b.c`

ANY_NAME = "*"
REFLECTION = frozenset({"globals", "eval", "exec"})  # code that uses these can reach any name of its module

_Function = ast.FunctionDef | ast.AsyncFunctionDef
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


def _paths(node: ast.AST) -> Iterator[Dotted]:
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
