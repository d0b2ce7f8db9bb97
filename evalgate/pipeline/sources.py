"""A digest of the agent's code and prompts as they lie on disk, so that one run never holds trials of two agents."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from evalgate.record.folder import RUN_FILE

# Of the files that git does not track, only these count: an agent may well keep logs and state beside its code.
_SOURCE = re.compile(
    r"\.(py|[cm]?[jt]sx?|rb|go|rs|java|kt|cs|php|sh|md|jinja2?|j2)$|prompt|instruction|system", re.IGNORECASE
)
_NOT_THE_PROJECTS = re.compile(r"\..+|node_modules|site-packages|__pycache__|venv")
_MOST_FOLDERS, _MOST_FILES, _MOST_BYTES = 500, 5000, 2**20


def digest_of_changes(root: Path, edited: Iterable[str], untracked: Iterable[str]) -> str:
    """For a repository at `root`, from the paths that git lists."""
    sources = (name for name in untracked if _is_source(name))
    return _digest(root, [*edited, *islice(sources, _MOST_FILES)])


def digest_of_folder(root: Path) -> str:
    """For a project that is not in git."""
    return _digest(root, islice(filter(_is_source, _files_below(root)), _MOST_FILES))


def _is_source(name: str) -> bool:
    return bool(_SOURCE.search(name)) and not any(map(_NOT_THE_PROJECTS.fullmatch, name.split("/")[:-1]))


def _files_below(root: Path) -> Iterator[str]:
    for folder, folders, files in islice(os.walk(root), _MOST_FOLDERS):
        folders[:] = sorted(name for name in folders if not _NOT_THE_PROJECTS.fullmatch(name))
        prefix = Path(folder).relative_to(root).as_posix()
        yield from (name if prefix == "." else f"{prefix}/{name}" for name in sorted(files))


def _digest(root: Path, names: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for name in sorted(name for name in names if not _is_a_runs_file(name)):
        digest.update(os.fsencode(name) + b"\0")
        with suppress(OSError):  # one that is gone counts by its name alone
            if (root / name).is_file():
                with (root / name).open("rb") as file:
                    digest.update(hashlib.sha256(file.read(_MOST_BYTES)).digest())
    return digest.hexdigest()[:16]


def _is_a_runs_file(name: str) -> bool:
    parts = name.split("/")
    return any(RUN_FILE.fullmatch("/".join(parts[-depth:])) for depth in (1, 2))
