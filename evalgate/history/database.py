"""`.evalgate/history.db`: its tables, their versions, and how it is opened."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from evalgate.common.errors import RunError
from evalgate.common.files import STATE_DIR, display, state_dir

DATABASE = STATE_DIR / "history.db"
LOCK_WAIT_SECONDS = 60

# Entry N takes the file from version N to N + 1. Append to this list, and never edit an entry.
MIGRATIONS = [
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
    for statements in MIGRATIONS[_version(database) :]:
        for statement in statements:
            database.execute(statement)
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
