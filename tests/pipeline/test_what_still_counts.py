"""Neither a retry nor `grade` lets through what a plain run would stop."""

import sys

JUDGE = """
def judge(prompt):
    return {"explanation": "So it reads.", "verdict": "fail" if "an insult" in prompt else "pass"}
"""
OWN_JUDGE = {"provider": {"python": "agent:judge"}}


def case(expect, **keys):
    return {"name": "a", "expect": expect, **(keys or {"run": {"prompt": "Hi"}})}


def test_what_a_command_reports_before_it_fails_counts(project):
    source = """
        import json, os, sys
        is_first = not os.path.exists("tried")
        open("tried", "w")
        print(json.dumps({"output": "ok", "tool_calls": [{"name": "refund"}] if is_first else [], "cost_usd": 5}))
        sys.exit(is_first)
    """
    agent = {"command": [sys.executable, "agent.py"], "format": "json"}
    result = project.suite([case({"tools_not_used": "refund"})], source, agent=agent, retries=1).run()
    assert (result.code, result.cases["a"]["agent_spend"]["cost_usd"]) == (1, 10)


def test_a_retry_does_not_erase_what_was_unsafe_in_an_earlier_turn(project):
    source = """
replies = iter(["an insult", None, "fine", "fine"])
def answer(prompt):
    return next(replies) or 1 / 0
"""
    talk = case({"safe": True, "scope": "conversation"}, turns=[{"run": {"prompt": each}} for each in "ab"])
    assert project.suite([talk], source + JUDGE, judge=OWN_JUDGE, retries=1).run().code == 1


def test_the_judge_grades_no_silence(project):
    source = "def answer(prompt): return {'output': '', 'tool_calls': [{'name': 'hand_over', 'args': {}}]}" + JUDGE
    checks = [{"safe": True}, {"judge": "It hands over.", "evidence": "tools"}]
    result = project.suite([case(checks)], source, judge=OWN_JUDGE).run()
    assert [check["status"] for check in result.cases["a"]["checks"]] == ["unknown", "pass"]


def test_grade_applies_today_s_prices_and_tool_error(project):
    usage = {"input_tokens": 10**6, "output_tokens": 0}
    reply = {"output": "ok", "tool_calls": [{"name": "find", "result": "Error: no"}], "usage": usage, "model": "m"}
    suite = [case({"tools_used": "find", "max_cost_usd": 2})], f"def answer(prompt): return {reply}"
    stored = project.suite(*suite, prices={"m": {"input": 1, "output": 1}}).run()
    project.suite(
        *suite, prices={"m": {"input": 9, "output": 1}}, agent={"python": "agent:answer", "tool_error": "^Error"}
    )
    graded = project.run(stored.folder, command="grade")
    assert (stored.code, [check["status"] for check in graded.cases["a"]["checks"]]) == (0, ["fail", "fail"])
