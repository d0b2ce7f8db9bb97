"""Where a suite's files are read from: the disk, or a revision of the repository."""

import glob
import os
import posixpath
import subprocess
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Protocol

from evalgate.common.errors import Location, UsageError
from evalgate.common.files import display, read_bytes, within_limit


class Tree(Protocol):
    def exists(self, path: Path) -> bool: ...

    def read(self, path: Path, where: Location | None = None) -> bytes: ...

    def glob(self, root: Path, pattern: str) -> list[Path]: ...

    def files_under(self, folder: Path) -> Iterator[str]:
        """Their paths from the folder, hidden ones too. A link is listed, and never followed."""


class Disk:
    def exists(self, path: Path) -> bool:
        return os.path.isfile(path)  # noqa: PTH113 - unlike Path.is_file, it never raises

    def read(self, path: Path, where: Location | None = None) -> bytes:
        return read_bytes(path, where)

    def glob(self, root: Path, pattern: str) -> list[Path]:
        found = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207 - Path.glob refuses absolute patterns
        return sorted(root / name for name in found if self.exists(root / name))

    def files_under(self, folder: Path) -> Iterator[str]:
        for parent, folders, files in os.walk(folder):
            for name in (*files, *(name for name in folders if Path(parent, name).is_symlink())):
                yield Path(parent, name).relative_to(folder).as_posix()


@dataclass
class Revision:
    """The repository's files at one commit. They are only ever read, never run."""

    name: str  # as messages show it
    top: Path  # the checkout's root on the disk
    files: Collection[str]  # relative to `top`
    fetch: Callable[[str], bytes]
    caveat: str = ""  # why a difference from it may not be this change's doing

    def exists(self, path: Path) -> bool:
        return self._relative(path) in self.files

    def read(self, path: Path, where: Location | None = None) -> bytes:
        if not self.exists(path):
            raise UsageError(f"{display(path)} does not exist at {self.name}", where)
        return within_limit(self.fetch(self._relative(path)), path, where)

    def glob(self, root: Path, pattern: str) -> list[Path]:
        wanted = posixpath.normpath(posixpath.join(glob.escape(self._relative(root)), pattern)).split("/")
        return sorted(self.top / file for file in self.files if _matches(file.split("/"), wanted))

    def files_under(self, folder: Path) -> Iterator[str]:
        prefix = f"{self._relative(folder)}/".removeprefix("./")
        return (file.removeprefix(prefix) for file in self.files if file.startswith(prefix))

    def _relative(self, path: Path) -> str:
        relative = Path(os.path.relpath(path, self.top))
        if relative.parts[:1] == ("..",):
            raise UsageError(f"{display(path)} is outside the repository, so it cannot be compared with {self.name}")
        return relative.as_posix()


def _matches(parts: list[str], pattern: list[str]) -> bool:
    if not parts or not pattern:
        return parts == pattern
    visible = not parts[0].startswith(".") or pattern[0].startswith(".")
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or (
            visible and (_matches(parts[1:], pattern) or len(parts) == len(pattern) == 1)
        )
    return visible and fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def git_revision(ref: str) -> Revision:
    """Where the working directory's branch left `ref`, since what `ref` gained later was not removed by this one.

    Without a merge base it is `ref` itself, which can show too many weakenings but none too few.
    """

    def git(*args: str, stdin: bytes = b"") -> bytes:
        try:
            return subprocess.run(["git", *args], input=stdin, capture_output=True, check=True).stdout
        except (OSError, subprocess.CalledProcessError) as error:
            cause = error.stderr.decode(errors="replace").strip() if hasattr(error, "stderr") else error
            raise UsageError(
                f"cannot read the revision `{ref}` ({cause}); name a commit that this clone has, or fetch it first"
            ) from None

    commit = git("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").decode().strip()
    caveat = f"this clone has no merge base with {ref}, so this may be a change of {ref}'s; try `git fetch --unshallow`"
    for heads in (["HEAD", "MERGE_HEAD"], ["HEAD"]):  # during a merge, the files are those of both
        with suppress(UsageError):
            commit, caveat = git("merge-base", commit, *heads).decode().strip(), ""
            break
    top = Path(os.fsdecode(git("rev-parse", "--show-toplevel").strip()))
    files = set(os.fsdecode(git("ls-tree", "-rz", "--full-tree", "--name-only", commit)).split("\0")) - {""}

    def fetch(file: str) -> bytes:
        answer = git("cat-file", "--batch", "--follow-symlinks", stdin=os.fsencode(f"{commit}:{file}\n"))
        return answer.partition(b"\n")[2][:-1]

    return Revision(ref, top, files, fetch, caveat)
