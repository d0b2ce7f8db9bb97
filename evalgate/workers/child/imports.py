"""Adapts a module when the user's code imports it, so that the worker itself loads none that is not used."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import ModuleSpec
from typing import Any

Patch = Callable[[Any], None]

_patches: dict[str, Patch] = {}


def when_imported(name: str, patch: Patch) -> None:
    if name in sys.modules:
        patch(sys.modules[name])
    else:
        _patches[name] = patch


class _Finder:
    def find_spec(self, name: str, *where: Any) -> ModuleSpec | None:
        if name not in _patches:
            return None
        # Other libraries wrap the import of the same modules, and ask every finder again as they do.
        patch = _patches.pop(name)
        try:
            specs = (finder.find_spec(name, *where) for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, specs), None)
        finally:
            _patches[name] = patch
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, patch)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any, patch: Patch) -> None:
        self._loader, self._patch = loader, patch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        with suppress(AttributeError):  # it is the project's own module of that name, or a release that is too old
            self._patch(module)


sys.meta_path.insert(0, _Finder())
