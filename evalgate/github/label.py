"""The accept labels. Each is judged from GitHub's records each time, never from the payload, which a re-run replays."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import chain, takewhile
from typing import Any, NamedTuple, get_args
from urllib.parse import quote

from evalgate.github.baseline import ancestors
from evalgate.github.client import GitHub, GitHubError
from evalgate.github.event import Event, queued_pull_request, repository_id
from evalgate.record.run import Acceptable, Notice

LABEL = "evalgate:accept"
_KINDS: dict[str, Acceptable | None] = {LABEL: None} | {f"{LABEL}-{kind}": kind for kind in get_args(Acceptable)}
_START_DELAY = timedelta(minutes=1)  # from opening a pull request to its first workflow run
_MAX_PAGES = 3


class Acceptance(NamedTuple):
    granted: bool
    notice: Notice
    only: Acceptable | None = None


def granted(acceptances: Iterable[Acceptance]) -> tuple[bool, list[Acceptable]]:
    """Whether everything is accepted, and which single kinds are."""
    kinds = [each.only for each in acceptances if each.granted]
    return None in kinds, [kind for kind in kinds if kind]


def find_acceptances(github: GitHub, event: Event, since: str | None = None) -> list[Acceptance]:
    """One for each label on the event's pull request, and on those that the run holds beyond the commit `since`."""
    try:
        pulls = [github.get(f"pulls/{event.pull_request}")] if event.pull_request else []
        if since and since != event.sha and not event.head:
            pulls += _brought_in(github, event, since)
        distinct = {pull["number"]: pull for pull in pulls}.values()
        return [_assess(github, pull, label, event) for pull in distinct for label in _labels(pull)]
    except GitHubError as error:
        return [_refused(f"Could not check for the label `{LABEL}`: {error}")]


def _brought_in(github: GitHub, event: Event, since: str) -> Iterator[Any]:
    """The pull requests after `since`: ahead in the merge queue, or merged, though no base run may have finished."""
    # The queue is read first, so that an entry which is merged meanwhile is in one of the two lists.
    prefix = quote(f"heads/gh-readonly-queue/{event.branch}/")
    queue = github.get(f"git/matching-refs/{prefix}") if event.is_queued else []
    pulls = merged_with_a_label(github, event.branch or "")
    if pulls or queue:
        commits = set(takewhile(lambda commit: commit != since, ancestors(github, event.sha)))
        yield from (pull for pull in pulls if pull["merge_commit_sha"] in commits)
        ahead = (queued_pull_request(entry["ref"]) for entry in queue if entry["object"]["sha"] in commits)
        yield from (github.get(f"pulls/{number}") for number in ahead if number not in (None, event.pull_request))


def merged_with_a_label(github: GitHub, branch: str) -> list[Any]:
    query = {"base": branch, "state": "closed", "sort": "updated", "direction": "desc"}
    return [pull for pull in next(github.pages("pulls", **query)) if pull["merged_at"] and _labels(pull)]


def _labels(pull: Any) -> list[str]:
    return [label["name"] for label in pull["labels"] if label["name"].lower() in _KINDS]


def _assess(github: GitHub, pull: Any, label: str, event: Event) -> Acceptance:
    subject = f"The label `{label}` on pull request {pull['number']}"
    if event.head and event.head != pull["head"]["sha"]:
        return _refused(f"{subject} is not counted: this run is not of its latest commit.")
    timeline = list(github.items(f"issues/{pull['number']}/events"))
    labelled = (entry for entry in timeline if entry["event"] == "labeled")
    additions = [entry for entry in labelled if entry["label"]["name"].lower() == label.lower()]
    added: dict[str, Any] = max(additions, key=_time, default={})
    login = (added.get("actor") or {}).get("login")
    again = "Someone with write access can remove it and add it again."
    if not login or not _can_write(github, login):
        who = f"`{login}`, who added it, has no write access" if login else "GitHub does not say who added it"
        return _refused(f"{subject} is not counted: {who}. {again}")
    pushes = _pushes(github, pull, timeline)
    if pushes is None:
        return _refused(f"{subject} is not counted: no `pull_request` run shows when its last commit was pushed.")
    if all(push < _time(added) for push in pushes):
        return Acceptance(True, Notice(message=f"{subject} was added by `{login}`, and counts."), _KINDS[label.lower()])
    if event.head:
        with suppress(GitHubError):  # a fork's token cannot, and the label is void all the same
            github.write("DELETE", f"issues/{pull['number']}/labels/{quote(label)}")
            again = "Someone with write access can add it again."
    return _refused(f"{subject} was withdrawn by a later push or change of base. {again}")


def _can_write(github: GitHub, login: str) -> bool:
    try:
        return github.get(f"collaborators/{quote(login)}/permission")["permission"] in ("admin", "write")
    except GitHubError as error:
        if error.status == 404:
            return False
        raise


def _pushes(github: GitHub, pull: Any, timeline: list[Any]) -> list[datetime] | None:
    """The times of pushes since it was opened, among them the last; None if that one is unknown.

    A commit's dates are its author's to choose, so a push is dated by the first workflow run that it started.
    """
    head = pull["head"]
    runs = sorted(runs_of(github, pull), key=_time, reverse=True)
    latest = list(takewhile(lambda run: run["head_sha"] == head["sha"], runs))
    if not latest:
        return None
    # Another base makes it another change, as a push does.
    pushes = [_time(entry) for entry in timeline if entry["event"] in ("head_ref_force_pushed", "base_ref_changed")]
    # A label that came with the pull request is seconds older than its first run.
    opened_so = _time(latest[-1]) - _time(pull) < _START_DELAY and all(
        _time(run) < _time(pull) for run in runs[len(latest) :]
    )
    return pushes if opened_so else [*pushes, _time(latest[-1])]


def runs_of(github: GitHub, pull: Any) -> Iterator[Any]:
    """The pull request's workflow runs, possibly with duplicates.

    Both listings are read, because the filtered one reaches further back but comes from an index that can be days
    stale.
    """
    listing = partial(github.items, "actions/runs", "workflow_runs", max_pages=_MAX_PAGES)
    recent = takewhile(lambda run: _time(run) >= _time(pull), listing())
    origin = "pull_request", pull["head"]["ref"], repository_id(pull["head"]["repo"])
    for run in chain(recent, listing(event="pull_request", branch=pull["head"]["ref"])):
        if (run["event"], run["head_branch"], repository_id(run.get("head_repository"))) == origin:
            yield run


def _time(entry: Any) -> datetime:
    return datetime.fromisoformat(entry["created_at"])


def _refused(why: str) -> Acceptance:
    return Acceptance(False, Notice(message=why, level="warning"))
