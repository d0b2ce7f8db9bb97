"""A folder of the repository that a trial's workspace starts as a copy of."""

from pathlib import Path
from typing import Any, NamedTuple, cast

from pydantic import ValidationInfo

from evalgate.common.errors import UsageError
from evalgate.common.files import display
from evalgate.common.project import is_ignored
from evalgate.common.text import quote
from evalgate.suite.source import Source, digest

MAX_FILES = 10_000


class Folder(NamedTuple):
    path: Path
    files: tuple[str, ...]  # relative to it
    digest: str


def read_folder(name: Any, info: ValidationInfo) -> Folder:
    if not isinstance(name, str) or not name.strip():
        raise ValueError(f"expected the path of a folder, got {quote(name, 60)}")
    source = cast(Source, info.context)
    if name not in source.folders:
        try:
            source.folders[name] = _read(source.root / name, source)
        except UsageError as error:
            raise ValueError(str(error)) from None
    return source.folders[name]


def _read(path: Path, source: Source) -> Folder:
    files = []
    for file in source.tree.files_under(path):
        if not any(is_ignored(name, "folder") for name in file.split("/")):
            files.append(file)
        if len(files) > MAX_FILES:
            raise UsageError(f"{display(path)} is over the limit of {MAX_FILES:,} files; build it in a `fixture`")
    if not files:
        raise UsageError(f"there is no folder {display(path)} with a file in it (paths are relative to the config)")
    for file in (files := sorted(files)):
        if not source.tree.exists(path / file):
            raise UsageError(f"expected a file, or a link to one, at {display(path / file)}; put a copy there")
        source.read(path / file)
    return Folder(path, tuple(files), digest({file: source.digests[path / file] for file in files}))
