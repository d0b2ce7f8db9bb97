"""Finds a suite's config at the base revision, wherever it was then and whatever the suite was called."""

import re
from contextlib import suppress
from pathlib import Path

from evalgate.common.errors import UsageError
from evalgate.common.files import decode
from evalgate.suite.config import Config, find_config, read_block
from evalgate.suite.loader import load_suite
from evalgate.suite.source import Source
from evalgate.suite.trees import Revision, Tree

_EVALS_KEY = re.compile(r"""(?:^|[{,])[ \t]*["']?evals["']?[ \t]*:""", re.MULTILINE)


def former_path(new: Config, checkout: Tree, revision: Revision, was_at: Path | None = None) -> Path | None:
    """The config's path at the base revision, or None for a new suite. `was_at` is the path that the baseline gives."""
    for known in (new.path, was_at):
        if known and (path := find_config(known, revision)) and _has_evals_key(path, revision):
            return path
    inputs, likeness = _inputs(new.path, checkout), {}
    for file in sorted(revision.files):
        if file.endswith((".yaml", ".yml")) and (old := _config(revision.top / file, revision)):
            is_gone, is_namesake = not _has_evals_key(old.path, checkout), old.name == new.name
            # A config that still exists is another suite, unless this one shares its name and some of its cases.
            if (is_gone or is_namesake) and ((shared := len(inputs & _inputs(old.path, revision))) or is_gone):
                likeness[old.path] = shared, is_gone, is_namesake
    return max(likeness, key=likeness.__getitem__, default=None)


def former_config(new: Config, checkout: Tree, revision: Revision) -> Config | None:
    path = former_path(new, checkout, revision)
    return _config(path, revision) if path else None


def _config(path: Path, tree: Tree) -> Config | None:
    with suppress(UsageError):  # such as a workflow that has a job named `evals`
        source = Source(tree, path.parent)
        return Config.read(path, read_block(path, source), source) if _has_evals_key(path, tree) else None
    return None


def _inputs(path: Path, tree: Tree) -> set[str]:
    with suppress(UsageError):
        return {case.fingerprint() for case in load_suite(path, tree).cases}
    return set()


def _has_evals_key(path: Path, tree: Tree) -> bool:
    with suppress(UsageError):
        return tree.exists(path) and bool(_EVALS_KEY.search(decode(tree.read(path), path.name)))
    return False
