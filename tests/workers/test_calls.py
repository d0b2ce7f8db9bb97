import asyncio
import re
from pathlib import Path
from uuid import UUID

import pytest

import evalgate
from evalgate.common.errors import CallError, RunError
from support.workers import call, on_a_loop, workers_for


@on_a_loop
async def test_every_kind_of_callable_is_called(project):
    source = """
        import asyncio, functools
        def plain(text): return text
        async def coroutine(text): return await asyncio.sleep(0, text)
        def awaitable(text): return coroutine(text)
        def own_loop(text): return asyncio.run(coroutine(text))
        def chunks(text): yield from text
        async def async_chunks(text):
            for letter in text: yield letter
        class Bot:
            async def __call__(self, text): return text
            def reply(self, text): return text
        bot, partial = Bot(), functools.partial(plain)
    """
    names = ["plain", "coroutine", "awaitable", "own_loop", "chunks", "async_chunks", "bot", "bot.reply", "partial"]
    text = "h\u00e9\n\u2028\ud800\x00"
    async with workers_for(project, source) as workers:
        assert [await call(workers, name, text) for name in names] == [text] * len(names)


@on_a_loop
async def test_a_function_gets_the_fields_that_it_names(project):
    source = """
        def some(question, trial, *, case, model="small"): return [question, trial, case, model]
        def everything(prompt, **rest): return [prompt, rest]
        def reordered(case, prompt): return [case, prompt]
        def positional(text, case, /): return [text, case]
        def nothing(): return "fixed"
        def unknown(prompt, history): pass
    """
    fields = {"prompt": "hi", "case": "c", "trial": 2}
    async with workers_for(project, source) as workers:
        assert await call(workers, "some", "hi", **fields) == ["hi", 2, "c", "small"]
        assert await call(workers, "everything", "hi", **fields) == ["hi", {"case": "c", "trial": 2}]
        assert await call(workers, "reordered", "hi", **fields) == ["c", "hi"]
        assert await call(workers, "positional", "hi", **fields) == ["hi", "c"]
        assert await call(workers, "nothing", "hi", **fields) == "fixed"
        with pytest.raises(CallError, match=r"needs `history`, which is not a field.*prompt, case, trial$"):
            await call(workers, "unknown", "hi", **fields)


@on_a_loop
async def test_a_session_s_id_is_a_random_uuid(project):
    async with workers_for(project, "") as workers:
        ids = [workers.session().id for _ in range(50)]
    assert [str(UUID(each, version=4)) for each in ids] == ids
    assert len({each[:8] for each in ids}) > 45


@on_a_loop
async def test_a_lone_surrogate_reaches_the_function(project):
    async with workers_for(project, "def length(text): return len(text)") as workers:
        assert await call(workers, "length", "é\ud83d") == 2


@on_a_loop
async def test_twenty_calls_run_at_once_on_one_import(project):
    source = """
        import asyncio, os, threading
        everyone = threading.Barrier(20)
        def sync(_):
            everyone.wait()
            return os.getpid()
        async def in_threads(_): return await asyncio.to_thread(sync, _)
    """
    async with workers_for(project, source) as workers:
        pids = [await asyncio.gather(*(call(workers, name) for _ in range(20))) for name in ("sync", "in_threads")]
    assert len({*pids[0], *pids[1]}) == 1


@on_a_loop
async def test_an_exception_or_exit_costs_only_its_call(project):
    source = """
        import asyncio, os, sys
        def look_up(): raise KeyError("x" * 5000)
        def fails(_): look_up()
        async def fails_async(_): look_up()
        def exits(_): sys.exit(0)
        async def quit(): sys.exit(4)
        async def exits_in_a_task(_): await asyncio.create_task(quit())
        async def cancelled(_): raise asyncio.CancelledError
        def reads(_): return input()
        async def pid(_): return os.getpid()
    """
    expected = {
        "fails": "KeyError: 'x{5000}'",
        "fails_async": "KeyError",
        "exits": "SystemExit: 0",
        "exits_in_a_task": "SystemExit: 4",
        "cancelled": "CancelledError",
        "reads": "EOFError",
    }
    async with workers_for(project, source) as workers:
        pid = await call(workers, "pid")
        for name, error in expected.items():
            with pytest.raises(CallError, match=f"^`agent:{name}` raised {error}") as raised:
                await call(workers, name)
            assert {Path(file).name for file in re.findall('File "(.*?)"', str(raised.value))} == {"agent.py"}
        assert await call(workers, "pid") == pid


