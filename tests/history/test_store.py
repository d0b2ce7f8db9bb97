import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from evalgate.common.errors import RunError
from evalgate.history import database
from evalgate.history.database import DATABASE, reading
from evalgate.history.queries import History, NotInHistory, Scope
from evalgate.history.store import rebuild
from evalgate.record.run import Selection, Shard
from support.past_runs import run, store, write
from support.project import REPO


def stored(limit=100, **scope):
    with reading() as connection:
        return History(connection).page(Scope(**scope), limit)[0]


def ids(**scope):
    return [each.summary["id"] for each in stored(**scope)]


def statuses(run_id):
    with reading() as connection:
        history = History(connection)
        return {result.name: result.status for result in history.results(history.run(run_id))}


def python(code):
    preamble = f"import sys; sys.path.append({str(REPO / 'tests')!r}); from support.past_runs import *\n"
    return subprocess.Popen([sys.executable, "-c", preamble + code])


def test_runs_are_listed_by_when_they_started_and_not_when_they_were_added():
    store(run(2, {"a": "1"}))
    store(run(1, {"a": "1"}))
    store(run(0, {"a": "1"}, started=datetime(2026, 3, 2, 5, 30, tzinfo=timezone(timedelta(hours=-5)))))
    assert ids() == ["r2", "r0", "r1"]


def test_a_resumed_run_replaces_its_earlier_self():
    store(run(1, {"a": "E", "b": "1"}))
    store(run(1, {"a": "1"}))
    assert (ids(), statuses("r1")) == (["r1"], {"a": "pass"})


def test_reading_an_empty_history_makes_no_file():
    assert ids() == []
    assert not Path(".evalgate").exists()


@pytest.mark.parametrize(
    "fields",
    [
        {"kind": "compare"},
        {"kind": "grade"},
        {"kind": "failed"},
        {"selection": Selection(shard=Shard(index=1, total=2))},
    ],
)
def test_only_whole_fresh_runs_are_in_trends(fields):
    store(run(1, {"a": "1"}))
    store(run(2, {"a": "0"}, **fields))
    assert (ids(), ids(trends=True)) == (["r2", "r1"], ["r1"])


def test_a_run_whose_folder_was_written_over_keeps_its_results():
    store(run(1, {"a": "0"}), Path("out"))
    store(run(2, {"a": "1"}), Path("out").absolute())
    rebuild()
    assert [each.folder is not None for each in stored()] == [True, False]
    assert statuses("r1") == {"a": "fail"}


def test_a_mistyped_suite_is_not_an_empty_history():
    store(run(1, {"a": "1"}))
    with pytest.raises(NotInHistory, match="did you mean `support`"):
        ids(suite="suport")


def test_a_deleted_history_is_rebuilt_as_it_was():
    for number in range(3):
        store(run(number, {"a": "1", "b": str(number % 2)}))
    before = [each.summary for each in stored()]
    DATABASE.unlink()
    assert rebuild().read == 3
    assert [each.summary for each in stored()] == before


def test_rebuilding_loses_nothing_and_says_what_it_could_not_read(tmp_path):
    shutil.rmtree(store(run(1, {"a": "0"})).path)
    store(run(2, {"a": "1"})).run_json.write_text("{")
    write(run(3, {"a": "0"}), store(run(3, {"a": "1"}), tmp_path / "elsewhere").path)
    rebuilt = rebuild()
    assert (rebuilt.read, ids(), statuses("r3")) == (1, ["r3", "r2", "r1"], {"a": "fail"})
    assert "r2/run.json is not a run.json" in rebuilt.warnings[0]
    assert rebuilt.warnings[1] == "kept the results of 1 run whose folder has gone"


@pytest.mark.parametrize("damage", [lambda data: b"not a database" * 99, lambda data: data[:4096] + b"x" * 28672])
def test_a_damaged_history_names_its_cure_and_is_kept_aside(damage):
    store(run(1, {"a": "1"}))
    damaged = damage(DATABASE.read_bytes())
    DATABASE.write_bytes(damaged)
    with pytest.raises(RunError, match="history --rebuild"):
        store(run(2, {"a": "1"}))
    assert "history.damaged.db" in rebuild().warnings[0]
    assert ids() == ["r2", "r1"]
    assert Path(".evalgate/history.damaged.db").read_bytes() == damaged


@pytest.mark.parametrize("use", [ids, rebuild, lambda: store(run(2, {"a": "1"}))])
def test_a_newer_version_is_refused_and_left_alone(use):
    store(run(1, {"a": "1"}))
    with closing(sqlite3.connect(DATABASE)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = DATABASE.read_bytes()
    with pytest.raises(RunError, match=r"has version 99.*upgrade evalgate"):
        use()
    assert DATABASE.read_bytes() == before


def test_an_older_version_is_migrated_once(monkeypatch):
    store(run(1, {"a": "1"}))
    monkeypatch.setattr(database, "MIGRATIONS", [*database.MIGRATIONS, ["ALTER TABLE runs ADD note TEXT"]])
    assert ids() == ids() == ["r1"]
    with reading() as connection:
        assert connection.execute("SELECT note FROM runs").fetchall() == [(None,)]


def test_the_misses_of_an_older_version_blocked_unless_their_run_was_green():
    store(run(1, {"a": "10"}, verdict="pass"))
    store(run(2, {"a": "10", "b": "1"}))
    with closing(sqlite3.connect(DATABASE)) as connection:
        connection.executescript(
            "ALTER TABLE results DROP blocking; ALTER TABLE results DROP former_name; PRAGMA user_version = 2"
        )
    with reading() as connection:
        history = History(connection)
        assert [history.blocking(history.run(each)) for each in ("r1", "r2")] == [set(), {"a"}]


def test_a_history_that_cannot_be_written_is_a_run_error():
    DATABASE.mkdir(parents=True)
    with pytest.raises(RunError, match=r"cannot use the history in \.evalgate/history\.db"):
        store(run(1, {"a": "1"}))


def test_parallel_runs_all_arrive():
    writers = [python(f"for n in range({first}, 24, 3): store(run(n, {{'a': '1'}}))") for first in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert len(ids()) == 24


def test_a_run_killed_while_it_is_added_leaves_the_history_as_it_was():
    store(run(1, {"a": "1"}))
    size = DATABASE.stat().st_size
    killed = python(
        "import os\n"
        "class Fatal(str):\n"
        "    __add__ = lambda *_: os.kill(os.getpid(), 9)\n"
        "record = run(1, {f'{n:0500}': '0' for n in range(5000)})\n"
        "record.cases[-1].outcomes = Fatal()\n"
        "remember(record, RunFolder(RUNS_DIR))"
    )
    assert killed.wait() == -signal.SIGKILL
    assert DATABASE.stat().st_size > size, "the kill has to come after a part was written"
    assert statuses("r1") == {"a": "pass"}
