"""The revision that a change is compared with, read through the API: the checkout is shallow, and may have no git."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from evalgate.common.errors import UsageError
from evalgate.common.files import read_bytes
from evalgate.github.client import GitHub
from evalgate.github.event import Event
from evalgate.github.transport import GitHubError
from evalgate.suite.trees import Revision


def base_commit(github: GitHub, event: Event) -> str:
    """For a pull request, the merge commit's first parent: the base in the payload can lag behind it."""
    if event.head:
        parents: list[str] = [parent["sha"] for parent in github.get(f"git/commits/{event.sha}")["parents"]]
        if parents[1:] == [event.head]:
            return parents[0]
    return event.previous or event.sha


def api_revision(github: GitHub, commit: str, top: Path) -> Revision:
    """`top` is the checkout's root."""
    blobs = dict(_blobs(github, commit))

    def fetch(file: str) -> bytes:
        # Most files are unchanged, and the checkout's copy saves a request.
        with suppress(UsageError):
            data = read_bytes(top / file)
            if hashlib.sha1(b"blob %d\0%s" % (len(data), data), usedforsecurity=False).hexdigest() == blobs[file]:
                return data
        return github.raw(f"contents/{quote(file)}", ref=commit)

    return Revision(commit[:7], top, blobs, fetch)


def _blobs(github: GitHub, tree: str, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each file's path and hash. A tree too large for one reply is read a folder at a time."""
    listing = github.get(f"git/trees/{tree}", recursive="1")
    if by_folder := listing.get("truncated"):
        listing = github.get(f"git/trees/{tree}")
        if listing.get("truncated"):
            raise GitHubError(f"the folder /{prefix} has more files than GitHub will list")
    for entry in listing["tree"]:
        if entry["type"] == "blob":
            yield prefix + entry["path"], entry["sha"]
        elif entry["type"] == "tree" and by_folder:
            yield from _blobs(github, entry["sha"], f"{prefix}{entry['path']}/")