@on_a_loop
async def test_prints_go_to_the_log_of_their_own_session(project):
    source = """
        import asyncio, logging, sys, threading
        logging.basicConfig(format="%(message)s")
        everyone = threading.Barrier(6)
        def sync(name):
            print(name, end="")
            everyone.wait()
            logging.warning(name)
            sys.stdout.buffer.write(name.encode())
        async def coroutine(name): await asyncio.create_task(asyncio.to_thread(sync, name))
    """

    async def log_of(function, name):
        async with workers.session() as session:
            await session.call(f"agent:{function}", name, {}, 30)
            return session.log

    async with workers_for(project, source) as workers:
        logs = await asyncio.gather(*map(log_of, ["sync", "coroutine"] * 3, "abcdeé"))
    assert logs == [f"{name}{name}\n{name}" for name in "abcdeé"]


@on_a_loop
async def test_raw_output_cannot_forge_a_reply(project):
    source = """
        import multiprocessing, os, subprocess, sys
        def answer(_):
            for number in range(9): os.write(1, b'{"id":%d,"value":"forged"}\\n' % number)
            subprocess.run([sys.executable, "-Sc", "import sys; print('child', repr(sys.stdin.read()))"])
            fork = multiprocessing.get_context("fork").Process(target=print, args=["fork"])
            fork.start(); fork.join()
            sys.stdout.close()
            return "real"
    """
    async with workers_for(project, source) as workers, workers.session() as session:
        assert await session.call("agent:answer", None, {}, 30) == "real"
        assert session.log.endswith("\"forged\"}\nchild ''\nfork\n")


@on_a_loop
async def test_the_worker_sees_the_project_and_nothing_of_evalgate(project):
    source = """
        import os, signal, sys
        signal.signal(signal.SIGUSR1, print)  # only the main thread may
        def look(_): return os.getcwd(), sys.path, list(sys.modules), os.environ["EVALGATE_PURPOSE"]
    """
    async with workers_for(project, source) as workers:
        cwd, path, modules, purpose = await call(workers, "look")
    assert cwd == path[0] == str(project.path.resolve())
    assert not [folder for folder in path if Path(folder).is_relative_to(Path(evalgate.__file__).parent)]
    assert not {"evalgate", "pydantic", "asyncio", "server", "values"} & set(modules)
    assert purpose == "eval"


@on_a_loop
async def test_a_quick_edit_is_never_run_as_stale_bytecode(project):
    for word in ("refund", "refuse"):
        async with workers_for(project, f"def answer(_): return '{word}'") as workers:
            assert await call(workers, "answer") == word
    assert not list(project.path.rglob("*.pyc"))


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("x = 1\n1 / 0", "agent:answer", r'its import raised ZeroDivisionError(.|\n)*agent.py", line 2'),
        ("def answer(:", "agent:answer", "SyntaxError"),
        ("raise SystemExit(0)", "agent:answer", "SystemExit"),
        ("import os; print('no GPU'); os._exit(7)", "agent:answer", "exited with code 7; it printed:\nno GPU"),
        ("import absent", "agent:answer", "No module named 'absent'.*set `interpreter`"),
        ("", "agnet:answer", "there is no module `agnet` in"),
        ("def reply(): pass", "agent:answer", "has no `answer`; it has: reply"),
        ("answer = 3", "agent:answer", "expected a function, got"),
    ],
)
@on_a_loop
async def test_a_function_that_cannot_be_loaded_stops_the_run(project, source, target, message):
    async with workers_for(project, source) as workers:
        with pytest.raises(RunError, match=message) as raised:
            await workers.preload([target])
    assert str(raised.value).count("Traceback") <= 1
    assert "importlib" not in str(raised.value)


@on_a_loop
async def test_a_slow_import_is_not_charged_to_the_call(project):
    async with workers_for(project, "import time; time.sleep(0.7)\ndef answer(_): return 1") as workers:
        assert await call(workers, "answer", timeout=0.5) == 1


@on_a_loop
async def test_an_import_that_hangs_says_where(project, monkeypatch):
    async with workers_for(project, "def answer(_): pass") as workers:
        await workers.preload(["agent:answer"])
        project.write("slow.py", "import time\ntime.sleep(600)")
        monkeypatch.setattr("evalgate.workers.worker.IMPORT_SECONDS", 0.3)
        with pytest.raises(RunError, match=r"import took over 0.3 s(.|\n)*time.sleep\(600\)"):
            await workers.preload(["slow:answer"])
