"""Real workers and agents in a project folder, driven from tests that are not async."""

import asyncio
import os
import sys
import time
from contextlib import asynccontextmanager
from functools import wraps
from pathlib import Path

from pydantic import TypeAdapter

from evalgate.agents import AnyAgent
from evalgate.agents.base import Request, Setting
from evalgate.common.errors import CallError
from evalgate.judge.settings import JudgeSettings
from evalgate.workers import WorkerLost, Workers


def on_a_loop(test):
    @wraps(test)
    def run(*args, **kwargs):
        asyncio.run(asyncio.wait_for(test(*args, **kwargs), 60))

    return run


def workers_for(project, source):
    project.write("agent.py", source)
    return Workers(project.path, None, project.env)


async def call(workers, function, first=None, timeout=30, **fields):
    async with workers.session() as session:
        return await session.call(f"agent:{function}", first, fields, timeout)


async def trial(workers, function, first=None, timeout=30):
    """As the runner does it: the value or the `CallError`, after one redo if the worker is lost."""
    try:
        try:
            return await call(workers, function, first, timeout)
        except WorkerLost:
            async with workers.session(isolated=True) as session:
                return await session.call(f"agent:{function}", first, {}, timeout)
    except CallError as error:
        return error


@asynccontextmanager
async def started(project, config):
    """Yields `ask(prompt, timeout, **request fields)`. `ask.log` is the last call's log."""
    agent = TypeAdapter(AnyAgent).validate_python(config)
    async with Workers(project.path, getattr(agent, "interpreter", None), project.env) as workers:
        setting = Setting(root=project.path, environ=project.env, workers=workers, judge=JudgeSettings(), concurrency=4)
        async with agent.start(setting) as put:

            async def ask(prompt="hello", timeout=30, **fields):
                request = Request(**{"prompt": prompt, "case": "greeting", "trial": 1, "session_id": "s1", **fields})
                async with workers.session() as session:
                    try:
                        return await put(request, session, timeout)
                    finally:
                        ask.log = session.log

            yield ask


async def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        await asyncio.sleep(0.01)


def is_gone(pid):
    """A zombie is gone: a container may have nothing that reaps it."""
    try:
        os.kill(int(pid), 0)
        return sys.platform == "linux" and ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except (ProcessLookupError, FileNotFoundError):
        return True


async def pids_in(file):
    """The process ids that a child writes to this file, as one line."""
    await until(lambda: file.exists() and file.read_text().endswith("\n"))
    return file.read_text().split()


async def all_end(pids):
    await until(lambda: all(map(is_gone, pids)))
