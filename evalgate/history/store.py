"""Adding runs to the history, one by one or with `history --rebuild`. It keeps enough to outlast a run's folder."""

import json
import sqlite3
from dataclasses import dataclass, field
from pathlib import Path

from evalgate.common.errors import RunError
from evalgate.common.files import display
from evalgate.common.text import count, shorten
from evalgate.history.database import DATABASE, DamagedHistory, reading, writing
from evalgate.history.queries import History
from evalgate.history.summary import MESSAGE_CHARS, summarise
from evalgate.record.folder import COMPARISONS_DIR, RUNS_DIR, RunFolder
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
            "INSERT INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?)", ((number, *_result(run, case)) for case in run.cases)
        )


def _forget(database: sqlite3.Connection, run_id: str) -> None:
    database.execute("DELETE FROM results WHERE run = (SELECT number FROM runs WHERE id = ?)", [run_id])
    database.execute("DELETE FROM runs WHERE id = ?", [run_id])


def _result(run: Run, case: CaseResult) -> tuple[object, ...]:
    former_name = None if case.baseline_name == case.name else case.baseline_name
    return case.name, case.status, _outcomes(run, case), case.change, _message(run, case), case.blocking, former_name


def _outcomes(run: Run, case: CaseResult) -> str:
    """The trials of a run that was decided again have been counted."""
    return "" if run.own_spend == {} else case.outcomes + case.reruns


def _message(run: Run, case: CaseResult) -> str:
    if case.status == "pass":
        naming = (reason.message for reason in run.reasons if case.blocking and case.name in reason.cases)
        return shorten(next(naming, ""), MESSAGE_CHARS).replace("\n", " ")
    worst = (f"{check.title}: {check.message}" for check in case.checks if check.status == case.status)
    return shorten(case.error or next(worst, ""), MESSAGE_CHARS).replace("\n", " ")


NO_RUNS = "No runs found. `evalgate run` adds one, and `evalgate pull` fetches those on GitHub."


@dataclass
class Rebuilt:
    read: int = 0
    warnings: list[str] = field(default_factory=list)


def rebuild() -> Rebuilt:
    """A run whose folder has gone or cannot be read keeps the entry that it has."""
    rebuilt = Rebuilt()
    try:
        indexed = _indexed_folders()
    except DamagedHistory:
        indexed = set()
        rebuilt.warnings.append(_set_aside())
    found = {file.parent for file in [*RUNS_DIR.glob("*/run.json"), *COMPARISONS_DIR.glob("*/*/run.json")]}
    gone = {path for path in indexed if not RunFolder(path).run_json.exists()}
    for folder in map(RunFolder, sorted((found | indexed) - gone)):
        try:
            run = folder.read_run()
        except RunError as error:
            rebuilt.warnings.append(str(error))
        else:
            remember(run, folder)
            rebuilt.read += 1
    if gone:
        rebuilt.warnings.append(f"kept the results of {count(len(gone), 'run')} whose folder has gone")
    return rebuilt


def unread_folders_text(history: History) -> str | None:
    """Says so if finished runs are missing from the history, as they are after `history.db` was deleted."""
    others = {path.name for path in RUNS_DIR.glob("*")} - history.folder_names()
    unread = sum(RunFolder(RUNS_DIR / name).report_html.exists() for name in others)
    if not unread:
        return None
    return (
        f"{display(DATABASE)} lacks {count(unread, 'run')} of those in {display(RUNS_DIR)}. "
        "`evalgate history --rebuild` reads them again."
    )


def _indexed_folders() -> set[Path]:
    with reading() as database:
        if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise DamagedHistory
        return {Path(folder) for (folder,) in database.execute("SELECT folder FROM runs WHERE folder NOT NULL")}


def _set_aside() -> str:
    aside = DATABASE.replace(DATABASE.with_suffix(".damaged.db"))
    return (
        f"moved the damaged history to {display(aside)}; to bring back a run that was written with --out, "
        f"copy its folder into {display(RUNS_DIR)} and rebuild again"
    )
