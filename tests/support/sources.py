"""The repository as others get it."""

import shutil
import subprocess

from support.project import REPO


def copy_sources(folder):
    """The work tree, without .git and what git ignores."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=REPO, text=True).split("\0"):
        if (REPO / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPO / name, folder / name)
    return folder
