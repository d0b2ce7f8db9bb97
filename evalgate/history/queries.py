"""Reading the history. A page costs the same however many runs there are."""

import json
import sqlite3
from dataclasses import dataclass
from pathlib import Path

from evalgate.common.errors import UsageError
from evalgate.common.text import nearest, quote, suggest
from evalgate.record.folder import RunFolder
from evalgate.record.reply import Json
from evalgate.record.run import Change
from evalgate.record.trial import Status

_NEWEST_FIRST = "ORDER BY started DESC, id DESC"


class NotInHistory(UsageError):
    """No run, suite or case has that name."""


@dataclass(frozen=True, kw_only=True)
class Scope:
    """Which runs a question is about."""

    suite: str | None = None
    branch: str | None = None
    before: str | None = None  # a run's id
    trends: bool = False  # only whole, fresh runs: no shard, comparison, regrading or `--failed`


@dataclass(frozen=True, slots=True)
class StoredRun:
    number: int
    folder: RunFolder | None  # None once another run has been written over it
    summary: Json

    @property
    def has_files(self) -> bool:
        return self.folder is not None and self.folder.run_json.exists()


@dataclass(frozen=True, slots=True)
class Result:
    """How one case did in one run."""

    name: str
    status: Status
    outcomes: str  # each trial that counts, reruns included: `1` passed, `0` missed
    change: Change | None
    message: str


class History:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def page(self, scope: Scope, limit: int) -> tuple[list[StoredRun], str | None]:
        """The newest runs, and the `before` that gives the next page, if there is one."""
        where, values = self._where(scope)
        sql = f"SELECT number, folder, summary FROM runs WHERE {where} {_NEWEST_FIRST} LIMIT ?"
        runs = [_stored(*row) for row in self._database.execute(sql, [*values, limit + 1])]
        return runs[:limit], runs[limit - 1].summary["id"] if len(runs) > limit else None

    def run(self, run_id: str) -> StoredRun:
        row = self._database.execute("SELECT number, folder, summary FROM runs WHERE id = ?", [run_id]).fetchone()
        if row is None:
            raise NotInHistory(f"the history has no run {quote(run_id, 60)}")
        return _stored(*row)

    def results(self, run: StoredRun) -> list[Result]:
        sql = "SELECT name, status, outcomes, change, message FROM results WHERE run = ? ORDER BY name"
        return [Result(*row) for row in self._database.execute(sql, [run.number])]

    def results_of(self, run: StoredRun, names: list[str]) -> dict[str, Result]:
        sql = f"SELECT name, status, outcomes, change, message FROM results WHERE run = ? AND name IN ({_marks(names)})"
        return {row[0]: Result(*row) for row in self._database.execute(sql, [run.number, *names])}

    def case(self, name: str, scope: Scope) -> list[tuple[StoredRun, Result]]:
        """Every run of a case, newest first, in the suite that ran it last."""
        where, values = self._where(scope)
        sql = f"""SELECT number, folder, summary, name, status, outcomes, change, message
                  FROM runs CROSS JOIN results ON run = number AND name = ? WHERE {where} {_NEWEST_FIRST}"""
        found = [(_stored(*row[:3]), Result(*row[3:])) for row in self._database.execute(sql, [name, *values])]
        if not found:
            match = nearest(name, self.names(self.page(scope, 1)[0], "", 10_000))
            hint = f"; did you mean `{match}`?" if match else ""
            raise NotInHistory(f"the history has no whole run of a case named {quote(name, 60)}{hint}")
        return [entry for entry in found if entry[0].summary["suite"] == found[0][0].summary["suite"]]

    def names(self, runs: list[StoredRun], containing: str, limit: int) -> list[str]:
        """Cases of these runs: those that missed most recently, then the others of the newest runs."""
        numbers = [run.number for run in runs]
        names: dict[str, None] = {}
        for condition in ("status != 'pass'", "status = 'pass'"):
            sql = f"SELECT name FROM results WHERE run = ? AND {condition} AND instr(lower(name), lower(?)) LIMIT ?"
            for number in numbers:
                if len(names) < limit:
                    names |= {name: None for (name,) in self._database.execute(sql, [number, containing, limit])}
        return list(names)[:limit]

    def suites(self) -> list[str]:
        return [suite for (suite,) in self._database.execute("SELECT DISTINCT suite FROM runs ORDER BY suite")]

    def branches(self, suite: str) -> list[str]:
        sql = "SELECT DISTINCT branch FROM runs WHERE in_trends = 1 AND suite = ? AND branch NOT NULL ORDER BY branch"
        return [branch for (branch,) in self._database.execute(sql, [suite])]

    def _where(self, scope: Scope) -> tuple[str, list[object]]:
        if scope.suite is not None and scope.suite not in (suites := self.suites()):
            raise NotInHistory(f"the history has no suite {quote(scope.suite, 60)}; {suggest(scope.suite, suites)}")
        conditions = {
            "in_trends = ?": scope.trends or None,
            "suite = ?": scope.suite,
            "branch = ?": scope.branch,
            "(started, id) < (SELECT started, id FROM runs WHERE number = ?)": (
                self.run(scope.before).number if scope.before else None
            ),
        }
        given = {sql: value for sql, value in conditions.items() if value is not None}
        return " AND ".join(given) or "1", list(given.values())


def _stored(number: int, folder: str | None, summary: str) -> StoredRun:
    return StoredRun(number, None if folder is None else RunFolder(Path(folder)), json.loads(summary))


def _marks(values: list[str]) -> str:
    return ", ".join("?" * len(values))
