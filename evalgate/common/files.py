"""Reading the files that users write, and writing ours whole or not at all."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

from evalgate.common.errors import Location, UsageError

MAX_FILE_BYTES = 64 * 2**20
STATE_DIR = Path(".evalgate")


def display(path: Path) -> str:
    """A path as reports show it: relative to the working directory, with forward slashes."""
    try:
        return Path(os.path.relpath(path)).as_posix()
    except ValueError:  # on another Windows drive
        return path.as_posix()


def read_bytes(path: Path, where: Location | None = None) -> bytes:
    """A file of the user's. `where` is the place that names it."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {display(path)}: {getattr(error, 'strerror', error)}", where) from None
    return within_limit(data, path, where)


def within_limit(data: bytes, path: Path, where: Location | None) -> bytes:
    if len(data) > MAX_FILE_BYTES:
        raise UsageError(f"{display(path)} is over the limit of 64 MiB for one file; split it", where)
    return data


def decode(data: bytes, file: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        where = Location(file, data.count(b"\n", 0, error.start) + 1)
        raise UsageError(
            f"expected UTF-8 text, got byte {error.object[error.start]:#x}; save the file as UTF-8", where
        ) from None


def read_text(path: Path, where: Location | None = None) -> str:
    return decode(read_bytes(path, where), display(path))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file under another name and then rename it, so that no reader ever sees half of it."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    except BaseException as error:
        with suppress(OSError):
            partial.unlink()
        if isinstance(error, OSError):
            error.filename = display(path)
        raise


def state_dir() -> Path:
    """The working directory's `.evalgate/`, made on first use and ignored by git."""
    if not (ignore := STATE_DIR / ".gitignore").is_file():
        STATE_DIR.mkdir(exist_ok=True)
        ignore.write_text("*\n")
    return STATE_DIR


@cache
def lock_folder(path: Path) -> bool:
    """Whether this process has the folder to itself, from now until it ends. Windows has no such lock."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(os.open(path, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:  # any other failure means that the file system has no locks
            return not isinstance(error, BlockingIOError)
    return True
