"""A process that is cancelled while it starts."""

import asyncio
import sys
import time

import pytest

from evalgate.workers import Process
from support.workers import all_end, on_a_loop


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can trace a child that left the group")
@on_a_loop
async def test_a_detached_child_that_holds_its_pipes_ends_with_it(project):
    script, pid = "setsid sh -c 'echo $$ > new; mv new pid; exec sleep 20' & wait", project.path / "pid"
    task = asyncio.create_task(Process(print).start(["sh", "-c", script], project.path, project.env))
    for _ in range(2):  # enough to spawn it, too few to connect its pipes
        await asyncio.sleep(0)
    deadline = time.monotonic() + 20
    while not pid.exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    task.cancel()
    await asyncio.wait([task], timeout=10)
    assert task.cancelled()
    await all_end([int(pid.read_text())])
