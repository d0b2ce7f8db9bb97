"""A digest of the agent's code and prompts as they lie on disk, so that one run never holds trials of two agents."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from evalgate.common.files import MAX_FILE_BYTES
from evalgate.common.project import file_digest, is_ignored
from evalgate.record.folder import FILES, RUN_FILE, RunFolder

# Of the files that git does not track, only these count: an agent may well keep logs and state beside its code.
_SOURCE = re.compile(
    r"\.(py|[cm]?[jt]sx?|rb|go|rs|java|kt|cs|php|sh|md|jinja2?|j2)$|prompt|instruction|system", re.IGNORECASE
)
_MOST_FOLDERS, _MOST_FILES = 500, 5000


def digest_of_changes(root: Path, edited: Iterable[str], untracked: Iterable[str]) -> str:
    """For a repository at `root`, from the paths that git lists."""
    sources = (name for name in untracked if _is_source(name))
    return _digest(root, [*edited, *islice(sources, _MOST_FILES)])


def digest_of_folder(root: Path) -> str:
    """For a project that is not in git."""
    return _digest(root, islice(filter(_is_source, _files_below(root)), _MOST_FILES))


def _is_source(name: str) -> bool:
    return bool(_SOURCE.search(name)) and not any(is_ignored(folder, "sources") for folder in name.split("/")[:-1])


def _files_below(root: Path) -> Iterator[str]:
    for folder, folders, files in islice(os.walk(root), _MOST_FOLDERS):
        folders[:] = sorted(name for name in folders if not is_ignored(name, "sources"))
        prefix = Path(folder).relative_to(root).as_posix()
        yield from (name if prefix == "." else f"{prefix}/{name}" for name in sorted(files))


def _digest(root: Path, names: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for name in sorted(name for name in names if not _is_a_runs_file(root / name)):
        digest.update(os.fsencode(name) + b"\0")
        with suppress(OSError):  # one that is gone counts by its name alone
            if (root / name).is_file():
                digest.update(_version_of(root / name))
    return digest.hexdigest()[:16]


def _version_of(path: Path) -> bytes:
    """A huge file would take too long to read, so any write to it counts as a change."""
    if (status := path.stat()).st_size > MAX_FILE_BYTES:
        return f"{status.st_size} {status.st_mtime_ns}".encode()
    return file_digest(path)


def _is_a_runs_file(path: Path) -> bool:
    if path.name == "junit.xml":  # `--junit` writes it outside the run's folder too
        return True
    with suppress(OSError):
        if path.name in FILES:
            return _holds_a_run(path.parent)
        if RUN_FILE.fullmatch(f"{path.parent.name}/{path.name}") and _holds_a_run(path.parent.parent):
            # With `--out .`, the project's own cases share that folder.
            return not path.is_file() or _is_a_cases_result(path)
    return False


def _holds_a_run(path: Path) -> bool:
    folder = RunFolder(path)
    return folder.trials_jsonl.is_file() and (folder.run_json.is_file() or folder.retired_json.is_file())


def _is_a_cases_result(path: Path) -> bool:
    with path.open("rb") as file:
        return b"".join(file.read(64).split()).startswith(b'{"result":{"name":')
