"""Finds the baseline among the repository's artifacts."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from evalgate.common.errors import RunError
from evalgate.github.artifacts import MAX_PAGES, Artifact, DownloadedRun, entries_of, usable
from evalgate.github.client import GitHub
from evalgate.github.event import BASE_EVENTS
from evalgate.github.names import Name, can_be_baseline
from evalgate.github.transport import GitHubError
from evalgate.record.folder import file_name
from evalgate.record.run import Run
from evalgate.record.stored_run import StoredRun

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
    """Listings have no promised order, so only a match of the commit itself can cut the search short."""
    by_commit: dict[str | None, list[Artifact]] = defaultdict(list)
    for spelling in islice(name.spellings(), _SPELLINGS):
        for page in islice(github.pages("actions/artifacts", "artifacts", name=spelling), MAX_PAGES):
            for artifact in usable(page):
                if artifact.branch == branch and not artifact.from_fork:
                    by_commit[artifact.commit].append(artifact)
            yield from by_commit.pop(commit, [])
    if by_commit:
        for ancestor in ancestors(github, commit):
            yield from sorted(by_commit.pop(ancestor, []), key=lambda artifact: artifact.id, reverse=True)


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
