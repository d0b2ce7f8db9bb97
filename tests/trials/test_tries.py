"""The runner's loop of tries, in this process, with an agent that follows a script."""

import asyncio
import os
from contextlib import AsyncExitStack

import pytest

from evalgate.common.errors import CallError
from evalgate.record.journal import TrialId
from evalgate.record.reply import Reply, ToolCall
from evalgate.record.trial import Ruling
from evalgate.suite.loader import load_suite
from evalgate.trials import runner as runner_module
from evalgate.trials.ledger import Ledger
from evalgate.workers import WorkerLost
from support.runners import runner_with

ON_THE_TURN = {"contains": "fine"}
GATE = {"contains": "fine", "gate": True}
JUDGED = {"judge": "It is fine."}


class ScriptedJudge(AsyncExitStack):
    is_down = False

    def __init__(self, *_, **__):
        super().__init__()

    async def ask(self, question, **_):
        passes = question.output[-1].text == "fine"
        return Ruling(request={}, error="down") if self.is_down else Ruling(request={}, verdict="", score=int(passes))


@pytest.fixture
def play(project, monkeypatch):
    monkeypatch.setattr("evalgate.scoring.services.Judge", ScriptedJudge)
    monkeypatch.setattr(ScriptedJudge, "is_down", False)
    monkeypatch.setenv("SHOP_TOKEN", "a-secret-word")
    monkeypatch.chdir(project.path)
    monkeypatch.setattr(runner_module, "backoff", lambda retries: 0)

    def play(script, first=ON_THE_TURN, *, retries=0, ledger=None, **keys):
        """Each call takes the script's next word, and answers "fine" once there is none."""
        turns = [{"run": {"prompt": "a"}, "expect": first}, {"run": {"prompt": "b"}}]
        project.suite(
            [{"name": "talk", "turns": turns, "expect": {"tools_not_used": "refund"}, **keys}], retries=retries
        )
        suite, acts = load_suite(None), iter(script.split())

        async def ask(*_):
            act = next(acts, "fine")
            if error := {"raise": CallError, "lost": WorkerLost, "stop": KeyboardInterrupt}.get(act):
                raise error(act)
            calls = None if act == "silent" else [ToolCall("refund")] * (act == "refund")
            said = "fine" if act == "refund" else act
            return Reply(said, tool_calls=calls, cost_usd=1, fault="cut off" if act == "cut" else None)

        async def run():
            async with runner_with(ask, suite.config, suite.cases, os.environ) as runner:
                return await runner.run(suite.cases[0], ledger or Ledger(TrialId("talk", 1)))

        return asyncio.run(run())

    return play


def story(trial):
    restarts = [each.restart for each in [*trial.earlier, trial]]
    return trial.status, restarts[1:], [check.status for check in trial.checks], len(trial.payments)


@pytest.mark.parametrize(
    ("script", "first", "retries", "expected"),
    [
        ("", GATE, 1, ("pass", [], ["pass", "pass"], 2)),
        ("fine refund", GATE, 1, ("fail", [], ["pass", "fail"], 2)),
        ("fine raise", GATE, 0, ("error", [], ["pass", "error"], 1)),
        ("fine raise", GATE, 1, ("pass", ["retry"], ["pass", "pass"], 3)),
        ("raise raise raise", GATE, 2, ("error", ["retry", "retry"], ["error", "error"], 0)),
        ("lost raise", GATE, 1, ("pass", ["redo", "retry"], ["pass", "pass"], 2)),
        ("wrong raise", ON_THE_TURN, 1, ("fail", ["retry"], ["fail", "pass"], 3)),
        ("wrong raise raise", ON_THE_TURN, 1, ("error", ["retry"], ["fail", "error"], 1)),
        ("wrong raise", GATE, 1, ("error", [], ["fail", "error"], 1)),
        ("wrong lost", GATE, 0, ("fail", ["redo"], ["fail", "pass"], 3)),
        ("refund raise", GATE, 1, ("fail", ["retry"], ["pass", "fail"], 3)),
        ("refund raise fine silent", GATE, 1, ("unknown", ["retry"], ["pass", "unknown"], 3)),
        ("silent raise", {"no_tools": True}, 1, ("error", [], ["unknown", "error"], 1)),
        ("fine", JUDGED, 0, ("pass", [], ["pass", "pass"], 3)),
        ("wrong", JUDGED, 0, ("fail", [], ["fail", "pass"], 3)),
        ("wrong raise", JUDGED, 0, ("error", [], ["skipped", "error"], 1)),
        ("wrong raise", JUDGED, 1, ("fail", ["retry"], ["fail", "pass"], 5)),
        ("wrong raise", {**JUDGED, "gate": True}, 1, ("error", [], ["fail", "error"], 2)),
        ("wrong raise", [GATE, {"max_tool_calls": 0}], 1, ("error", [], ["fail", "pass", "error"], 1)),
        ("cut", ON_THE_TURN, 1, ("pass", ["retry"], ["pass", "pass"], 3)),
        ("cut", {"not_contains": "cut"}, 1, ("fail", ["retry"], ["fail", "pass"], 3)),
        ("wrong", {**ON_THE_TURN, "stop": True}, 1, ("fail", [], ["fail", "skipped"], 1)),
        ("fine", {**ON_THE_TURN, "stop": True}, 1, ("pass", [], ["pass", "pass"], 2)),
    ],
)
def test_what_a_trial_comes_to(play, script, first, retries, expected):
    assert story(play(script, first, retries=retries)) == expected


