"""A slow check is scored in a process of its own, under a time limit."""

import asyncio
import os

from evalgate.checks.base import Modifiers, Subject
from evalgate.common.errors import CallError, Location, MissingEvidence
from evalgate.record.reply import Reply, Turn
from evalgate.trial import computing
from support.slow_check import SlowCheck


def score(*acts):
    async def run():
        async with computing.Computer(os.environ) as computer:
            checks = [SlowCheck(value=act, modifiers=Modifiers(), where=Location("x")) for act in acts]
            scoring = (computer.score(check, Subject([Turn(None, Reply("hi"))])) for check in checks)
            return await asyncio.gather(*scoring, return_exceptions=True)

    return asyncio.run(run())


def test_a_quick_check_stays_here_and_a_slow_one_does_not():
    quick, slow = score("quick", "slow")
    assert (quick.message, slow.score) == (str(os.getpid()), 1)
    assert slow.message != quick.message


def test_an_interruption_that_is_swallowed_comes_again():
    [outcome] = score("swallows")
    assert outcome.message != str(os.getpid())


def test_its_errors_keep_their_kind():
    unknown, broken, dead = score("unknown", "broken", "die")
    assert isinstance(unknown, MissingEvidence)
    assert (type(broken), str(broken)) == (CallError, "the check itself failed: KeyError: 'broken'")
    assert (type(dead), "exited with code 7" in str(dead)) == (CallError, True)


def test_a_check_that_never_ends_is_an_error(monkeypatch):
    monkeypatch.setattr(computing, "LIMIT_SECONDS", 0.2)
    [error] = score("endless")
    assert (type(error), "ran past its limit of 0.2 s" in str(error)) == (CallError, True)
