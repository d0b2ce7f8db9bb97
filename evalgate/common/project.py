"""A user's project on disk: its folders, the names that are no part of it, its modules' files, and their digests."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal, TypeAlias

from evalgate.common.files import STATE_DIR

# A case's `folder`, the files under `watch`, and the sources that must not change within one run.
Listing: TypeAlias = Literal["folder", "watch", "sources"]

# Stored runs hold digests of these listings, so a change here makes an untouched project look edited.
_IGNORED: dict[str, tuple[Listing, ...]] = {
    # Tools leave these behind.
    rf"\.git|{re.escape(STATE_DIR.name)}|__pycache__|\.pytest_cache|\.DS_Store": ("folder", "watch", "sources"),
    # A workspace may need these. `watch` sees installed packages through the lock files.
    r"node_modules|\.(mypy|ruff)_cache": ("watch", "sources"),
    r".*\.egg-info": ("watch",),
    # A pattern under `watch` may well name a hidden folder, such as `.claude/`.
    r"\..+|site-packages|venv": ("sources",),
}


def is_ignored(name: str, listing: Listing) -> bool:
    """Whether the listing leaves out a file or folder of this name."""
    return any(listing in listings and re.fullmatch(pattern, name) for pattern, listings in _IGNORED.items())


def file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def module_files(module: str, folders: Iterable[Path], exists: Callable[[Path], bool]) -> Iterator[Path]:
    """The files that may be the module, the one that Python would prefer first. Nothing is imported to find out."""
    stem = module.replace(".", "/")
    return filter(exists, (folder / f"{stem}{ending}" for folder in folders for ending in ("/__init__.py", ".py")))


def module_folders(root: Path) -> list[Path]:
    """Where the project's top-level modules may be, the nearest to the config's folder first."""
    return [base / below for base in folders_up_to_the_top(root) for below in ("", "src")]


def folders_up_to_the_top(root: Path) -> list[Path]:
    """From the config's folder to the repository's root; the folder alone outside a repository."""
    upwards = [root, *root.parents]
    depth = next((depth for depth, folder in enumerate(upwards) if _is_top(folder)), 0)
    return upwards[: depth + 1]


def _is_top(folder: Path) -> bool:
    """A checkout that was made without git has no .git."""
    return (folder / ".git").exists() or (folder / ".github" / "workflows").is_dir()
