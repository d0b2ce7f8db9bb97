"""A hang or a crash costs only its own case, and no process outlives the run."""

import asyncio
import sys
import time

import pytest

from evalgate.common.errors import CallError
from evalgate.workers import WorkerLost
from support.workers import all_end, call, on_a_loop, pids_in, trial, until, workers_for


def on_linux(value):
    return pytest.param(value, marks=pytest.mark.skipif(sys.platform != "linux", reason="only Linux can do it"))


AGENT = """
    import asyncio, atexit, ctypes, os, pathlib, subprocess, threading, time
    lock = threading.Lock()
    def note(text, file="calls"):
        with open(file, "a") as notes: notes.write(f"{text}\\n")

    def sleeps(_): note("sleeps"); time.sleep(600)
    async def awaits(_): note("awaits"); await asyncio.sleep(600)
    def spins(_):
        while True: pass
    async def blocks_the_loop(_): time.sleep(600)
    def holds_the_gil(_): ctypes.PyDLL(None).sleep(600)
    def holds_a_lock(_):
        with lock: time.sleep(600)
    def exits(_): os._exit(3)
    def segfaults(_): ctypes.string_at(0)

    def innocent(name):
        time.sleep(0.1)
        with lock: return name
    async def innocent_async(name): return await asyncio.sleep(0.1, name)
    def waits_for(file):
        note("waits")
        while not os.path.exists(file): time.sleep(0.01)
        return os.getpid()
    def pid(_): return os.getpid()

    def starts_a_child(then):
        child = subprocess.Popen(["sleep", "600"], start_new_session=then == "detach")
        note(f"{os.getpid()} {child.pid}", "pids")
        if then == "hold the GIL": holds_the_gil(then)
        if then == "return": atexit.register(note, "flushed")
        else: child.wait()
"""


@pytest.mark.parametrize("timeouts", [(600, 0.3), (0.3, 600), (0.6, 0.3)])
@on_a_loop
async def test_each_call_is_held_to_its_own_timeout(project, timeouts):
    async with workers_for(project, AGENT) as workers:
        calls = {limit: asyncio.ensure_future(trial(workers, "awaits", timeout=limit)) for limit in timeouts}
        for limit in sorted(timeouts):
            if limit < 1:
                assert f"timed out after {limit} s" in str(await calls[limit])
            else:
                assert calls[limit].cancel()


@pytest.mark.parametrize(
    ("culprit", "message"),
    [
        ("sleeps", r"timed out after 0.5 s(.|\n)*in sleeps"),
        ("awaits", r"timed out after 0.5 s(.|\n)*in awaits"),
        ("spins", r"timed out(.|\n)*in spins"),
        ("blocks_the_loop", r"timed out(.|\n)*in blocks_the_loop"),
        ("holds_the_gil", "timed out"),
        ("holds_a_lock", r"timed out(.|\n)*in holds_a_lock"),
        ("exits", "crashed: Python exited with code 3"),
        ("segfaults", r"crashed: Python was ended by signal 11(.|\n)*in segfaults"),
    ],
)
@on_a_loop
async def test_only_the_culprit_is_an_error(project, culprit, message):
    async with workers_for(project, AGENT) as workers:
        await workers.preload([f"agent:{name}" for name in (culprit, "innocent", "innocent_async")])
        error, *others = await asyncio.gather(
            trial(workers, culprit, timeout=0.5),
            trial(workers, "innocent", "a", timeout=0.7),
            trial(workers, "innocent_async", "b", timeout=0.7),
        )
    assert others == ["a", "b"]
    with pytest.raises(CallError, match=message):
        raise error


