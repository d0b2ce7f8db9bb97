"""Reading the history. Runs are read newest first, and only as far back as the question needs."""

import json
import sqlite3
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from evalgate.common.errors import UsageError
from evalgate.common.text import nearest, quote, suggest
from evalgate.history.summary import parse_summary
from evalgate.record.folder import RunFolder
from evalgate.record.reply import Json
from evalgate.record.run import Change
from evalgate.record.trial import Status

_BEFORE = "({order}) < (SELECT {order} FROM runs WHERE id = :before)"


@dataclass(frozen=True, kw_only=True)
class Scope:
    """The runs that were asked for. What is None narrows nothing."""

    suite: str | None = None
    branch: str | None = None
    before: str | None = None  # a run's id
    trends: bool = False  # only fresh runs: no shard, comparison, regrading or `--failed`

    @property
    def order(self) -> tuple[str, ...]:
        return ("placed", "started", "id") if self.trends else ("started", "id")

    @property
    def conditions(self) -> list[str]:
        """In SQL, with this object's fields as the parameters."""
        given = {
            "in_trends = 1": self.trends or None,
            "suite = :suite": self.suite,
            "branch = :branch": self.branch,
            _BEFORE.format(order=", ".join(self.order)): self.before,
        }
        return [sql for sql, value in given.items() if value is not None]


@dataclass(frozen=True, kw_only=True)
class Lineage:
    """The runs of one branch, which say how its code fared. Runs made on no branch are a lineage too."""

    suite: str
    branch: str | None
    base: str | None  # the suite's base branch
    before: str | None = None
    pull_request: int | None = None  # a side branch's latest; an earlier one only had the same branch name

    order = Scope(trends=True).order

    @property
    def is_base(self) -> bool:
        return self.branch == self.base and self.pull_request is None

    @property
    def conditions(self) -> list[str]:
        own = "branch IS :branch AND coalesce(pull_request, :pull_request) IS :pull_request"
        return [*Scope(suite=self.suite, before=self.before, trends=True).conditions, own]


_USUAL_BASES = "'main', 'master', 'trunk'"
_RESULT = "name, status, outcomes, change, message, blocking, former_name"


class NotInHistory(UsageError):
    """No run, suite, branch or case has that name."""


@dataclass(frozen=True, slots=True)
class IndexedRun:
    number: int
    path: str | None  # None once another run has been written over it
    summary: Json

    @property
    def folder(self) -> RunFolder | None:
        """None if it has gone."""
        folder = None if self.path is None else RunFolder(Path(self.path))
        return folder if folder and folder.run_json.exists() else None


@dataclass(frozen=True, slots=True)
class CaseRecord:
    """How one case did in one run."""

    name: str
    status: Status
    outcomes: str  # each trial that counts, reruns included: `1` passed, `0` missed
    change: Change | None
    message: str
    blocking: bool  # a reason of the run's verdict names it
    former_name: str | None  # the baseline's, if it was renamed

    @property
    def is_tolerated_flake(self) -> bool:
        passed_at_times = self.status == "fail" and "1" in self.outcomes
        return passed_at_times and not self.blocking and self.change not in ("regressed", "already_failing")

    @property
    def shown_status(self) -> Status:
        """A case that passes its checks can still block, as for a new write."""
        return "fail" if self.blocking and self.status == "pass" else self.status

    @property
    def standing(self) -> Status:
        """Its status, for saying when it broke."""
        return "pass" if self.is_tolerated_flake else self.shown_status


Entry = tuple[IndexedRun, CaseRecord]


class Place(NamedTuple):
    """The little that is read of every run: enough to put it in order, and to tell whether it decides anything."""

    number: int
    started: str
    commit: str  # empty outside git, where all runs are in the order of the clock
    previous: str | None
    merged_into: str | None
    base: bool
    edited: bool
    interrupted: bool
    accepted: bool


_PLACE = """number, started, coalesce(json_extract(summary, '$.conditions.commit'), ''),
    json_extract(summary, '$.conditions.previous'), json_extract(summary, '$.conditions.merged_into'), base,
    json_extract(summary, '$.edited'), json_extract(summary, '$.interrupted'), json_extract(summary, '$.accepted')"""


