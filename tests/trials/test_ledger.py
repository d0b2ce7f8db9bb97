"""What a kill would leave of a trial: the ledger that its journal gives again."""

import asyncio
from dataclasses import replace

import pytest

from evalgate.providers.billing import CostGuard
from evalgate.record.folder import RunFolder
from evalgate.record.journal import Answered, Began, Ended, Moved, Observed, Paid, Played, Ruled, Scored, TrialId
from evalgate.record.reply import Message, Reply, Turn
from evalgate.record.traffic import TrialTraffic
from evalgate.record.trial import CheckResult, Move, Payment, Play, Ruling
from evalgate.trials.ledger import Ledger
from evalgate.trials.store import TrialStore

TALK = TrialId("talk", 1)
MISS = CheckResult(check="contains", metric="containment", status="fail", score=0.5, message="no", file="f", line=1)


def changes_of_a_try(text):
    return [
        Played(Play(player="model", goal=text)),
        Moved(Move(message=text)),
        Paid(Payment(role="agent", cost_usd=0.25)),
        Answered(Turn(Message("user", text), Reply(text)), masked=text == "second"),
        Scored(0, replace(MISS, message=text)),
        Ruled(Ruling(request=text)),
        Observed(TrialTraffic(unseen=text)),
        Ended(f"the {text} broke", "a log", text),
    ]


@pytest.mark.parametrize("changes_at_once", [1, 3])
def test_after_each_turn_of_the_loop_the_journal_holds_every_change(tmp_path, changes_at_once):
    folder, guard = RunFolder(tmp_path), CostGuard(None, pays_agent=True)
    store = TrialStore(folder, [], guard)
    ledger = store.open(TALK, "confirm")

    async def converse(restart, text):
        ledger.add(Began(restart, text))
        changes = changes_of_a_try(text)
        for start in range(0, len(changes), changes_at_once):
            for change in changes[start : start + changes_at_once]:
                ledger.add(change)
            await asyncio.sleep(0)
            again = Ledger(TALK)
            for entry in folder.journal():
                again.add(entry.step)
            assert (again.tries, again.payments) == (ledger.tries, ledger.payments)

    asyncio.run(converse(None, "first"))
    asyncio.run(converse("retry", "second"))
    folder.end_recording()
    for text, each in zip(("first", "second"), ledger.tries, strict=True):
        said = each.user.goal, each.user.moves[0].message, each.turns[0].reply.output, each.scored[0].message
        assert {*said, each.rulings[0].request, each.traffic.unseen, each.unanswered, each.session_id} == {text}
    assert ([each.masked for each in ledger.tries], guard.spent) == ([False, True], 0.5)


def test_a_journal_that_cannot_be_written_stops_nothing(tmp_path):
    folder = RunFolder(tmp_path)
    folder.journal_jsonl.mkdir()
    store = TrialStore(folder, [], CostGuard(None, pays_agent=True))

    async def converse():
        (ledger := store.open(TALK, "planned")).add(Began(None, ""))
        ledger.add(Ended(None, ""))
        await asyncio.sleep(0)
        store.close(TALK, ledger.trial([MISS]))
        await asyncio.sleep(0)

    asyncio.run(converse())
    store.raise_if_stopped()
    assert [trial.checks for trial in folder.trials()] == [[MISS]]


def test_only_a_try_that_is_under_way_is_cut_off():
    ledger = Ledger(TALK)
    assert not ledger.is_whole
    ledger.add(Began(None, ""))
    ledger.add(Ended(None, ""))
    ledger.cut_off()
    assert ledger.is_whole
    ledger.add(Began("resume", ""))
    assert not ledger.is_whole
    ledger.cut_off()
    assert (ledger.is_whole, "stopped in the middle" in ledger.tries[1].error) == (False, True)


@pytest.mark.parametrize(("then", "now", "stands"), [(0.75, 0.5, "now"), (0.5, 0.5, "now"), (0.25, 0.5, "then")])
def test_the_lower_of_two_tries_stands_and_a_missed_gate_is_remembered(then, now, stands):
    ledger = Ledger(TALK)
    ledger.add(Began(None, ""))
    ledger.add(Scored(0, replace(MISS, score=then, message="then", gate=True)))
    ledger.add(Began("redo", ""))
    [result] = ledger.standing([replace(MISS, score=now, message="now")])
    assert (result.message.split()[0], result.score, ledger.missed_a_gate) == (stands, min(then, now), True)