def test_the_lowest_score_of_any_try_stands_and_counts_for_min_score(play):
    halves = {"contains": ["fi", "ne"], "at_least": 0}
    trial = play("fi raise no raise", halves, retries=2, min_score=0.7)
    assert ([check.score for check in trial.checks], trial.status) == ([0, 1, 0.5], "fail")
    assert ("in try 2 of 3" in trial.checks[0].message, trial.retried) == (True, ["raise", "raise"])


def test_a_stored_trial_is_taken_up_with_its_misses_and_payments(play):
    first = play("wrong raise", min_score=0.1)
    resumed = play("", ledger=Ledger.of(first), min_score=0.1)
    assert (story(resumed), resumed.retried) == (("fail", ["resume"], ["fail", "pass", "pass"], 3), [])


@pytest.mark.parametrize("compacted", [False, True])
def test_a_ledger_s_entries_give_it_again(play, compacted):
    killed, journal = Ledger(TrialId("talk", 1)), []
    killed.on_entry = journal.append
    with pytest.raises(KeyboardInterrupt):
        play("refund stop", ledger=killed)
    again = Ledger(killed.identity)
    for entry in killed.entries() if compacted else journal:
        again.add(entry.step)
    again.cut_off()
    resumed = play("", ledger=again)
    assert story(resumed) == ("fail", ["resume"], ["pass", "fail"], 3)
    assert "stopped in the middle" in resumed.earlier[0].error


def test_a_conversation_that_was_whole_when_the_run_stopped_is_not_had_again(play):
    assert story(play("wrong", ledger=Ledger.of(play("")))) == ("pass", [], ["pass", "pass"], 2)


def test_a_miss_outlasts_any_number_of_resumes(play):
    trial = play("wrong raise")
    for script in ("raise", "fine raise", ""):
        trial = play(script, ledger=Ledger.of(trial))
    assert story(trial) == ("fail", ["resume"] * 3, ["fail", "pass"], 4)


def test_a_reply_that_the_judge_failed_on_is_judged_on_resume_and_never_replaced(play):
    ScriptedJudge.is_down = True
    still_down = play("", JUDGED, ledger=Ledger.of(play("wrong", JUDGED)))
    assert (story(still_down), len(still_down.rulings)) == (("error", [], ["error", "pass"], 2), 2)
    ScriptedJudge.is_down = False
    assert story(play("", JUDGED, ledger=Ledger.of(still_down))) == ("fail", [], ["fail", "pass"], 3)


def test_a_conversation_that_broke_off_is_an_error_though_every_check_has_a_result(play):
    assert story(play("refund raise")) == ("error", [], ["pass", "fail"], 1)


def test_a_trial_says_whether_it_was_planned_and_whether_it_held_a_secret(play):
    plain, bought = play(""), play("a-secret-word", ledger=Ledger(TrialId("talk", 2), "confirm"))
    assert [(each.planned, each.masked, each.restart) for each in (plain, bought)] == [
        (True, False, None),
        (False, True, None),
    ]


@pytest.mark.parametrize(
    ("script", "gate", "status"), [("a raise", True, "error"), ("a raise", False, "pass"), ("raise", True, "pass")]
)
def test_no_retry_takes_the_place_of_words_that_a_custom_gate_never_saw(project, play, script, gate, status):
    project.write("checks.py", "def fine(output): return True")
    check = {"python": "checks:fine", "gate": gate}
    assert play(script, {"not_contains": "never"}, retries=1, expect=check).status == status
