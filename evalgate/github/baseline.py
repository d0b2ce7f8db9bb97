"""What a change is compared with: the baseline among the artifacts, and the base revision through the API."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise
from pathlib import Path
from urllib.parse import quote

from evalgate.common.errors import RunError, UsageError
from evalgate.common.files import read_bytes
from evalgate.github.artifacts import MAX_PAGES, Artifact, DownloadedRun, Name, can_be_baseline, entries_of, usable
from evalgate.github.client import GitHub, GitHubError
from evalgate.github.event import BASE_EVENTS, Event
from evalgate.record.folder import StoredRun, file_name
from evalgate.record.run import Run
from evalgate.suite.trees import Revision


def base_commit(github: GitHub, event: Event) -> str:
    """For a pull request, the merge commit's first parent: the base in the payload can lag behind it."""
    if event.head:
        parents: list[str] = [parent["sha"] for parent in github.get(f"git/commits/{event.sha}")["parents"]]
        if parents[1:] == [event.head]:
            if _is_of_a_former_base(github, event, parents[0]):
                raise RunError(
                    f"expected this pull request merged into {event.branch}, got it merged into its former base, "
                    f"at {parents[0][:7]}; push a commit to it, so that GitHub merges it anew"
                )
            return parents[0]
    return event.previous or event.sha


def _is_of_a_former_base(github: GitHub, event: Event, commit: str) -> bool:
    """After a change of base, GitHub may keep the old merge commit until the next push."""
    try:
        if github.get(f"compare/{quote(event.branch or '')}...{commit}", per_page="1")["ahead_by"] == 0:
            return False
    except GitHubError as error:
        if error.status != 404:  # the branch is gone
            raise
    return any(entry["event"] == "base_ref_changed" for entry in github.items(f"issues/{event.pull_request}/events"))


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


_SPELLINGS = 3  # a failed upload can keep a name reserved


def find_baseline(
    github: GitHub, *, suite: str, config: Path, branch: str, commit: str, this_run: int, scratch: Path
) -> tuple[StoredRun, str] | None:
    """The suite's newest base run at `commit` or else its nearest ancestor, and the commit of that run.

    Its files can be read for as long as the folder `scratch` lasts.
    """
    name = Name(file_name(suite), "base")
    seen: set[int | None] = {this_run, None}
    for lead in _nearest_first(github, name, branch, commit):
        if lead.workflow_run not in seen:
            seen.add(lead.workflow_run)
            for stored in _base_runs(github, lead, scratch):
                run = stored.run
                if run.suite == suite and can_be_baseline(run) and not _of_another_config(run, config):
                    return stored, lead.commit or commit
    return None


def _nearest_first(github: GitHub, name: Name, branch: str, commit: str) -> Iterator[Artifact]:
    """Listings have no promised order, so the search is cut short only at the commit itself, if the newest come first.

    A scheduled run adds a newer baseline to a commit, and the older one must not be taken for coming first.
    """
    by_commit: dict[str | None, list[Artifact]] = defaultdict(list)

    def newest_first(at: str) -> list[Artifact]:
        return sorted(by_commit.pop(at, []), key=lambda artifact: artifact.id, reverse=True)

    for spelling in islice(name.spellings(), _SPELLINGS):
        for page in islice(github.pages("actions/artifacts", "artifacts", name=spelling), MAX_PAGES):
            for artifact in usable(page):
                if artifact.branch == branch and not artifact.from_fork:
                    by_commit[artifact.commit].append(artifact)
            if all(one["id"] > following["id"] for one, following in pairwise(page)):
                yield from newest_first(commit)
        yield from newest_first(commit)
    if by_commit:
        for ancestor in ancestors(github, commit):
            yield from newest_first(ancestor)


def find_accepted_run(github: GitHub, *, like: Run, head: str, commit: str, scratch: Path) -> StoredRun | None:
    """The accepted run of the pull request that ended at `head`, if it tested the very files of the merge `commit`."""

    def tree(of: str) -> object:
        return github.get(f"git/commits/{of}")["tree"]["sha"]

    listings = (
        github.items("actions/artifacts", "artifacts", max_pages=1, name=spelling)
        for spelling in islice(Name(file_name(like.suite), "run").spellings(), _SPELLINGS)
    )
    own = (each for each in usable(chain(*listings)) if each.commit in (head, commit) and not each.from_fork)
    for artifact in islice(own, _SPELLINGS):
        stored = DownloadedRun(github, artifact, scratch)
        run, tested = stored.run, stored.run.conditions.commit
        is_ours = (run.suite, run.conditions.config) == (like.suite, like.conditions.config)
        is_whole = run.kind == "run" and run.verdict in ("pass", "fail") and run.baseline
        if is_ours and is_whole and run.policy.accepts("regression") and tested and tree(tested) == tree(commit):
            return stored
    return None


def ancestors(github: GitHub, commit: str) -> Iterator[str]:
    """The commit and those before it, newest first."""
    return (entry["sha"] for entry in github.items("commits", max_pages=MAX_PAGES, sha=commit))


def _base_runs(github: GitHub, lead: Artifact, scratch: Path) -> Iterator[StoredRun]:
    """The base runs that the artifact's workflow run stored under its name or a numbered variant, newest first."""
    # A pull request from the base branch into another has the same branch and repository.
    if github.get(f"actions/runs/{lead.workflow_run}")["event"] not in BASE_EVENTS:
        return
    for artifact in usable(entries_of(github, lead.workflow_run)):
        if artifact.name == lead.name:
            try:
                yield DownloadedRun(github, artifact, scratch)
            except GitHubError as error:
                if error.status != 410:  # expired since it was listed
                    raise
            except RunError as error:
                raise RunError(f"{error}. To go on from an older baseline, delete that artifact") from None


def _of_another_config(run: Run, config: Path) -> bool:
    """Whether the run is of another suite with the same name. If its config is gone, it is this suite, moved."""
    theirs = Path(run.conditions.config)
    return theirs.is_file() and theirs.resolve() != config.resolve()
