"""The files that a list of patterns in gitignore's syntax selects.

They are read from the disk and not from git, which the Docker action lacks. So a file that git ignores counts too,
and a build's output or a local prompt cannot change unseen.
"""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from evalgate.common.project import is_ignored

_LEADING_DOTS = re.compile(r"(\.\.?(/|$))*")
_LITERAL_FOLDERS = re.compile(r"([^*?\[\\/]+/)*(?=.)")


class Matcher:
    """Patterns are relative to `root`, as in a .gitignore there, and may begin with `../`."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._files_under = cache(lambda folder: list(_walk(folder)))

    def files(self, pattern: str) -> set[Path]:
        """The files that the pattern selects. Raises `ValueError` if it is invalid."""
        from pathspec import GitIgnoreSpec

        rest = _LEADING_DOTS.sub("", pattern, count=1)
        base = Path(os.path.normpath(self._root / pattern.removesuffix(rest)))
        if rest != pattern:
            rest = f"/{rest or '**'}"
        spec = GitIgnoreSpec.from_lines([rest])
        folders = _LITERAL_FOLDERS.match(rest.lstrip("/"))
        candidates = self._files_under(base / (folders[0] if folders else ""))
        return {file for file in candidates if spec.match_file(file.relative_to(base))}


def _walk(top: Path) -> Iterator[Path]:
    """Links are followed, since the agent follows them."""
    for folder, folders, names in os.walk(top, followlinks=True):
        path = Path(folder)
        if _is_generated(names) or (path.is_symlink() and _leads_back(path)):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not is_ignored(name, "watch")]
        yield from (path / name for name in names if not is_ignored(name, "watch") and (path / name).is_file())


def _is_generated(names: list[str]) -> bool:
    """A virtual environment, or a run folder."""
    return "pyvenv.cfg" in names or ("trials.jsonl" in names and "run.json" in names)


def _leads_back(link: Path) -> bool:
    return any(parent.resolve().is_relative_to(link.resolve()) for parent in link.parents)
