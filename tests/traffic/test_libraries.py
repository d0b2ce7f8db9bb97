"""Each library's calls are seen, recorded and replayed, for an agent that returns only a string."""

import json
import sys

import pytest

from support.model_server import KEY
from support.shop import calls_of, open_shop, order_case, recording_of, think
from support.tool_model import ToolModel

# One agent hands each case to the loop that its name gives, so that the SDKs are imported once for each run.
BY_CASE = """
    import importlib
    def answer(prompt, case):
        module, function = case.split(".")
        return getattr(importlib.import_module(module), function)(prompt)
"""
LOOPS = {
    "on_anthropic": ["sync", "async_streamed"],
    "on_openai": ["async_chat", "streamed_chat", "chained_responses", "async_streamed_responses"],
    "by_hand": ["gemini", "on_urllib", "on_requests", "on_aiohttp"],
}
CASES = [order_case(7, "refund", name=f"{module}.{loop}") for module, loops in LOOPS.items() for loop in loops]


def assert_seen_then_replayed(project, trials):
    with ToolModel(think) as model:
        base = project.run("--base", env=model.env)
        asked = len(model.requests)
        fork = project.run("--baseline", base.folder, env=model.keyless_env)
    assert (base.code, fork.code) == (0, 0), base.text + fork.text
    assert len(model.requests) == asked
    assert KEY not in recording_of(base)
    assert [trial["traffic"]["source"] for trial in fork.trials] == ["replayed"] * trials
    for trial in base.trials + fork.trials:
        assert [(call["name"], call["args"], call["result"]) for call in calls_of(trial)] == [
            ("find_order", {"order": "7"}, "order 7 has shipped"),
            ("find_refund", {"order": "7"}, "order 7 has no refund"),
        ]
        reply = trial["turns"][0]["reply"]
        assert reply["usage"] == {"input_tokens": 2000, "output_tokens": 200}
        assert reply["cost_usd"] > 0
    assert all(trial["payments"] for trial in base.trials)
    assert not any(trial.get("payments") for trial in fork.trials)


def test_in_a_worker(project):
    assert_seen_then_replayed(open_shop(project, CASES, source=BY_CASE), len(CASES))


@pytest.mark.parametrize("loop", ["gemini", "on_urllib"])
def test_from_a_command(project, loop):
    agent = {"command": [sys.executable, "-S", "by_hand.py", loop]}
    assert_seen_then_replayed(open_shop(project, [order_case(7, "refund")], agent), 1)


def test_the_model_is_told_tool_results_in_each_form(project):
    cases = [{**case, "tool_results": {"find_refund": {"error": "timed out"}}} for case in CASES]
    with ToolModel(think) as model:
        result = open_shop(project, cases, source=BY_CASE, traffic="observe").run(env=model.env)
    assert result.code == 0, result.text
    assert "no refund" not in json.dumps([request.body for request in model.requests])
    for trial in result.trials:
        assert "timed out" in trial["turns"][0]["reply"]["output"]
        assert [(call["result"], call.get("status", "ok")) for call in calls_of(trial)] == [
            ("order 7 has shipped", "ok"),
            ("timed out", "error"),
        ]
