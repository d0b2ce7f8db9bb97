"""When a suite or a case broke, and by what. A commit is blamed only if it is known to be the first bad one."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import tee

from evalgate.history.ancestry import Ancestry
from evalgate.history.queries import CaseRecord, Entry, IndexedRun
from evalgate.record.reply import Json

UNORDERED = (
    "No commit is blamed, since the runs do not say how their commits follow each other. "
    "A full clone that has those commits does: try `git fetch`."
)
RED_BEFORE = "The last good run was red too, but not for what blocks now."


@dataclass(frozen=True)
class Blame:
    last_good: IndexedRun | None
    first_bad: IndexedRun | None
    inherited: bool = False  # the first bad run's baseline had the miss too
    unordered: bool = False  # the answer hangs on commits whose order is unknown
    red_before: bool = False  # the last good run was red too, for a cause that has gone since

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
            "caveat": self._caveat(good, bad) if both else UNORDERED if self.unordered else None,
            "command": _suspects_command(good, bad) if both else None,
        }

    def _caveat(self, good: Json, bad: Json) -> str | None:
        """Why the first bad run's commit may be innocent."""
        if self.inherited:
            return "The first bad run's baseline had this miss already, so the cause lies there."
        if bad["edited"]:
            return "The first bad run had uncommitted edits, so its commit may not be to blame."
        if not bad["commit"] or good["commit"] != bad["commit"]:
            return RED_BEFORE if self.red_before else None
        if good["edited"]:
            return "The same commit passed only with uncommitted edits."
        return "The same commit passed before, so the cause is chance or lies outside the repository."


def blame(statuses: Iterable[tuple[IndexedRun, str]], ancestry: Ancestry) -> Blame:
    """From the first run back through its ancestors, to those that passed. An error is neither good nor bad."""
    bad: IndexedRun | None = None
    passed: list[IndexedRun] = []  # before the bad one
    strays: set[str] = set()  # the statuses of the runs that may or may not be its ancestors
    suspects, seen, is_known, committed = None, 0, False, False
    for run, status in statuses:
        place = ancestry.places[run.number]
        seen |= ancestry.commit_of(place)
        if suspects is None:
            suspects, is_known = ancestry.reach(place), ancestry.knows_all_of(place)
        # Once a commit is known to be bad, ignore earlier runs of uncommitted edits, which may never have been kept.
        superseded = committed and place.edited
        if not ancestry.holds(suspects, place):
            if not (is_known or passed or superseded):
                strays.add(status)
        elif status == "fail" and not superseded:
            bad, passed, strays, committed = run, [], set(), not place.edited
            suspects, is_known = ancestry.reach(place), ancestry.knows_all_of(place)
        elif status == "pass":
            passed.append(run)
            # What is left came in by a merge, and may have brought the miss.
            suspects &= ~(0 if superseded else ancestry.reach(place))
            if not (bad and (superseded or suspects & ~seen)):
                break
    good = min(passed, key=lambda run: committed and bool(run.summary["edited"]), default=None)
    if bad and ("fail" in strays or ("pass" in strays and not good)):
        return Blame(None, None, unordered=True)
    return Blame(good, bad)


def blame_case(entries: Iterable[Entry], ancestry: Ancestry) -> Blame:
    walked, again = tee(entry for entry in entries if not passed_unjudged(*entry))
    found = blame(((run, result.standing) for run, result in walked), ancestry)
    if found.first_bad is None:
        return found
    change = next(result.change for run, result in again if run is found.first_bad)
    return replace(found, inherited=change == "already_failing")


def passed_unjudged(run: IndexedRun, result: CaseRecord) -> bool:
    return result.shown_status == "pass" and run.summary["no_judge"] and not result.outcomes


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
