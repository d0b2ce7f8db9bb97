"""Agents through the real command."""

import asyncio
import json
import signal
import sys

import pytest

from support.project import EVALGATE
from support.workers import all_end, on_a_loop, pids_in

UNRULY = """
    import os, subprocess
    def answer(prompt):
        print("busy with", prompt, end="")
        if prompt == "crash": os._exit(0)
        if prompt == "hang":
            child = subprocess.Popen(["sleep", "600"])
            print(os.getpid(), child.pid, file=open("pids", "w"), flush=True)
            child.wait()
        return prompt
"""


def case(name, **keys):
    return {"name": name, "run": {"prompt": name}, "expect": {"contains": name}, **keys}


@on_a_loop
async def test_a_hang_and_a_crash_cost_only_their_own_cases(project):
    result = project.suite([case("one"), case("hang", timeout=1), case("crash"), case("two")], UNRULY).run()
    assert result.code == 3
    assert result.statuses == {"one": "pass", "hang": "error", "crash": "error", "two": "pass"}
    assert all(trial["log"].endswith(f"busy with {trial['case']}") for trial in result.trials)
    await all_end(await pids_in(project.path / "pids"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@on_a_loop
async def test_no_child_outlives_a_signal(project, number):
    project.suite([case("hang")], UNRULY)
    gate = await asyncio.create_subprocess_exec(*EVALGATE, "run", cwd=project.path, env=project.env)
    pids = await pids_in(project.path / "pids")
    gate.send_signal(number)
    assert await gate.wait() == 130
    await all_end(pids)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can do it")
@on_a_loop
async def test_a_command_ends_when_evalgate_is_killed(project):
    script = "read request; sleep 600 & echo $$ $! > pids; wait"
    project.suite([case("hang")], agent={"command": ["sh", "-c", script]})
    gate = await asyncio.create_subprocess_exec(*EVALGATE, "run", cwd=project.path, env=project.env)
    pids = await pids_in(project.path / "pids")
    gate.kill()
    await gate.wait()
    await all_end(pids)


def test_a_broken_import_shows_its_traceback_once(project):
    result = project.suite([case("one"), case("two")], "raise OSError('no database')").run()
    assert result.code == 3
    assert result.text.count("Traceback") == 1
    assert "no database" in result.text


def test_a_fixture_spans_a_conversation_and_its_checks(project):
    source = """
        import sqlite3
        def database(**fields):
            assert "next_prompt" not in fields
            db = sqlite3.connect(":memory:")
            db.execute("create table said (text)")
            yield db
        def answer(prompt, messages, fixture):
            fixture.execute("insert into said values (?)", [prompt])
            return f"{len(messages)} before"
        def kept_both(output, fixture):
            return fixture.execute("select * from said").fetchall() == [("a",), ("b",)]
    """
    turns = [{"run": {"prompt": text}, "expect": {"equals": f"{n} before"}} for text, n in (("a", 0), ("b", 2))]
    cases = [{"name": "chat", "trials": 3, "turns": turns, "expect": {"python": "agent:kept_both"}}]
    result = project.suite(cases, source, fixture="agent:database").run()
    assert (result.code, result.cases["chat"]["passed"]) == (0, 3)


def test_a_command_reads_its_workspace(project):
    source = "import json, sys; print(open(json.load(sys.stdin)['workspace'] + '/note.txt').read())"
    cases = [case("seeded", run={"prompt": "read it", "files": {"note.txt": "seeded"}})]
    assert project.suite(cases, source, agent={"command": [sys.executable, "agent.py"]}).run().code == 0


def test_a_recorded_turn_cannot_pass_on_a_later_turns_answer(project):
    said = ["first", "no", "second", "yes"]
    thread = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(said)]
    project.write("runs.jsonl", json.dumps({"case": "chat", "messages": thread}))
    turns = [{"run": {"prompt": text}, "expect": {"equals": "yes"}} for text in ("first", "second")]
    result = project.suite([{"name": "chat", "turns": turns}], agent={"transcripts": "runs.jsonl"}).run()
    assert sorted(check["status"] for check in result.cases["chat"]["checks"]) == ["fail", "pass"]


def test_an_interpreter_that_is_missing_is_bad_usage(project):
    project.suite([case("one")], agent={"python": "agent:answer", "interpreter": "env/bin/python"})
    result = project.run(env={"EVALGATE_CONTAINER": "1"})
    assert result.code == 2
    assert "your-org/evalgate-action/host@v1" in result.text
