"""A check that may be slow is scored on another thread, and ends at its time limit."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from evalgate import check
from evalgate.common.time_limit import enforce_time_limit, within
from evalgate.scoring import context

LEVELS = {f"l{n}": {"allOf": [{"$ref": f"#/$defs/l{n + 1}"}] * 2} for n in range(40)}
DOUBLING = {"$ref": "#/$defs/l0", "$defs": {**LEVELS, "l40": {"type": "integer"}}}
CHOICES = [{"any_of": [{"tools_used": f"read_{n}"}, {"tools_used": f"write_{n}"}]} for n in range(40)]
RUNAWAYS = [
    ("1", {"json_schema": DOUBLING}),
    ({"output": "ok", "tool_calls": [{"name": "pay"}]}, [{"no_extra_calls": True}, *CHOICES]),
]


def in_a_thread(work):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()


def in_an_event_loop(work):
    async def run():
        return work()

    return asyncio.run(run())


@pytest.mark.parametrize("where", [lambda work: work(), in_a_thread, in_an_event_loop])
@pytest.mark.parametrize(("reply", "expect"), RUNAWAYS)
def test_a_check_that_never_ends_is_an_error(monkeypatch, where, reply, expect):
    monkeypatch.setattr(context, "LIMIT_SECONDS", 0.2)
    result = where(lambda: check(reply, expect))
    assert (result.status, "ran past its limit of 0.2 s" in result.checks[0].message) == ("error", True)


def test_slow_work_holds_nothing_up_and_ends_when_nobody_waits_for_it():
    began, ended = threading.Event(), threading.Event()

    def endless():
        try:
            began.set()
            while True:
                enforce_time_limit()
        finally:
            ended.set()

    async def run(thread):
        waiting = asyncio.create_task(within(600, endless, thread))
        await asyncio.to_thread(began.wait)
        waiting.cancel()

    with ThreadPoolExecutor(1) as thread:
        asyncio.run(run(thread))
        assert ended.wait(60)
