import asyncio
import json
import os
import sys
from contextlib import suppress

import pytest

from evalgate.common.errors import CallError, UsageError
from support.workers import all_end, on_a_loop, pids_in, started


def python(code, *args, **keys):
    return {"command": [sys.executable, "-Sc", f"import json, os, subprocess, sys, time\n{code}", *args], **keys}


def with_a_child(then, detached=False):
    child = f"subprocess.Popen(['sleep', '600'], start_new_session={detached})"
    return python(f"print(os.getpid(), {child}.pid, file=open('pids', 'w'), flush=True)\n{then}")


@on_a_loop
async def test_the_request_is_on_stdin_and_stderr_is_the_log(project):
    project.env["GITHUB_TOKEN"] = "the action's"
    code = "print('busy', file=sys.stderr); print(json.dumps([json.load(sys.stdin), os.getcwd(), dict(os.environ)]))"
    async with started(project, python(code)) as ask:
        request, cwd, environ = json.loads((await ask("Malmö", workspace="/tmp/w")).output)
    assert (request["prompt"], request["workspace"], request["purpose"]) == ("Malmö", "/tmp/w", "eval")
    assert cwd == str(project.path.resolve())
    assert environ["EVALGATE_PURPOSE"] == "eval"
    assert "GITHUB_TOKEN" not in environ
    assert ask.log == "busy\n"


@on_a_loop
async def test_a_prompt_in_an_argument_stays_data(project):
    prompt = "$(touch x); 'a' \"b\" {prompt} \\1 *"
    async with started(project, python("print(sys.argv[1])", "--ask={prompt}")) as ask:
        assert (await ask(prompt)).output == f"--ask={prompt}"
        for impossible in ("a\0b", "x" * 3_000_000):
            with pytest.raises(CallError, match="cannot start"):
                await ask(impossible)


@pytest.mark.parametrize("keys", [{}, {"stdin": "request"}])
@on_a_loop
async def test_with_the_prompt_in_an_argument_stdin_is_empty_unless_asked_for(project, keys):
    async with started(project, python("print(sys.stdin.read() or 'nothing')", "{prompt}", **keys)) as ask:
        read = (await ask("Hi")).output
    assert json.loads(read)["prompt"] == "Hi" if keys else read == "nothing"


@on_a_loop
async def test_it_need_not_read_stdin(project):
    project.write("bin/agent", "#!/bin/sh\nprintf '\\357\\273\\277hi\\r\\n'").chmod(0o755)
    async with started(project, {"command": ["bin/agent"]}) as ask:
        assert (await ask("x" * 1_000_000)).output == "hi"


@pytest.mark.parametrize(
    "printed",
    [
        '{\n "output": "a\u2028b",\n "tool_calls": []\n}',
        '{"role": "user", "content": "hello"}\r\n\r\n{"role": "assistant", "content": "a\u2028b"}\r\n',
    ],
)
@on_a_loop
async def test_json_and_json_lines_are_read(project, printed):
    async with started(project, python("print(sys.argv[1])", printed, format="json")) as ask:
        reply = await ask()
    assert (reply.output, reply.tool_calls) == ("a\u2028b", [])


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("print('{}'); sys.exit('no key')", "exited with code 1; it printed:\nno key"),
        ("print('usage: agent'); sys.exit(2)", "exited with code 2; it printed:\nusage: agent"),
        ("os.kill(os.getpid(), 9)", "was ended by signal 9"),
        ("pass", "blank"),
        ("print('{}\\nLoading...')", 'expected JSON or JSON Lines, got on line 2: "Loading..."'),
        ("print('[' * 100_000)", "nested too deep"),
        ("while True: print('x' * 2**20)", "more than the limit of 16 MiB"),
    ],
)
@on_a_loop
async def test_a_failure_is_the_calls_error(project, code, message):
    async with started(project, python(code, format="json")) as ask:
        with pytest.raises(CallError, match=message):
            await ask()


@on_a_loop
async def test_a_timeout_ends_its_children(project):
    async with started(project, with_a_child("sys.stderr.write('thinking\\n'); time.sleep(600)")) as ask:
        with pytest.raises(CallError, match=r"timed out after 0\.7 s"):
            await ask(timeout=0.7)
        await all_end(await pids_in(project.path / "pids"))
    assert ask.log == "thinking\n"


@on_a_loop
async def test_cancelling_ends_its_children(project):
    async with started(project, with_a_child("time.sleep(600)")) as ask:
        task = asyncio.create_task(ask())
        pids = await pids_in(project.path / "pids")
        task.cancel()
        await asyncio.wait([task])
        await all_end(pids)


@on_a_loop
async def test_an_orphan_that_holds_its_pipes_is_ended(project):
    async with started(project, with_a_child("print('done')")) as ask:
        assert (await ask("x" * 1_000_000)).output == "done"
        await all_end(await pids_in(project.path / "pids"))


@on_a_loop
async def test_a_daemon_that_holds_its_pipes_is_not_waited_for(project):
    async with started(project, with_a_child("print('done')", detached=True)) as ask:
        try:
            assert (await ask()).output == "done"
        finally:
            with suppress(ProcessLookupError):
                os.kill(int((await pids_in(project.path / "pids"))[1]), 9)


@on_a_loop
async def test_a_program_that_is_missing_is_bad_usage(project):
    project.env["EVALGATE_CONTAINER"] = "1"
    with pytest.raises(UsageError, match=r"cannot start `no-such-node`(.|\n)*your-org/evalgate-action/host@v1"):
        async with started(project, {"command": ["no-such-node", "agent.js"]}):
            pytest.fail("it started")
