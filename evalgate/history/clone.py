"""What the local clone knows of the runs' commits. There may be no clone, or one that lacks them."""

import os
import re
import subprocess
from collections.abc import Iterable

from evalgate.common.text import shorten
from evalgate.history.queries import IndexedRun
from evalgate.record.run import SUBJECT_CHARS

_MOST_COMMITS = 10_000
_LOG = ("log", "--no-walk", "--ignore-missing", "--no-show-signature", "--format=%H%x00%s%x00%aN", "--stdin")
_COMMIT = re.compile(r"[0-9a-f]{40,64}")
_GITHUB_REMOTE = re.compile(r"(?:\w+://)?(?:[^@/]+@)?(github\.com|[\w-]+\.ghe\.com)[:/]([\w-]+/[\w.-]+?)(?:\.git)?/?")


def describe_commits(runs: Iterable[IndexedRun]) -> None:
    """Fill in each run's `subject`, `author` and `repository`, where it did not record them itself."""
    known = [each for run in runs if _COMMIT.fullmatch((each := run.summary["conditions"])["commit"] or "")]
    if commits := {conditions["commit"] for conditions in known if conditions["subject"] is None}:
        log = _git(*_LOG, stdin="\n".join(commits))
        found = {row[0]: row for line in log.split("\n") if len(row := line.split("\0")) == 3}
        for conditions in known:
            if conditions["subject"] is None and (fields := found.get(conditions["commit"])):
                conditions.update(subject=shorten(fields[1], SUBJECT_CHARS), author=fields[2])
    unlinked = [conditions for conditions in known if conditions["repository"] is None]
    if unlinked and (remote := _GITHUB_REMOTE.fullmatch(_git("remote", "get-url", "origin").strip())):
        for conditions in unlinked:
            conditions["repository"] = f"https://{remote[1]}/{remote[2]}"


def read_parents(commits: Iterable[str]) -> tuple[dict[str, list[str]], bool]:
    """The parents of these commits and of their ancestors, and whether that goes back to the first commit."""
    if not (wanted := "\n".join(filter(_COMMIT.fullmatch, commits))):
        return {}, False
    listed = _git("rev-list", "--parents", "--ignore-missing", f"--max-count={_MOST_COMMITS}", "--stdin", stdin=wanted)
    parents = {commit: rest for commit, *rest in map(str.split, listed.splitlines())}
    return parents, 0 < len(parents) < _MOST_COMMITS and _git("rev-parse", "--is-shallow-repository") == "false\n"


def taken_off(branch: str) -> set[str]:
    """The commits that the branch once had, by its reflogs, and now has neither here nor on any remote."""
    own = re.compile(rf"refs/(heads|remotes/[^/]+)/{re.escape(branch)}")
    if not (refs := list(filter(own.fullmatch, _git("for-each-ref", "--format=%(refname)").split()))):
        return set()
    former_tips = _git("rev-list", "--walk-reflogs", *refs, "--")
    return set(_git("rev-list", "--stdin", *(f"^{ref}" for ref in refs), "--", stdin=former_tips).split())


def _git(*arguments: str, stdin: str = "") -> str:
    """Empty where there is no git or no clone."""
    offline = os.environ | {"GIT_NO_LAZY_FETCH": "1"}  # a partial clone would fetch each commit that it lacks
    try:
        done = subprocess.run(
            ["git", *arguments], input=stdin, env=offline, capture_output=True, encoding="utf-8", errors="replace"
        )
    except OSError:
        return ""
    return done.stdout
