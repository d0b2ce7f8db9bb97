"""Finds the user's functions, and gives each what its signature asks for."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Iterable
from importlib.machinery import SourceFileLoader
from inspect import Parameter, iscoroutinefunction, signature
from typing import Any

from .faults import Refusal

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD, Parameter.VAR_POSITIONAL)
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def use_project_folder() -> None:
    """Import from the working directory, and write no bytecode for the project's own files.

    Python tells stale bytecode by size and whole seconds, so a quick edit could otherwise be gated as the old code.
    """
    project = os.getcwd()  # noqa: PTH109 (pathlib is slow to import)
    sys.path.insert(0, project)
    write = SourceFileLoader.set_data

    def write_for_libraries(loader: SourceFileLoader, path: str, *args: Any, **kwargs: Any) -> None:
        if "site-packages" in path or not path.startswith(project + os.sep):
            write(loader, path, *args, **kwargs)

    SourceFileLoader.set_data = write_for_libraries  # type: ignore[assignment, method-assign]


class Function:
    def __init__(self, target: str) -> None:
        self._function = _find(*target.split(":"))
        parameters = list(signature(self._function).parameters.values())
        self._first = parameters[0] if parameters and parameters[0].kind in _POSITIONAL else None
        self._named = [parameter for parameter in parameters if parameter.kind not in _VARIADIC]
        self._takes_all = any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters)

    @property
    def is_async(self) -> bool:
        return iscoroutinefunction(self._function)

    def require_parameters(self, names: Iterable[str]) -> None:
        """A misspelt name under `with` would leave the parameter at its default."""
        known = [parameter.name for parameter in self._named]
        for name in names:
            if name not in known and not self._takes_all:
                giver = "`run.messages`" if name == "messages" else "`with`"
                raise Refusal(f"has no parameter `{name}`, which {giver} gives it; it has: {', '.join(known)}")

    def call(self, args: list[Any], fields: dict[str, Any], on_request: dict[str, Any]) -> Any:
        """A parameter that is named after a field gets it. Failing that, the first one gets `args`."""
        offered = {**fields, **on_request}
        args = list(args) if self._first and self._first.name not in offered else []
        unfilled = self._named[1:] if args and self._first in self._named else self._named
        kwargs = dict(fields) if self._takes_all else {}
        for parameter in unfilled:
            if parameter.name not in offered:
                if parameter.default is Parameter.empty:
                    raise Refusal(_no_such_field(parameter.name, list(offered)))
            elif parameter.kind is Parameter.POSITIONAL_ONLY:
                args.append(offered[parameter.name])
            else:
                kwargs[parameter.name] = offered[parameter.name]
        return self._function(*args, **kwargs)


def _no_such_field(name: str, fields: list[str]) -> str:
    if name == "fixture":
        return "needs `fixture`, but none ran (`grade` runs none); set `fixture:`, or give the parameter a default"
    if name == "judge":
        return "needs `judge`, which only a custom check can get; if it is one, add `judge: true` beside `function`"
    return f"needs `{name}`, which is not a field; give it a default, or use one of: {', '.join(fields)}"


def _find(module: str, path: str) -> Any:
    try:
        found: Any = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if f"{module}.".startswith(f"{error.name}."):
            raise Refusal(
                f"there is no module `{error.name}` in {sys.path[0]} or installed for {sys.executable}; "
                "write the module as you would import it from the config's folder"
            ) from None
        error.msg += f" (for {sys.executable}; install it there, or set `interpreter`)"
        raise
    for name in path.split("."):
        if not hasattr(found, name):
            known = [key for key in dir(found) if not key.startswith("_") and callable(getattr(found, key, None))]
            where = getattr(found, "__file__", None) or type(found).__name__
            raise Refusal(f"{where} has no `{name}`; it has: {', '.join(known[:40]) or 'no functions'}")
        found = getattr(found, name)
    if not callable(found):
        raise Refusal(f"expected a function, got a {type(found).__name__}")
    return found
