"""`.evalgate/history.db`: its tables, their versions, and how it is opened."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from evalgate.common.errors import RunError
from evalgate.common.files import STATE_DIR, display, state_dir
from evalgate.history.summary import summarise
from evalgate.record.folder import RunFolder

DATABASE = STATE_DIR / "history.db"
LOCK_WAIT_SECONDS = 60
REREAD_RUNS = 100  # other runs wait for a migration, so the rest are left to `history --rebuild`


def _reread_newest_runs(database: sqlite3.Connection) -> None:
    """Give their summaries the fields that only their folders hold."""
    newest = "SELECT id, folder FROM runs WHERE folder NOT NULL ORDER BY started DESC LIMIT ?"
    for run_id, folder in database.execute(newest, [REREAD_RUNS]).fetchall():
        with suppress(RunError):
            if (run := RunFolder(Path(folder)).read_run()).id == run_id:
                database.execute("UPDATE runs SET summary = ? WHERE id = ?", [json.dumps(summarise(run)), run_id])


# Entry N takes the file from version N to N + 1. Append to this list, and never edit an entry.
MIGRATIONS: list[list[str | Callable[[sqlite3.Connection], None]]] = [
    [
        """CREATE TABLE runs (
            number INTEGER PRIMARY KEY,
            id TEXT NOT NULL UNIQUE,
            suite TEXT NOT NULL,
            started TEXT NOT NULL,
            branch TEXT,
            in_trends INTEGER NOT NULL,
            folder TEXT UNIQUE,
            summary TEXT NOT NULL
        )""",
        "CREATE INDEX runs_by_time ON runs (started, id)",
        "CREATE INDEX runs_in_trends ON runs (in_trends, suite, started, id, branch)",
        # Keyed by run first, so that adding a run only appends, however large the history is.
        """CREATE TABLE results (
            run INTEGER NOT NULL,
            name TEXT NOT NULL,
            status TEXT NOT NULL,
            outcomes TEXT NOT NULL,
            change TEXT,
            message TEXT NOT NULL,
            PRIMARY KEY (run, name)
        ) WITHOUT ROWID""",
        "CREATE INDEX misses ON results (run, name, status) WHERE status != 'pass'",
    ],
    [
        "ALTER TABLE runs ADD pull_request INTEGER",
        "ALTER TABLE runs ADD base INTEGER",
        # For a base run on GitHub, its commit. `placed` is when that commit first ran, and otherwise `started`.
        "ALTER TABLE runs ADD pushed TEXT",
        "ALTER TABLE runs ADD placed TEXT",
        """UPDATE runs SET placed = started, base = json_extract(summary, '$.base'),
                           pull_request = json_extract(summary, '$.conditions.pull_request')""",
        "DROP INDEX runs_in_trends",
        "CREATE INDEX runs_in_trends ON runs (in_trends, suite, placed, started, id, branch, pull_request, base)",
        "CREATE INDEX runs_by_push ON runs (pushed)",
        "CREATE INDEX missed_trials ON results (run, name, outcomes) WHERE instr(outcomes, '0')",
        _reread_newest_runs,
    ],
    [
        "ALTER TABLE results ADD blocking INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE results ADD former_name TEXT",
        # Until `history --rebuild` reads which ones did, every miss of a run that was not green may have blocked.
        """UPDATE results SET blocking = 1 WHERE status != 'pass'
           AND run IN (SELECT number FROM runs WHERE json_extract(summary, '$.verdict') != 'pass')""",
        _reread_newest_runs,
    ],
]


class DamagedHistory(RunError):
    """The file is not a sound database."""


@contextmanager
def writing() -> Iterator[sqlite3.Connection]:
    """One transaction: other writers wait for it, and a kill undoes it."""
    with _explained():
        state_dir()
        with closing(_connect(str(DATABASE))) as database, database:
            _begin_writing(database)
            yield database


@contextmanager
def reading() -> Iterator[sqlite3.Connection]:
    """One consistent view. With no history yet it is empty, and no file is made."""
    with _explained(), closing(_connect(str(DATABASE) if DATABASE.exists() else ":memory:")) as database:
        if _version(database) < len(MIGRATIONS):
            with database:
                _begin_writing(database)
        # Not `mode=ro`, under which SQLite could not undo what a killed run left half-written.
        database.execute("PRAGMA query_only = ON")
        database.execute("BEGIN")
        yield database


def _connect(path: str) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=LOCK_WAIT_SECONDS, isolation_level=None)


def _begin_writing(database: sqlite3.Connection) -> None:
    database.execute("BEGIN IMMEDIATE")
    for steps in MIGRATIONS[_version(database) :]:
        for step in steps:
            if callable(step):
                step(database)
            else:
                database.execute(step)
    database.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _version(database: sqlite3.Connection) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        known = f"this evalgate reads up to {len(MIGRATIONS)}"
        raise RunError(f"{display(DATABASE)} has version {version}, and {known}; upgrade evalgate")
    return version


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        if getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise DamagedHistory(
                f"{display(DATABASE)} is damaged ({error}); `evalgate history --rebuild` makes a new one"
            ) from None
        raise RunError(f"cannot use the history in {display(DATABASE)}: {error}") from None
