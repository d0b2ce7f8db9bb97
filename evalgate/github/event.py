"""What started the workflow, and what follows from that."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

from evalgate.common.errors import UsageError
from evalgate.common.text import shorten
from evalgate.record.run import SUBJECT_CHARS

BASE_EVENTS = ("push", "schedule", "workflow_dispatch")
FORK = "a fork"
_HEADS = "refs/heads/"


@dataclass(frozen=True, kw_only=True)
class Event:
    name: str
    repository: str
    run_id: int
    attempt: int
    sha: str
    branch: str | None  # the one that was pushed or run, or that the change is to be merged into
    default_branch: str | None
    previous: str | None  # that branch's commit before the change, as far as the payload knows
    pull_request: int | None  # in the merge queue too
    head: str | None  # the pull request's own last commit
    is_about_a_label: bool = False  # one was added or removed
    subject: str | None = None  # of the commit, which only the payload of a push or of the merge queue describes
    author: str | None = None
    outsider: str | None  # whom the run comes from, if that denies it the repository's secrets

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> Self:
        name, ref = environ.get("GITHUB_EVENT_NAME", ""), environ.get("GITHUB_REF", "")
        if name == "pull_request_target":
            raise UsageError(
                "evalgate does not run on `pull_request_target`: it would either test none of the pull request's code, "
                "or hand that code your secrets. Use `pull_request`; for forks, see docs/github.md#forks"
            )
        payload = _payload(environ.get("GITHUB_EVENT_PATH"))
        branch, previous, number, head = _branch(ref), None, None, None
        if pull := payload.get("pull_request"):
            branch, previous = pull["base"]["ref"], pull["base"]["sha"]
            number, head = pull["number"], pull["head"]["sha"]
        elif group := payload.get("merge_group"):
            branch, previous = _branch(group["base_ref"]), group["base_sha"]
            number = queued_pull_request(ref)
        elif name in ("pull_request", "merge_group"):
            raise UsageError(f"the payload in GITHUB_EVENT_PATH lacks `{name}`, so the base revision is unknown")
        elif payload.get("before", "").strip("0") and not payload.get("forced"):
            previous = payload["before"]
        commit = payload.get("merge_group", payload).get("head_commit") or {}
        return cls(
            name=name,
            repository=environ.get("GITHUB_REPOSITORY", ""),
            run_id=int(environ.get("GITHUB_RUN_ID") or 0),
            attempt=int(environ.get("GITHUB_RUN_ATTEMPT") or 1),
            sha=environ.get("GITHUB_SHA", ""),
            branch=branch,
            # A schedule's payload may name no repository, but it only ever runs on the default branch.
            default_branch=branch if name == "schedule" else payload.get("repository", {}).get("default_branch"),
            previous=previous,
            pull_request=number,
            head=head,
            is_about_a_label=name == "pull_request" and payload.get("action") in ("labeled", "unlabeled"),
            subject=shorten(commit.get("message", "").partition("\n")[0], SUBJECT_CHARS) or None,
            author=(commit.get("author") or {}).get("name"),
            outsider=_outsider(pull, environ.get("GITHUB_ACTOR")),
        )

    @property
    def is_queued(self) -> bool:
        return self.name == "merge_group"

    @property
    def proposes_change(self) -> bool:
        return self.head is not None or self.is_queued

    def is_base_run(self, base_branches: Iterable[str]) -> bool:
        return self.name in BASE_EVENTS and self._on_base_branch(base_branches)

    def baseline_branch(self, base_branches: Iterable[str]) -> str | None:
        return self.branch if self._on_base_branch(base_branches) else self.default_branch

    def _on_base_branch(self, patterns: Iterable[str]) -> bool:
        branch = self.branch
        return branch is not None and (branch == self.default_branch or any(fnmatchcase(branch, p) for p in patterns))


def _payload(path: str | None) -> Any:
    try:
        return json.loads(Path(path).read_bytes()) if path else {}
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read the event in GITHUB_EVENT_PATH: {error}") from None


def _branch(ref: str) -> str | None:
    return ref.removeprefix(_HEADS) if ref.startswith(_HEADS) else None


def queued_pull_request(ref: str) -> int | None:
    """The pull request that a branch of the merge queue was made for."""
    return int(queued[1]) if (queued := re.search(r"/pr-(\d+)-\w+$", ref)) else None


def repository_id(repository: Any) -> int | None:
    """That of a deleted fork is unknown."""
    return repository.get("id") if repository else None


def _outsider(pull: Any, actor: str | None) -> str | None:
    """Dependabot's limits go by who started the run, not by who opened the pull request. A re-run keeps its actor."""
    if pull and repository_id(pull["head"].get("repo")) != repository_id(pull["base"].get("repo")):
        return FORK
    return "Dependabot" if actor == "dependabot[bot]" else None
