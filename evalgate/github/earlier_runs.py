"""The artifacts that this workflow stored for this pull request's commit.

Anyone can upload anything under any name, so where one came from is taken from GitHub's records, never from its files.
"""

from datetime import datetime, timedelta
from typing import Any, NamedTuple

from evalgate.common.errors import RunError
from evalgate.github.artifacts import Artifact, Name, entries_of, usable
from evalgate.github.client import GitHub
from evalgate.github.event import Event
from evalgate.github.label import runs_of

_MOST_RUNS = 20
_START_DELAY = timedelta(minutes=1)  # from an event to the workflow run that it starts


class Earlier(NamedTuple):
    artifact: Artifact
    attempts: int  # of its workflow run
    was_cut_short: bool


def earlier_artifacts(github: GitHub, event: Event, name: Name) -> list[Earlier]:
    """Newest first. Raises `RunError` if they may have been made for another pull request or base."""
    pull = github.get(f"pulls/{event.pull_request}")
    workflow = github.get(f"actions/runs/{event.run_id}")["workflow_id"]
    runs = {
        run["id"]: run
        for run in runs_of(github, pull)
        if (run["head_sha"], run["workflow_id"]) == (event.head, workflow) and run["id"] != event.run_id
    }
    found = [
        Earlier(artifact, run["run_attempt"], run["conclusion"] not in (None, "success", "failure"))
        for run in (runs[number] for number in sorted(runs)[-_MOST_RUNS:])
        for artifact in usable(entries_of(github, run["id"]))
        if artifact.name._replace(attempt=1) == name and not artifact.from_fork
    ]
    if found:
        _require_one_base(github, pull, since=min(_time(run["created_at"]) for run in runs.values()))
    return sorted(found, key=lambda each: each.artifact.id, reverse=True)


def _require_one_base(github: GitHub, pull: Any, since: datetime) -> None:
    """GitHub does not record a run's base, and a base of the author's own could have brought another workflow file."""
    for entry in github.items(f"issues/{pull['number']}/events"):
        if entry["event"] == "base_ref_changed" and _time(entry["created_at"]) > since - _START_DELAY:
            raise RunError("the pull request has had another base since this commit was pushed")
    owner, head = github.repository.partition("/")[0], pull["head"]
    for other in github.items("pulls", head=f"{owner}:{head['ref']}", state="all"):
        is_past = other["closed_at"] and _time(other["closed_at"]) < since - _START_DELAY
        if other["number"] != pull["number"] and not is_past:
            raise RunError(f"pull request {other['number']} is from the same branch")


def is_the_same_merge(github: GitHub, one: str, other: str) -> bool:
    """GitHub may make the test merge of one head and base anew."""

    def made_of(sha: str) -> object:
        commit = github.get(f"git/commits/{sha}")
        return commit["tree"]["sha"], [parent["sha"] for parent in commit["parents"]]

    return one == other or made_of(one) == made_of(other)


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text)
