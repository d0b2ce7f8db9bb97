"""What a lineage's runs and the local clone say of a suite or a case: when it broke, by what, and how flaky it is."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby, tee

from evalgate.common.text import count, shorten
from evalgate.history.queries import CaseRecord, IndexedRun
from evalgate.record.reply import Json
from evalgate.record.run import SUBJECT_CHARS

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


BREAKAGE_TRIALS = 3

Entry = tuple[IndexedRun, CaseRecord]


@dataclass(frozen=True)
class Blame:
    last_good: IndexedRun | None
    first_bad: IndexedRun | None
    inherited: bool = False  # the first bad run's baseline had the miss too

    @property
    def runs(self) -> list[IndexedRun]:
        return [run for run in (self.last_good, self.first_bad) if run]

    def as_json(self) -> Json:
        good, bad = (run and landmark(run) for run in (self.last_good, self.first_bad))
        both = [run.summary for run in self.runs] if good and bad else None
        return {
            "last_good": good,
            "first_bad": bad,
            "changes": changes(*both) if both else [],
            "caveat": self._caveat(good, bad) if both else None,
            "command": _suspects_command(good, bad) if both else None,
        }

    def _caveat(self, good: Json, bad: Json) -> str | None:
        """Why the first bad run's commit may be innocent."""
        if self.inherited:
            return "The first bad run's baseline had this miss already, so the cause lies there."
        if bad["edited"]:
            return "The first bad run had uncommitted edits, so its commit may not be to blame."
        if not bad["commit"] or good["commit"] != bad["commit"]:
            return None
        if good["edited"]:
            return "The same commit passed only with uncommitted edits."
        return "The same commit passed before, so the cause is chance or lies outside the repository."


def blame(statuses: Iterable[tuple[IndexedRun, str]]) -> Blame:
    """From the newest run back to one that passed. An error is neither good nor bad."""
    good, bad, committed = None, None, False
    for run, status in statuses:
        # Once a commit is known to be bad, ignore earlier runs of uncommitted edits, which may never have been kept.
        superseded = committed and run.summary["edited"]
        if status == "pass" and not superseded:
            return Blame(run, bad)
        if status == "pass":
            good = good or run
        elif status == "fail" and not superseded:
            good, bad, committed = None, run, not run.summary["edited"]
    return Blame(good, bad)


def blame_case(entries: Iterable[Entry]) -> Blame:
    walked, again = tee(entry for entry in entries if not passed_unjudged(*entry))
    found = blame((run, result.status) for run, result in walked)
    if found.first_bad is None:
        return found
    change = next(result.change for run, result in again if run is found.first_bad)
    return replace(found, inherited=change == "already_failing")


def passed_unjudged(run: IndexedRun, result: CaseRecord) -> bool:
    return result.status == "pass" and run.summary["no_judge"] and not result.outcomes


def flakiness(entries: Iterable[Entry]) -> Json:
    """The flake rate, leaving out breakages: stretches with no pass that are long, ongoing or of uncommitted edits."""
    outcomes = (result.outcomes for run, result in entries if "1" in result.outcomes or not run.summary["edited"])
    counted = ""
    for position, (has_pass, runs) in enumerate(groupby(filter(None, outcomes), key=lambda trials: "1" in trials)):
        stretch = "".join(runs)
        if has_pass or (position > 0 and len(stretch) < BREAKAGE_TRIALS):
            counted += stretch
    missed = counted.count("0")
    return {"flake_rate": missed / len(counted) if counted else None, "flaky_trials": missed, "trials": len(counted)}


def flake_text(flakes: Json) -> str:
    if flakes["flake_rate"] is None:
        return "unknown: no trial outside a breakage"
    return f"{100 * flakes['flake_rate']:.3g}% ({flakes['flaky_trials']:,} of {count(flakes['trials'], 'trial')})"


def landmark(run: IndexedRun) -> Json:
    """The fields by which a reader recognises a run."""
    summary, conditions = run.summary, run.summary["conditions"]
    where = ("commit", "subject", "author", "repository", "branch", "pull_request", "agent_model")
    return {key: summary[key] for key in ("id", "started", "edited")} | {key: conditions[key] for key in where}


def commit_text(run: Json) -> str:
    """A landmark's commit, with `+` for uncommitted edits."""
    mark = "+" if run["edited"] else ""
    return f"{run['commit'][:7]}{mark}" if run["commit"] else ""


def since_text(first_bad: Json) -> str:
    if not first_bad["commit"]:
        return f"since run {first_bad['id']}"
    edits = "uncommitted edits to " if first_bad["edited"] else ""
    return f"since {edits}{first_bad['commit'][:7]}"


def changes(before: Json, after: Json) -> list[str]:
    """How the conditions of two runs differ. What either leaves unknown is no change."""
    old, new = before["conditions"], after["conditions"]
    differing = {key for key in new if old[key] and new[key] and old[key] != new[key]}
    named = {"agent": "agent", "agent_model": "model", "judge_model": "judge"}
    found = [f"{word} {old[key]} → {new[key]}" for key, word in named.items() if key in differing]
    if "config_digest" in differing:
        found.append("config edited")
    elif "suite_digest" in differing:
        found.append("cases edited")
    return found


def _suspects_command(good: Json, bad: Json) -> str | None:
    """Lists the commits between the two runs. A pulled record can hold any text in place of a commit."""
    start, end = good["commit"], bad["commit"]
    if not (start and end and start != end and (start + end).isalnum()):
        return None
    return shlex.join(["git", "log", "--oneline", f"{start[:12]}..{end[:12]}"])