class History:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.numbered = cache(self._numbered)  # each failing case walks the same runs
        database.create_function("folded", 1, _folded, deterministic=True)

    def runs(self, scope: Scope | Lineage) -> Iterator[IndexedRun]:
        return (_indexed(*row) for row in self._select("number, folder, summary FROM runs", scope))

    def page(self, scope: Scope, limit: int) -> tuple[list[IndexedRun], str | None]:
        """The newest runs, and the `before` that gives the next page, if there is one."""
        runs = list(islice(self.runs(scope), limit + 1))
        return runs[:limit], runs[limit - 1].summary["id"] if len(runs) > limit else None

    def run(self, run_id: str) -> IndexedRun:
        row = self._database.execute("SELECT number, folder, summary FROM runs WHERE id = ?", [run_id]).fetchone()
        if row is None:
            raise NotInHistory(f"the history has no run {quote(run_id, 60)}")
        return _indexed(*row)

    def places(self) -> Iterator[Place]:
        return map(Place._make, self._database.execute(f"SELECT {_PLACE} FROM runs WHERE in_trends = 1"))

    def numbers(self, scope: Scope | Lineage) -> list[int]:
        return [number for (number,) in self._select("number FROM runs", scope)]

    def _numbered(self, number: int) -> IndexedRun:
        sql = "SELECT number, folder, summary FROM runs WHERE number = ?"
        return _indexed(*self._database.execute(sql, [number]).fetchone())

    def result(self, name: str, number: int) -> CaseRecord | None:
        rows = self._database.execute(f"SELECT {_RESULT} FROM results WHERE run = ? AND name = ?", [number, name])
        return next(map(_record, rows), None)

    def folder_names(self) -> set[str]:
        rows = self._database.execute("SELECT folder FROM runs WHERE folder NOT NULL")
        return {folder.rpartition("/")[2] for (folder,) in rows}

    def lineage(self, scope: Scope) -> Lineage | None:
        """The runs of one branch in one suite. The defaults are the base branch and the suite that ran last."""
        self.require_branch(scope)
        newest = next(self.runs(replace(scope, trends=True)), None)
        if newest is None:
            return None
        base = self.base_branch(newest.summary["suite"])
        if scope.branch is None or scope.branch == base:
            on_base = Lineage(suite=newest.summary["suite"], branch=base, base=base, before=scope.before)
            if next(self.runs(on_base), None):
                return on_base
        return self.lineage_of(newest, scope.before)

    def lineage_of(self, run: IndexedRun, before: str | None) -> Lineage:
        suite, conditions = run.summary["suite"], run.summary["conditions"]
        own = Lineage(suite=suite, branch=conditions["branch"], base=self.base_branch(suite), before=before)
        if conditions["pull_request"] or own.branch != own.base:
            numbers = self._select("pull_request FROM runs", Scope(suite=suite, branch=own.branch, before=before))
            latest = conditions["pull_request"] or (own.branch and next((each for (each,) in numbers if each), None))
            own = replace(own, pull_request=latest or None)
        return own

    def base_branch(self, suite: str) -> str | None:
        """One that has `--base` runs, then the usual name that was used last, then the one that ran most."""
        usual = f"CASE WHEN branch IN ({_USUAL_BASES}) THEN placed END"
        sql = f"""SELECT branch FROM runs WHERE in_trends = 1 AND suite = ? AND pull_request IS NULL GROUP BY branch
                  ORDER BY max(base) DESC, max(CASE WHEN base THEN {usual} END) DESC, max({usual}) DESC,
                           count(*) DESC, branch"""
        return next((branch for (branch,) in self._database.execute(sql, [suite])), None)

    def suites(self) -> list[str]:
        return [suite for (suite,) in self._database.execute("SELECT DISTINCT suite FROM runs ORDER BY suite")]

    def branches(self, suite: str | None) -> list[str]:
        """Those that ran last come first."""
        rows = self._select("branch FROM runs", Scope(suite=suite, trends=True))
        return list(dict.fromkeys(branch for (branch,) in rows if branch is not None))

    def require_branch(self, scope: Scope) -> None:
        if scope.branch is not None and scope.branch not in (branches := self.branches(scope.suite)):
            of_suite = "" if scope.suite is None else f" of `{scope.suite}`"
            hint = suggest(scope.branch, branches)
            raise NotInHistory(f"the history has no run{of_suite} on the branch {quote(scope.branch, 60)}; {hint}")

    def results(self, run: IndexedRun) -> list[CaseRecord]:
        sql = f"SELECT {_RESULT} FROM results WHERE run = ? ORDER BY name"
        return [_record(row) for row in self._database.execute(sql, [run.number])]

    def results_of(self, run: IndexedRun, names: Sequence[str]) -> dict[str, CaseRecord]:
        sql = f"SELECT {_RESULT} FROM results WHERE run = ? AND name IN (SELECT value FROM json_each(?))"
        return {row[0]: _record(row) for row in self._database.execute(sql, [run.number, json.dumps(names)])}

    def failing(self, run: IndexedRun) -> list[CaseRecord]:
        sql = f"SELECT {_RESULT} FROM results WHERE run = ? AND (status = 'fail' OR blocking) ORDER BY name"
        return [each for each in map(_record, self._database.execute(sql, [run.number])) if each.shown_status == "fail"]

    def blocking(self, run: IndexedRun) -> set[str]:
        sql = "SELECT name FROM results WHERE run = ? AND blocking"
        return {name for (name,) in self._database.execute(sql, [run.number])}

    def with_missed_trials(self, runs: Sequence[IndexedRun]) -> list[str]:
        sql = """SELECT DISTINCT name FROM results INDEXED BY missed_trials
                 WHERE run IN (SELECT value FROM json_each(?)) AND instr(outcomes, '0')"""
        return [name for (name,) in self._database.execute(sql, [json.dumps([run.number for run in runs])])]

    def case(self, name: str, scope: Scope) -> Iterator[Entry]:
        source = f"number, folder, summary, {_RESULT} FROM runs CROSS JOIN results ON run = number AND name = :name"
        return ((_indexed(*row[:3]), _record(row[3:])) for row in self._select(source, scope, name=name))

    def last_run_of(self, name: str, scope: Scope) -> IndexedRun:
        self.require_branch(scope)
        for run, _ in self.case(name, scope):
            return run
        match = nearest(name, self.names(self.page(scope, 1)[0], "", 10_000))
        hint = f"; did you mean `{match}`?" if match else ""
        raise NotInHistory(f"the history has no whole run of a case named {quote(name, 60)}{hint}")

    def names(self, runs: Sequence[IndexedRun], containing: str, limit: int) -> list[str]:
        """Cases of these runs: those that missed most recently, then the others of the newest runs."""
        wanted, names = _folded(containing.strip()), dict[str, None]()
        found = "AND instr(folded(name), :wanted)" if wanted else ""
        for status in ("status != 'pass'", "status = 'pass'"):
            sql = f"SELECT name FROM results WHERE run = :run AND {status} {found} LIMIT :limit"
            for run in runs:
                if len(names) < limit:
                    rows = self._database.execute(sql, {"run": run.number, "wanted": wanted, "limit": limit})
                    names |= {name: None for (name,) in rows}
        return list(names)[:limit]

    def _select(self, source: str, scope: Scope | Lineage, **values: str) -> sqlite3.Cursor:
        if scope.suite is not None and not self._has_suite(scope.suite):
            hint = suggest(scope.suite, self.suites())
            raise NotInHistory(f"the history has no suite {quote(scope.suite, 60)}; {hint}")
        if scope.before is not None:
            self.run(scope.before)
        where, order = " AND ".join(scope.conditions) or "1", ", ".join(f"{column} DESC" for column in scope.order)
        return self._database.execute(f"SELECT {source} WHERE {where} ORDER BY {order}", vars(scope) | values)

    def _has_suite(self, suite: str) -> bool:
        sql = "SELECT 1 FROM runs WHERE in_trends IN (0, 1) AND suite = ?"
        return self._database.execute(sql, [suite]).fetchone() is not None


def _indexed(number: int, path: str | None, summary: str) -> IndexedRun:
    return IndexedRun(number, path, parse_summary(summary))


def _record(row: Sequence[Json]) -> CaseRecord:
    name, status, outcomes, change, message, blocking, former_name = row
    return CaseRecord(name, status, outcomes, change, message, bool(blocking), former_name)


def _folded(text: str) -> str:
    """Without letter case and accents. SQLite's own `lower` knows only ASCII."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text).upper().casefold()
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
