"""The folder that a trial's agent works in."""

import asyncio
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from evalgate.common.errors import CallError
from evalgate.suite.cases import Input
from evalgate.suite.folders import Folder


@contextmanager
def temporary_workspace(name: str | None = None) -> Iterator[Path]:
    """A fresh folder that is removed afterwards. It takes `name`, that of a recorded workspace, if that is free."""
    with TemporaryDirectory(prefix="evalgate-", ignore_cleanup_errors=True) as folder:
        fresh = Path(folder).resolve()
        if not (name and re.fullmatch(r"evalgate-\w+", name) and _make(named := fresh.with_name(name))):
            yield fresh
            return
        try:
            yield named
        finally:
            with suppress(OSError):
                named.rename(fresh / name)  # move it inside the temporary directory, which removes it


def _make(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(0o700)
        return True
    return False


async def fill_workspace(workspace: Path, given: Input) -> None:
    if given.folder:
        await asyncio.to_thread(_copy, given.folder, workspace)  # in a thread, to spare other trials' timings
    for name, text in (given.files or {}).items():
        with _writing(workspace, name) as path:
            path.write_bytes(text.encode())


def _copy(folder: Folder, workspace: Path) -> None:
    for name in folder.files:
        with _writing(workspace, name) as path:
            shutil.copyfile(folder.path / name, path)
            path.chmod((folder.path / name).stat().st_mode | stat.S_IWUSR)  # a checkout may be read-only


@contextmanager
def _writing(workspace: Path, name: str) -> Iterator[Path]:
    path = workspace / name
    if not path.resolve().is_relative_to(workspace):
        raise CallError(f"a link that the agent made leads `{name}` out of the workspace")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield path
    except OSError as error:
        raise CallError(f"cannot write `{name}` into the workspace: {error.strerror}") from None
