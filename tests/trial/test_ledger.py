"""Retries, redos and `--resume` add to a trial, and replace nothing."""

import pytest

from support.model_server import ModelServer, failure, verdict

# Each call takes the next act of `script`, which lies outside the project.
SCRIPTED = """
    import asyncio, os
    from pathlib import Path

    def is_fine(output):
        return output == "fine"

    async def answer(prompt):
        if prompt == "neighbour":
            Path("../waiting").touch()
            while not Path("../blocked").exists():
                await asyncio.sleep(0.01)
            return "fine"
        script = Path("../script")
        act, _, rest = script.read_text().partition(" ")
        script.write_text(rest)
        if act == "raise":
            raise OSError("busy")
        if act == "crash":
            while not Path("../waiting").exists():
                await asyncio.sleep(0.01)
            Path("../blocked").touch()
            os._exit(1)
        return {"output": act or "fine", "tool_calls": [{"name": act}] if act == "refund" else [], "cost_usd": 1}
"""
OPENAI = {"provider": "openai"}


def talk(first=None, whole=None, **keys):
    turns = [{"run": {"prompt": "a"}, **({"expect": first} if first else {})}, {"run": {"prompt": "b"}}]
    return {"name": "talk", "turns": turns, "expect": whole or {"max_tool_calls": 9}, **keys}


def scripted(project, script, *cases, **config):
    project.write("../script", script)
    return project.suite(list(cases), SCRIPTED, **config)


@pytest.fixture
def judge(project):
    with ModelServer() as server:
        project.env |= server.env
        yield server


MISSES = {
    "a gate on the turn": talk({"tools_not_used": "refund", "gate": True}),
    "a plain check on the turn": talk({"contains": "fine"}),
    "a custom check on the turn": talk({"python": "agent:is_fine"}),
    "a guardrail on the case": talk(whole={"tools_not_used": "refund"}),
    "a word in any message": talk(whole={"not_contains": "refund", "scope": "conversation"}),
    "a limit on the case": talk(whole={"max_tool_calls": 0}),
}


@pytest.mark.parametrize("case", MISSES.values(), ids=MISSES)
def test_a_miss_before_an_error_stands_after_resume(project, case):
    first = scripted(project, "refund raise", case).run()
    resumed = project.run("--resume", first.folder)
    assert (first.code, resumed.code) == (3, 1)
    assert "in try 1 of 2" in resumed.stdout
    assert resumed.cases["talk"]["agent_spend"]["cost_usd"] == 3


@pytest.mark.parametrize("name", list(MISSES)[1:])
def test_a_miss_before_an_error_stands_after_a_retry(project, name):
    result = scripted(project, "refund raise", MISSES[name], retries=1).run()
    assert (result.code, len(result.trials[0]["retried"])) == (1, 1)


def test_a_check_on_the_last_reply_says_nothing_of_a_conversation_that_broke_off(project):
    case = talk(whole={"not_contains": "refund", "contains": "fine"})
    assert scripted(project, "refund raise", case, retries=1).run().code == 0


def test_a_miss_stands_when_the_trial_is_redone_for_a_neighbour_s_sake(project):
    neighbour = {"name": "neighbour", "run": {"prompt": "neighbour"}, "expect": {"contains": "fine"}}
    result = scripted(project, "refund crash", MISSES["a gate on the turn"], neighbour).run()
    assert (result.code, result.statuses) == (1, {"talk": "fail", "neighbour": "pass"})
    assert next(trial for trial in result.trials if trial["case"] == "talk")["restart"] == "redo"


def test_an_earlier_try_is_judged_before_another_takes_its_place(project, judge):
    judge.respond = lambda request: verdict("fail" if "insult" in request.text else "pass")
    result = scripted(project, "insult raise", talk({"judge": "It is polite."}), retries=1, judge=OPENAI).run()
    assert (result.code, result.cases["talk"]["judge_spend"]["calls"]) == (1, 2)


@pytest.mark.parametrize(("said", "code"), [("fine", 0), ("wrong", 1), ("fine,insult", 1)])
def test_after_a_fault_of_the_judge_resume_judges_the_same_reply(project, judge, said, code):
    case = {"name": "one", "run": {"prompt": "a"}, "expect": {"contains": "fine", "judge": "It is polite."}}
    judge.respond = lambda _: failure(400)
    first = scripted(project, said, case, judge=OPENAI).run()
    judge.respond = lambda request: verdict("fail" if "insult" in request.text else "pass")
    resumed = project.run("--resume", first.folder)
    assert (first.code, resumed.code, resumed.cases["one"]["agent_spend"]["calls"]) == (3, code, 1)


@pytest.mark.parametrize("keys", [{"gate": True}, {"min_score": 1}])
def test_a_gate_holds_in_a_trial_that_only_tops_up_the_history(project, keys):
    case = {"name": "one", "run": {"prompt": "a"}, "expect": {"contains": "fine"}, **keys}
    result = scripted(project, "fine wrong fine", case).run("--base")
    assert (result.code, [reason["kind"] for reason in result.run["reasons"]]) == (1, ["gate"])
    assert [trial.get("purpose") for trial in result.trials] == [None, "top_up", "top_up"]
    assert (result.run["metrics"]["containment"]["score"], "in trial 2" in result.stdout) == (1, True)


def test_every_try_is_paid_for(project):
    result = scripted(project, "fine raise " * 3, talk(), retries=3, max_cost_usd=2.5).run()
    assert (result.code, result.cases["talk"]["agent_spend"]["cost_usd"]) == (3, 5)
    assert "has cost $5" in result.stdout


def test_resume_buys_nothing_once_the_cap_is_passed(project):
    first = scripted(project, "", talk(), {**talk(), "name": "later"}, max_cost_usd=1, concurrency=1).run()
    resumed = project.run("--resume", first.folder)
    assert (first.code, resumed.code, len(resumed.trials)) == (3, 3, 1)


def test_grade_does_not_pass_over_an_earlier_try(project):
    first = scripted(project, "refund raise", MISSES["a guardrail on the case"], retries=1).run()
    assert project.run(first.folder, command="grade").code != 0


def test_no_judge_cannot_flatter_a_min_score(project):
    expect = [{"contains": "a"}, {"judge": "It is polite.", "weight": 9}]
    result = project.suite([{"name": "a", "run": {"prompt": "a"}, "expect": expect, "min_score": 0.9}]).run(
        "--no-judge"
    )
    assert (result.code, "`min_score`" in result.stderr) == (2, True)
