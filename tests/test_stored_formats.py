"""What a release stored must open, whole, in every later one. Its files in `fixtures/` are never edited."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from evalgate.checks.differences import differences
from evalgate.record.folder import RunFolder, dump_run
from support.project import REPO
from support.shop import think
from support.tool_model import ToolModel


@pytest.fixture(params=sorted(REPO.glob("tests/fixtures/format-*")), ids=lambda path: path.name)
def stored(project, request):
    shutil.copytree(request.param, project.path, dirs_exist_ok=True)
    return project


def test_no_field_of_a_run_is_lost(stored):
    folder = RunFolder(stored.path / "run")
    assert list(differences(json.loads(folder.run_json.read_text()), json.loads(dump_run(folder.read_run())))) == []


def test_a_run_is_written_case_by_case_to_the_same_effect(stored):
    folder = RunFolder(stored.path / "run")
    run = folder.read_run()
    folder.write_run(run)
    assert json.loads(folder.run_json.read_text()) == json.loads(dump_run(run))


def test_a_run_serves_as_a_baseline_and_can_be_shown_and_graded(stored):
    cases = stored.run("--baseline", "run").cases
    assert {name: case["baseline"]["outcomes"] for name, case in cases.items()} == {"tracked": "111", "missed": "000"}
    assert "pass: It answers." in stored.evalgate("show", "tracked", "--run", "run").stdout
    assert stored.run("run", command="grade").statuses == {"tracked": "pass", "missed": "fail"}


def test_tries_of_which_only_the_errors_were_stored_are_shown(stored):
    file = stored.path / "run/trials.jsonl"
    trials = [{**json.loads(line), "retried": ["timed out", "refused"]} for line in file.read_text().splitlines()]
    file.write_text("".join(json.dumps(trial, separators=(",", ":")) + "\n" for trial in trials))
    shown = stored.evalgate("show", "tracked", "--run", "run").stdout
    first, second = shown.split("Try 1, after which it was retried")[1].split("Try 2, after which it was retried")
    assert ("timed out" in first, "refused" in second) == (True, True)


def test_the_history_opens_and_takes_new_runs(stored):
    with closing(sqlite3.connect(stored.write(".evalgate/history.db", b""))) as database:
        database.executescript((stored.path / "history.sql").read_text())
    new, old = stored.run().run["id"], json.loads((stored.path / "run/run.json").read_text())["id"]
    assert {run["id"] for run in json.loads(stored.evalgate("history", "--json").stdout)["runs"]} == {new, old}


def test_the_checksums_that_tie_a_case_to_its_history_never_change(project):
    plain = {"contains": ["café", "It's"], "not_matches": "x{3}", "tools_used": {"name": "find", "args": {"a": 1}}}
    turns = [
        {"run": {"prompt": "one"}, "expect": {"contains": ["one", "two"], "at_least": 0.5, "exact": True}},
        {"run": {"prompt": "two\a"}},
    ]
    whole = [
        {"not_contains": "one", "scope": "conversation"},
        {"equals": "x", "soft": True},
        {"any_of": [{"contains": "two"}, {"json": True}]},
    ]
    cases = [
        {"name": "plain", "run": {"prompt": "It's the café at 1,000"}, "expect": {**plain, "max_tool_calls": 2}},
        {"name": "modified", "turns": turns, "expect": whole, "min_score": 0.2},
    ]
    stored = project.suite(cases).run().cases.values()
    assert [(case["fingerprint"], case["demands"][0], case["check_fingerprints"]) for case in stored] == [
        ("44a5dc070be52679", 1598126630, ["096ae0b0", "e4b9ccac", "6116ca28", "36a879f7"]),
        ("fc75236d7bfc3695", 2177647288, ["222b24cb", "b96f59e1", None, "411e98a1", "min_score 0.2"]),
    ]


@pytest.fixture
def released(project):
    """Two runs that the first release wrote: a baseline with a full history, and one that ended in an error."""
    shutil.copytree(REPO / "tests/fixtures/released-baseline", project.path, dirs_exist_ok=True)
    return project


def test_a_released_baseline_blocks_a_regression(released):
    assert released.run("--baseline", "main").code == 0
    broken = released.run("--baseline", "main", env={"BROKEN": "a"})
    assert (broken.code, [(each["kind"], each["cases"]) for each in broken.run["reasons"]]) == (
        1,
        [("regression", ["a"])],
    )


def test_a_released_run_resumes_with_its_misses_and_its_spending(released):
    resumed = released.run("--resume", "errored")
    assert (resumed.code, resumed.statuses) == (1, {"a": "pass", "b": "pass", "talk": "fail"})
    assert [case["agent_spend"]["cost_usd"] for case in resumed.run["cases"]] == [1, 1, 3]


@pytest.mark.parametrize("has_folder", [True, False])
def test_a_migrated_history_keeps_every_field_and_gains_what_the_folder_knows(stored, has_folder):
    with closing(sqlite3.connect(stored.write(".evalgate/history.db", b""))) as database:
        database.executescript((stored.path / "history.sql").read_text())
        (summary,) = database.execute("SELECT summary FROM runs").fetchone()
    if not has_folder:
        shutil.rmtree(stored.path / "run")
    listed = json.loads(stored.evalgate("history", "--json").stdout)
    assert list(differences(json.loads(summary), listed["runs"][0])) == []
    assert ("agent" in listed["runs"][0]["spend"], listed["standing"]["headline"]) == (has_folder, "shop is green")
    assert json.loads(stored.evalgate("history", "missed", "--json").stdout)["runs"][0]["outcomes"] == "000"


@pytest.fixture
def model(project):
    """Beside it, what the release that added recordings wrote: three runs, and the history of the two that ended."""
    shutil.copytree(REPO / "tests/fixtures/released-recording", project.path, dirs_exist_ok=True)
    for file in project.path.glob("*/run.json"):  # a recording is replayed only while it is fresh
        file.write_text(re.sub(r'(?<="recorded":")[^"]+', datetime.now(UTC).isoformat(), file.read_text()))
    with ToolModel(think) as model:
        project.env["MODEL_PROXY"] = model.url.removeprefix("http://")
        yield model


@pytest.mark.parametrize("baseline", ["main", "replayed"])
def test_a_released_recording_is_replayed_with_no_key_and_blocks_a_regression(project, model, baseline):
    same = project.run("--baseline", baseline, env=model.keyless_env)
    assert (same.code, {case["origin"] for case in same.run["cases"]}, model.requests) == (0, {"repeated"}, [])
    broken = project.run("--baseline", baseline, env=model.env | {"BROKEN": "order 1"})
    assert (broken.code, [each["cases"] for each in broken.run["reasons"]]) == (1, [["tracked"]])


def test_a_released_replay_keeps_its_origin(project, model):
    folder = RunFolder(project.path / "replayed")
    assert {each.origin for each in (*folder.read_run().cases, *folder.trials())} == {"repeated"}


def test_a_released_journal_is_resumed_with_its_miss_and_its_spending(project, model):
    resumed = project.run("--resume", "killed", env=model.env)
    assert (resumed.code, resumed.statuses) == (1, {"tracked": "pass", "talk": "fail"}), resumed.text
    assert [case["agent_spend"]["calls"] for case in resumed.run["cases"]] == [1, 3]


def test_a_released_history_with_costs_opens(project, model):
    with closing(sqlite3.connect(project.write(".evalgate/history.db", b""))) as database:
        database.executescript((project.path / "history.sql").read_text())
    assert len(json.loads(project.evalgate("history", "--json").stdout)["runs"]) == 2
    assert "order 1 has shipped" in project.evalgate("show", "tracked", "--run", "main").stdout
