import asyncio

import pytest

from evalgate.common.errors import CallError
from support.workers import on_a_loop, until, workers_for

SOURCE = """
    import asyncio, contextlib, contextvars, sqlite3, time
    tenant = contextvars.ContextVar("tenant", default=None)

    def database(case):
        token, db = tenant.set(case), sqlite3.connect(":memory:")
        yield db
        db.close()
        tenant.reset(token)
        print("closed")
    async def connection(case):
        token, task = tenant.set(case), asyncio.current_task()
        yield "open"
        assert asyncio.current_task() is task
        tenant.reset(token)
        print("closed")
    managed = contextlib.contextmanager(database)
    def plain():
        yield
        open("closed", "w").close()
    def broken_setup():
        raise OSError("no database")
        yield
    def broken_teardown():
        yield
        raise OSError("still locked")
    def returns(): return 1
    def never_yields(): yield from ()
    def yields_twice(): yield from (1, 2)

    def query(_, fixture): return [tenant.get(), *fixture.execute("select 1").fetchone()]
    def whose(_, **fields): return [tenant.get(), fields]
    async def whose_async(_): return [tenant.get(), {}]
    def fails(_): raise ValueError("first")
    def hangs(_): open("began", "w").close(); time.sleep(600)
    async def hangs_async(_): await asyncio.sleep(600)
"""


async def around(workers, fixture, function, case="a", timeout=30):
    async with workers.session() as session:
        async with session.fixture(f"agent:{fixture}", {"case": case, "trial": 1}, 30):
            value = await session.call(f"agent:{function}", None, {}, timeout)
        return value, session.log


@on_a_loop
async def test_what_a_fixture_yields_reaches_the_call_on_the_same_thread(project):
    async with workers_for(project, SOURCE) as workers:
        results = await asyncio.gather(*(around(workers, "database", "query", case) for case in "abcdef"))
    assert results == [([case, 1], "closed\n") for case in "abcdef"]


@on_a_loop
async def test_context_variables_reach_their_own_session_and_no_other(project):
    async with workers_for(project, SOURCE) as workers:
        for fixture in ("database", "connection", "managed"):
            for function in ("whose", "whose_async"):
                results = await asyncio.gather(*(around(workers, fixture, function, case) for case in "ab"))
                assert results == [([case, {}], "closed\n") for case in "ab"]
                assert await around(workers, "plain", function) == ([None, {}], "")


@pytest.mark.parametrize(
    ("fixture", "function"),
    [("plain", "fails"), ("plain", "hangs"), ("connection", "hangs_async"), ("database", "hangs_async")],
)
@on_a_loop
async def test_teardown_runs_after_an_error_or_a_timeout(project, fixture, function):
    async with workers_for(project, SOURCE) as workers, workers.session() as session:
        with pytest.raises(CallError, match=f"^`agent:{function}`"):
            async with session.fixture(f"agent:{fixture}", {"case": "a"}, 30):
                await session.call(f"agent:{function}", None, {}, 0.3)
        assert session.log == "closed\n" or (project.path / "closed").exists()


@on_a_loop
async def test_teardown_runs_when_the_run_is_interrupted(project):
    async with workers_for(project, SOURCE) as workers:
        task = asyncio.create_task(around(workers, "plain", "hangs"))
        await until((project.path / "began").exists)
        task.cancel()
        await asyncio.wait([task])
    assert task.cancelled()
    assert (project.path / "closed").exists()


@on_a_loop
async def test_a_broken_fixture_is_an_error(project):
    expected = {
        "broken_setup": "the fixture `agent:broken_setup` raised OSError: no database",
        "broken_teardown": "the teardown of `agent:broken_teardown` raised OSError: still locked",
        "returns": "did not yield",
        "never_yields": "did not yield",
        "yields_twice": "yielded again",
    }
    async with workers_for(project, SOURCE) as workers:
        for fixture, message in expected.items():
            with pytest.raises(CallError, match=message):
                await around(workers, fixture, "whose")


@on_a_loop
async def test_a_failed_teardown_does_not_hide_the_first_error(project):
    async with workers_for(project, SOURCE) as workers, workers.session() as session:
        with pytest.raises(CallError, match="ValueError: first"):
            async with session.fixture("agent:broken_teardown", {}, 30):
                await session.call("agent:fails", None, {}, 30)
        assert "still locked" in session.log
        with pytest.raises(CallError, match="needs `fixture`, but none ran"):
            await session.call("agent:query", None, {}, 30)