@pytest.mark.parametrize("culprit", ["blocks_the_loop", "holds_the_gil"])
@on_a_loop
async def test_the_first_timeout_on_a_frozen_worker_blames_nobody_and_frees_everybody(project, culprit):
    async with workers_for(project, AGENT) as workers:
        await workers.preload([f"agent:{culprit}", "agent:innocent_async"])
        calls = call(workers, culprit, timeout=600), call(workers, "innocent_async", timeout=0.6)
        outcomes = await asyncio.gather(*calls, return_exceptions=True)
    assert [type(outcome) for outcome in outcomes] == [WorkerLost, WorkerLost]


@on_a_loop
async def test_calls_in_flight_finish_on_a_worker_that_has_a_hang(project):
    async with workers_for(project, AGENT) as workers:
        neighbour = asyncio.create_task(call(workers, "waits_for", "go"))
        await until((project.path / "calls").exists)
        assert isinstance(await trial(workers, "sleeps", timeout=0.2), CallError)
        newcomer = await call(workers, "pid")
        project.write("go", "")
        assert await neighbour != newcomer
        await all_end([neighbour.result()])
    assert (project.path / "calls").read_text().count("waits") == 1


@pytest.mark.parametrize("then", ["wait", on_linux("detach")])
@on_a_loop
async def test_a_timeout_ends_the_children_of_the_call(project, then):
    async with workers_for(project, AGENT) as workers:
        with pytest.raises(CallError, match="timed out"):
            await call(workers, "starts_a_child", then, timeout=0.5)
        await all_end(await pids_in(project.path / "pids"))


@on_a_loop
async def test_a_reply_counts_though_evalgate_was_too_busy_to_read_it_in_time(project):
    async with workers_for(project, AGENT) as workers:
        await workers.preload(["agent:innocent"])
        asyncio.get_running_loop().call_later(0.02, time.sleep, 0.7)
        assert await call(workers, "innocent", "a", timeout=0.5) == "a"


@on_a_loop
async def test_a_conversation_never_moves_to_another_worker(project):
    async with workers_for(project, AGENT) as workers, workers.session() as session:
        await session.call("agent:pid", None, {}, 30)
        assert isinstance(await trial(workers, "exits"), CallError)
        with pytest.raises(WorkerLost):
            await session.call("agent:pid", None, {}, 30)


@on_a_loop
async def test_an_isolated_session_has_its_worker_to_itself(project):
    async with workers_for(project, AGENT) as workers, workers.session() as first:
        shared = await first.call("agent:pid", None, {}, 30)
        async with workers.session(isolated=True) as second:
            assert await second.call("agent:pid", None, {}, 30) != shared
            assert await call(workers, "pid") == shared


@on_a_loop
async def test_the_end_of_a_run_runs_exit_handlers_and_ends_every_child(project):
    async with workers_for(project, AGENT) as workers:
        await call(workers, "starts_a_child", "return")
    await all_end(await pids_in(project.path / "pids"))
    assert (project.path / "calls").read_text() == "flushed\n"


@pytest.mark.parametrize("then", ["wait", on_linux("detach"), "hold the GIL"])
@on_a_loop
async def test_cancelling_a_run_ends_every_child(project, then):
    async def run():
        async with workers_for(project, AGENT) as workers:
            await call(workers, "starts_a_child", then)

    task = asyncio.create_task(run())
    pids = await pids_in(project.path / "pids")
    task.cancel()
    await asyncio.wait([task])
    await all_end(pids)


@pytest.mark.parametrize("then", ["wait", on_linux("hold the GIL")])
@on_a_loop
async def test_workers_end_when_evalgate_is_killed(project, then):
    project.write("agent.py", AGENT)
    script = f"""if True:
        import asyncio, os, pathlib
        from evalgate.workers import Workers
        session = Workers(pathlib.Path(), None, os.environ).session()
        asyncio.run(session.call("agent:starts_a_child", {then!r}, {{}}, 600))
    """
    parent = await asyncio.create_subprocess_exec(sys.executable, "-c", script, cwd=project.path, env=project.env)
    pids = await pids_in(project.path / "pids")
    parent.kill()
    await parent.wait()
    await all_end(pids)
