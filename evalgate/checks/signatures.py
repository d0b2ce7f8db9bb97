"""Reads a custom check's signature from its source, since a run has to know its needs before any code is imported."""

import ast
import warnings
from functools import lru_cache
from pathlib import Path
from typing import Protocol

from evalgate.common.project import module_files, module_folders


class Files(Protocol):
    def exists(self, path: Path) -> bool: ...

    def read(self, path: Path) -> bytes: ...


def takes(parameter: str, function: str, root: Path, files: Files) -> bool:
    """Whether the function has this parameter. False if its source is not found in the project."""
    module, _, name = function.partition(":")
    file = next(module_files(module, module_folders(root), files.exists), None)
    return file is not None and name.rpartition(".")[2] in _functions_that_take(parameter, files.read(file))


@lru_cache(maxsize=64)
def _functions_that_take(parameter: str, source: bytes) -> frozenset[str]:
    try:
        with warnings.catch_warnings(action="ignore"):  # the user's code may have invalid escapes
            nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError, RecursionError):
        return frozenset()
    functions = (node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    return frozenset(function.name for function in functions if _has_room_for(parameter, function.args))


def _has_room_for(name: str, signature: ast.arguments) -> bool:
    """Whether it is a parameter to fill in. A `judge` with a default other than None is the user's own, and is left."""
    positional = [*signature.posonlyargs, *signature.args]
    defaults = [*[None] * (len(positional) - len(signature.defaults)), *signature.defaults, *signature.kw_defaults]
    return any(
        parameter.arg == name and (name != "judge" or default is None or ast.unparse(default) == "None")
        for parameter, default in zip([*positional, *signature.kwonlyargs], defaults, strict=True)
    )
