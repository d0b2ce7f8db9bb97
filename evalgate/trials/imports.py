"""The project's modules that a run's agent imported. Under `watch`, its replies hold only while they are unchanged."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from evalgate.common.project import file_digest, folders_up_to_the_top
from evalgate.record.run import Run
from evalgate.suite.loader import Suite
from evalgate.suite.source import digest
from evalgate.trials.watch import files_of_module, own_files, taken_out, with_imports
from evalgate.weakening.scorers import functions_of

_NO_ONE_VERSION = ""  # in place of a digest, so that no later file matches
_COMPUTED_IMPORTS = (b"import_module", b"__import__", b"pkgutil")


@contextmanager
def noting_imports(run: Run, suite: Suite, sources: Sequence[Run]) -> Iterator[set[str] | None]:
    """Yields a set for the workers' module files, and enters them in the run. It also holds replies of `sources`."""
    if not run.conditions.watched:
        yield None
        return
    loaded, root, began = set[str](), suite.config.root, time.time()
    try:
        yield loaded
    finally:
        digests = {}
        for file in _of_the_agent(set(_in_the_project(loaded, root)), suite) - taken_out(suite.config):
            written = file.stat().st_mtime
            if not run.started.timestamp() < written <= began:  # else the action built it, after it had looked
                version = _digest(file) if written <= began else None
                digests[Path(os.path.relpath(file, root)).as_posix()] = version or _NO_ONE_VERSION
        lists = [source.conditions.imported for source in sources]
        if None in lists:  # a killed run had this code, whose import statements say what it may have loaded
            lists = [each or _of_import_statements(digests, suite) for each in lists]
        run.conditions.imported = united([digests, *lists])


def _of_import_statements(loaded: Iterable[str], suite: Suite) -> dict[str, str] | None:
    root = suite.config.root
    files = with_imports([*(root / name for name in loaded), *own_files(suite.config)], root) - taken_out(suite.config)
    if _may_import_any(files):
        return None
    return {Path(os.path.relpath(file, root)).as_posix(): _digest(file) or _NO_ONE_VERSION for file in files}


def _may_import_any(files: Iterable[Path]) -> bool:
    sources = (file.read_bytes() for file in files if file.suffix == ".py")
    return any(word in source for source in sources for word in _COMPUTED_IMPORTS)


def united(lists: Iterable[dict[str, str] | None]) -> dict[str, str] | None:
    """The list of a run whose replies come from several. It is unknown if any of theirs is."""
    whole: dict[str, str] = {}
    for digests in lists:
        if digests is None:
            return None
        whole |= {name: each if whole.get(name, each) == each else _NO_ONE_VERSION for name, each in digests.items()}
    return dict(sorted(whole.items()))


def changed_modules(imported: dict[str, str], root: Path) -> list[str]:
    return [name for name, version in imported.items() if _digest(root / name) != version]


def code_digest(function: str, root: Path) -> str | None:
    """Of a function's module and the project's modules that it imports. None if it is not the project's."""
    files = with_imports(files_of_module(function, root), root)
    return digest(sorted(_digest(file) or "" for file in files)) if files else None


def _digest(file: Path) -> str | None:
    try:
        return file_digest(file).hex() if file.is_file() else None
    except OSError:
        return None


def _in_the_project(files: Iterable[str], root: Path) -> Iterator[Path]:
    top = folders_up_to_the_top(root)[-1]
    for name in files:
        file = Path(os.path.normpath(root / name))
        file = file if file.is_relative_to(top) else file.resolve()
        if file.is_relative_to(top) and file.is_file():
            folders = (top / each for each in file.relative_to(top).parents[:-1])
            if not any(each.name == "site-packages" or (each / "pyvenv.cfg").exists() for each in folders):
                yield file


def _of_the_agent(loaded: set[Path], suite: Suite) -> set[Path]:
    """Checks share the agent's worker, but an edit to one needs no new reply. A fixture counts for its own cases."""
    root = suite.config.root
    others = with_imports((file for name in functions_of(suite) for file in files_of_module(name, root)), root)
    its_own = loaded & with_imports([*(loaded - others), *own_files(suite.config)], root)
    return loaded if _may_import_any(its_own) else its_own
