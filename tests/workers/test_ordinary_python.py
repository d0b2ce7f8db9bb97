"""What works in a script works in a worker."""

import asyncio

import pytest

from evalgate.common.errors import CallError
from support.workers import call, on_a_loop, workers_for


@on_a_loop
async def test_sync_code_gets_an_event_loop_on_any_thread(project):
    source = """
        import asyncio, threading
        everyone = threading.Barrier(3)
        def answer(text):
            everyone.wait()
            asyncio.run(asyncio.sleep(0))  # which leaves the thread with no loop
            loop = asyncio.get_event_loop()
            try: return loop.run_until_complete(asyncio.gather(asyncio.sleep(0, text)))
            finally: loop.close()
    """
    async with workers_for(project, source) as workers:
        for _ in range(2):
            assert await asyncio.gather(*(call(workers, "answer", text) for text in "abc")) == [["a"], ["b"], ["c"]]


@on_a_loop
async def test_a_forked_child_ends_as_it_would_in_a_script(project):
    source = """
        import asyncio, os, sys
        def forks(statement):
            if not (pid := os.fork()):
                exec(statement)
                return "the child's answer"
            return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        async def forks_async(statement): return forks(statement)
        async def forks_in_a_task(statement): return await asyncio.create_task(forks_async(statement))
        at_import = forks("sys.exit(5)")
        def imported(_): return at_import
    """
    endings = {"sys.exit(0)": 0, "sys.exit(3)": 3, "sys.exit()": 0, "sys.exit('bad')": 1, "1 / 0": 1, "pass": 0}
    async with workers_for(project, source) as workers:
        for function in ("forks", "forks_async"):
            assert {statement: await call(workers, function, statement) for statement in endings} == endings
        assert await call(workers, "forks_in_a_task", "sys.exit(3)") == 3
        assert await call(workers, "imported") == 5


@on_a_loop
async def test_a_context_variable_that_an_import_set_holds_in_each_call(project):
    source = """
        from contextvars import ContextVar
        tenant = ContextVar("tenant")
        tenant.set("acme")
        async def swap(name): return tenant.set(name).old_value
    """
    async with workers_for(project, source) as workers:
        assert [await call(workers, "swap", name) for name in "ab"] == ["acme", "acme"]


TIED_TO_THE_MAIN_THREAD = """
    import signal, sqlite3
    database = sqlite3.connect(":memory:")
    def queries(_): return database.execute("select 1").fetchone()
    def sets_an_alarm(_): signal.signal(signal.SIGALRM, print); return [1]
"""


@pytest.mark.parametrize("function", ["queries", "sets_an_alarm"])
@on_a_loop
async def test_one_call_at_a_time_has_the_main_thread_and_a_second_is_told_so(project, function):
    async with workers_for(project, TIED_TO_THE_MAIN_THREAD) as workers:
        assert await call(workers, function) == [1]
        async with workers.session() as first:
            assert await first.call(f"agent:{function}", None, {}, 30) == [1]
            with pytest.raises(CallError, match="With `concurrency: 1`"):
                await call(workers, function)


THREADED = """
    import asyncio, threading
    from concurrent.futures import ThreadPoolExecutor
    pool, everyone = ThreadPoolExecutor(2), threading.Barrier(4)
    def in_a_pool(name):
        everyone.wait()
        list(pool.map(print, [name] * 3))
        everyone.wait()
    async def in_an_executor(name): await asyncio.get_running_loop().run_in_executor(None, in_a_pool, name)
    def in_a_thread(name):
        thread = threading.Thread(target=print, args=[name])
        thread.start(); thread.join()
"""


@on_a_loop
async def test_a_session_follows_its_work_into_a_shared_pool_and_a_lone_one_into_its_threads(project):
    async def log_of(function, name):
        async with workers.session() as session:
            await session.call(f"agent:{function}", name, {}, 30)
            return session.log.replace("\n", "")

    async with workers_for(project, THREADED) as workers:
        logs = await asyncio.gather(*map(log_of, ["in_a_pool", "in_an_executor"] * 2, "abcd"))
        assert logs == ["aaa", "bbb", "ccc", "ddd"]
        assert await log_of("in_a_thread", "e") == "e"
