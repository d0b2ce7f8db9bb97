"""What a case's past runs say: when it broke, against which change, and how flaky it is."""

import shlex
from collections.abc import Sequence
from itertools import groupby

from evalgate.common.text import count
from evalgate.history.queries import Result, StoredRun
from evalgate.record.reply import Json

OUTAGE_TRIALS = 3

Entry = tuple[StoredRun, Result]


def case_history(entries: Sequence[Entry], limit: int) -> Json:
    """A case as `history CASE --json` and the API give it. `entries` are newest first, and all of them count."""
    line = _lineage(entries)
    good, bad = _turning_point(line)
    missed, trials = _flakes([result.outcomes for _, result in line if result.outcomes])
    newest, result = entries[0]
    return {
        "case": result.name,
        "suite": newest.summary["suite"],
        "status": result.status,
        "last_good": good and _landmark(good),
        "first_bad": bad and _landmark(bad),
        "changes": changes(good, bad) if good and bad else [],
        "flake_rate": missed / trials if trials else None,
        "flaky_trials": missed,
        "trials": trials,
        "runs": [
            _landmark(run.summary)
            | {"status": result.status, "outcomes": result.outcomes, "change": result.change, "message": result.message}
            for run, result in entries[:limit]
        ],
    }


def flake_text(case: Json) -> str:
    if case["flake_rate"] is None:
        return "unknown: no trial outside a breakage"
    return f"{100 * case['flake_rate']:.3g}% ({case['flaky_trials']:,} of {count(case['trials'], 'trial')})"


def suspects_command(case: Json) -> str | None:
    """The command that lists the commits between the last good run and the first bad one."""
    good, bad = ((case[key] or {}).get("commit") for key in ("last_good", "first_bad"))
    if not (good and bad and good != bad and (good + bad).isalnum()):
        return None
    return shlex.join(["git", "log", "--oneline", f"{good[:12]}..{bad[:12]}"])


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


def _lineage(entries: Sequence[Entry]) -> list[Entry]:
    """Without the runs of other pull requests, which say nothing about the newest run's code."""
    own = (None, entries[0][0].summary["conditions"]["pull_request"])
    return [entry for entry in entries if entry[0].summary["conditions"]["pull_request"] in own]


def _turning_point(line: Sequence[Entry]) -> tuple[Json, Json]:
    """The newest run that passed and the first that failed after it. An error is neither."""
    first_bad = None
    for run, result in line:
        judge_left_out = run.summary["no_judge"] and not result.outcomes
        if result.status == "pass" and not judge_left_out:
            return run.summary, first_bad
        if result.status == "fail":
            first_bad = run.summary
    return None, first_bad


def _flakes(outcomes: Sequence[str]) -> tuple[int, int]:
    """Missed trials and all trials, without breakages: runs in a row with no pass, if long or not over yet."""
    counted = ""
    for position, (has_pass, runs) in enumerate(groupby(outcomes, key=lambda trials: "1" in trials)):
        stretch = "".join(runs)
        if has_pass or (position > 0 and len(stretch) < OUTAGE_TRIALS):
            counted += stretch
    return counted.count("0"), len(counted)


def _landmark(summary: Json) -> Json:
    conditions = summary["conditions"]
    where = {key: conditions[key] for key in ("commit", "branch", "pull_request", "agent_model")}
    return {"id": summary["id"], "started": summary["started"], "edited": summary["edited"], **where}
