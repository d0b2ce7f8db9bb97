"""Changes the user's files: the suite is loaded as it will be, and then each file is replaced whole."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from evalgate.common.errors import Location, UsageError
from evalgate.common.files import display, replacing
from evalgate.suite.trees import Disk, Revision


class Preview(Disk):
    """The disk as it will be."""

    def __init__(self, pending: dict[Path, bytes], top: Path) -> None:
        contents = {path.relative_to(top).as_posix(): content for path, content in pending.items()}
        self._new = Revision("the draft", top, contents, contents.__getitem__)

    def exists(self, path: Path) -> bool:
        return self._new.exists(path) or super().exists(path)

    def read(self, path: Path, where: Location | None = None) -> bytes:
        return self._new.read(path) if self._new.exists(path) else super().read(path, where)

    def glob(self, root: Path, pattern: str) -> list[Path]:
        found = [*super().glob(root, pattern), *self._new.glob(root, pattern)]
        return sorted({Path(os.path.normpath(path)) for path in found})

    def files_under(self, folder: Path) -> Iterator[str]:
        yield from {*super().files_under(folder), *self._new.files_under(folder)}


def write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(content)
            if path.exists():
                shutil.copymode(path, file.name)
    except OSError as error:
        raise UsageError(f"cannot write {display(path)}: {error.strerror}") from None
