"""Adding runs to the history. It holds enough of each to show trends after the run's folder has gone."""

import json
import sqlite3
from collections import Counter
from datetime import UTC
from typing import Any

from evalgate.common.files import display
from evalgate.common.text import shorten
from evalgate.history.database import writing
from evalgate.record.folder import RunFolder
from evalgate.record.run import CaseResult, Run
from evalgate.record.trial import WORST_FIRST

REASONS_KEPT = 10
MESSAGE_CHARS = 300


def remember(run: Run, folder: RunFolder) -> None:
    """Add the run, or replace the one with its id."""
    path, summary = display(folder.path), _summary(run)
    in_trends = run.kind == "run" and run.selection.shard is None
    with writing() as database:
        _forget(database, run.id)
        database.execute("UPDATE runs SET folder = NULL WHERE folder = ?", [path])  # it has been written over
        number = database.execute(
            "INSERT INTO runs (id, suite, started, branch, in_trends, folder, summary) VALUES (?, ?, ?, ?, ?, ?, ?)",
            [run.id, run.suite, summary["started"], run.conditions.branch, in_trends, path, json.dumps(summary)],
        ).lastrowid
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


def _summary(run: Run) -> dict[str, Any]:
    """A run as `history --json` and the API give it. Nothing in it depends on the machine that reads it."""
    conditions, selection = run.conditions, run.selection
    statuses = Counter(case.status for case in run.cases)
    return {
        "id": run.id,
        "suite": run.suite,
        "kind": "shard" if selection.shard else run.kind,
        "verdict": run.verdict,
        "started": run.started.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z"),
        "seconds": run.seconds,
        "base": run.policy.base,
        "subset": bool(selection.names or selection.tags or selection.skip_tags),
        "edited": conditions.edited,
        "no_judge": run.policy.no_judge,
        "conditions": {
            "commit": conditions.head or conditions.commit,  # a test merge is in nobody's clone
            "branch": conditions.branch,
            "pull_request": conditions.pull_request,
            "agent": conditions.agent,
            "agent_model": conditions.agent_model,
            "judge_model": conditions.judge_model,
            "config_digest": conditions.config_digest,
            "suite_digest": conditions.suite_digest,
        },
        "counts": {status: statuses[status] for status in WORST_FIRST},
        "metrics": {
            name: {"score": metric.score, "threshold": metric.threshold, "status": metric.status}
            for name, metric in run.metrics.items()
        },
        "reasons": [
            {"kind": reason.kind, "message": shorten(reason.message, MESSAGE_CHARS)}
            for reason in run.reasons[:REASONS_KEPT]
        ],
    }


def _message(case: CaseResult) -> str:
    if case.status == "pass":
        return ""
    worst = (f"{check.title}: {check.message}" for check in case.checks if check.status == case.status)
    return shorten(case.error or next(worst, ""), MESSAGE_CHARS).replace("\n", " ")
