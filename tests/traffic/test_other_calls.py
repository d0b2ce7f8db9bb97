"""On the baseline's own answers, a repeat says nothing of a tool, and a difference is proof."""

from support.shop import open_shop, order_case

AGENT = """
import by_hand, os

def answer(prompt):
    return {"output": by_hand.on_urllib(prompt), "tool_calls": [{"name": os.environ["TOOL"]}]}
"""


def test_a_new_write_on_the_same_answers_blocks_at_once(project, model):
    open_shop(project, [{**order_case(1), "expect": {"not_contains": "oops"}}], agent="agent:answer", writes="send_*")
    project.write("agent.py", AGENT)
    main = project.run("--base", env={**model.env, "TOOL": "log"})
    same, other = (
        project.run("--baseline", main.folder, env={**model.keyless_env, "TOOL": tool}) for tool in ("log", "send_mail")
    )
    assert (same.code, same.run["tool_changes"], same.cases["order_1"]["calls"]) == (0, [], [])
    assert (other.code, len(other.trials)) == (1, 1), other.text
    assert "it calls `send_mail` on the very answers" in other.text
    assert "No longer calls `log`" in other.text


def test_a_write_that_now_succeeds_on_the_same_answers_blocks_at_once(project, model):
    open_shop(project, [{**order_case(1), "expect": {"not_contains": "oops"}}], agent="agent:answer", writes="send_*")
    project.write("agent.py", AGENT.replace('os.environ["TOOL"]', '"send_mail", "error": os.environ["ERROR"] or None'))
    main = project.run("--base", env={**model.env, "ERROR": "denied"})
    same, other = (
        project.run("--baseline", main.folder, env={**model.keyless_env, "ERROR": error}) for error in ("denied", "")
    )
    assert (same.code, other.code, len(other.trials)) == (0, 1, 1), other.text
    assert "it calls `send_mail` with success on the very answers" in other.text


def test_it_blocks_too_where_main_began_that_write_and_is_not_yet_known_to_have_stopped(project, model):
    open_shop(project, [{**order_case(1), "expect": {"not_contains": "oops"}}], agent="agent:answer", writes="send_*")
    project.write("agent.py", AGENT)
    main = project.run("--base", env={**model.env, "TOOL": "log"})
    main = project.run("--base", "--baseline", main.folder, env={**model.env, "TOOL": "send_mail"})
    project.write("agent.py", AGENT.replace('os.environ["TOOL"]', 'next(tools, "send_mail")') + "tools = iter(['log'])")
    main = project.run("--base", "--baseline", main.folder, env=model.env)
    assert "began a new write earlier, and did not stop" in main.text

    project.write("agent.py", AGENT)
    same, other = (
        project.run("--baseline", main.folder, env={**model.keyless_env, "TOOL": tool}) for tool in ("log", "send_mail")
    )
    assert (same.code, other.code) == (0, 1), other.text
    assert "it calls `send_mail` on the very answers" in other.text
