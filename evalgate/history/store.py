"""Adding runs to the history. It holds enough of each to show trends after the run's folder has gone."""

import json
import sqlite3

from evalgate.common.files import display
from evalgate.common.text import shorten
from evalgate.history.database import writing
from evalgate.history.summary import MESSAGE_CHARS, summarise
from evalgate.record.folder import RunFolder
from evalgate.record.run import CaseResult, Run

# GitHub can run an old commit's workflow again. That run belongs beside the commit's first, not at the branch's tip.
_SAME_PUSH = "pushed = :pushed AND suite = :suite AND branch IS :branch"
_PLACE = f"UPDATE runs SET placed = (SELECT min(started) FROM runs WHERE {_SAME_PUSH}) WHERE {_SAME_PUSH}"


def remember(run: Run, folder: RunFolder) -> None:
    """Add the run, or replace the one with its id."""
    summary = summarise(run)
    row = {
        "id": run.id,
        "suite": run.suite,
        "started": summary["started"],
        "placed": summary["started"],
        "branch": run.conditions.branch,
        "pull_request": run.conditions.pull_request,
        "base": run.policy.base,
        "pushed": run.conditions.commit if run.policy.base and summary["conditions"]["repository"] else None,
        "in_trends": run.kind == "run" and run.selection.shard is None,
        "folder": display(folder.path),
        "summary": json.dumps(summary),
    }
    with writing() as database:
        _forget(database, run.id)
        database.execute("UPDATE runs SET folder = NULL WHERE folder = :folder", row)  # it has been written over
        number = database.execute(f"INSERT INTO runs ({', '.join(row)}) VALUES (:{', :'.join(row)})", row).lastrowid
        database.execute(_PLACE, row)
        database.executemany(
            "INSERT INTO results VALUES (?, ?, ?, ?, ?, ?)",
            (
                (number, case.name, case.status, case.outcomes + case.reruns, case.change, _message(case))
                for case in run.cases
            ),
        )


def _forget(database: sqlite3.Connection, run_id: str) -> None:
    database.execute("DELETE FROM results WHERE run = (SELECT number FROM runs WHERE id = ?)", [run_id])
    database.execute("DELETE FROM runs WHERE id = ?", [run_id])


def _message(case: CaseResult) -> str:
    if case.status == "pass":
        return ""
    worst = (f"{check.title}: {check.message}" for check in case.checks if check.status == case.status)
    return shorten(case.error or next(worst, ""), MESSAGE_CHARS).replace("\n", " ")
