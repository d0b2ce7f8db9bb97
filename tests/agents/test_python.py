import json

import pytest

from evalgate.common.errors import CallError, RunError
from support.workers import on_a_loop, started

RETURNS_ITS_INPUT = "def answer(prompt, inputs): return inputs['reply']"


@on_a_loop
async def test_it_can_ask_for_every_field_of_the_request(project):
    project.write("agent.py", "def answer(**request): return request")
    async with started(project, "agent:answer") as ask:
        reply = await ask("hi", inputs={"plan": "pro"}, trial=2, next_prompt="no agent may see the future")
    assert json.loads(reply.output) == {
        "prompt": "hi",
        "messages": [],
        "inputs": {"plan": "pro"},
        "attachments": [],
        "workspace": None,
        "case": "greeting",
        "trial": 2,
        "session_id": "s1",
        "params": {},
        "purpose": "eval",
    }


@on_a_loop
async def test_a_whole_thread_gives_only_this_turn(project):
    project.write("agent.py", "def answer(prompt, messages, inputs): return inputs['reply']")
    earlier = [{"role": "user", "content": "again"}, {"role": "assistant", "content": "one"}]
    thread = [*earlier, earlier[0], {"role": "assistant", "content": "two"}]
    async with started(project, "agent:answer") as ask:
        reply = await ask("again", messages=earlier, inputs={"reply": thread})
    assert [message.text for message in reply.messages] == ["two"]


@on_a_loop
async def test_tool_error_marks_results(project):
    project.write("agent.py", RETURNS_ITS_INPUT)
    calls = [{"name": "find", "result": "Error: no such order"}, {"name": "find", "result": "ok"}]
    async with started(project, {"python": "agent:answer", "tool_error": "^Error"}) as ask:
        reply = await ask(inputs={"reply": {"output": "done", "tool_calls": calls}})
    assert [call.status for call in reply.tool_calls] == ["error", "ok"]


@on_a_loop
async def test_silence_is_an_error(project):
    project.write("agent.py", RETURNS_ITS_INPUT)
    async with started(project, "agent:answer") as ask:
        for silence in ("", " \n", None):
            with pytest.raises(CallError, match="blank"):
                await ask(inputs={"reply": silence})


@on_a_loop
async def test_a_broken_import_fails_before_any_call(project):
    project.write("agent.py", "raise OSError('no database')")
    with pytest.raises(RunError, match="no database"):
        async with started(project, "agent:answer"):
            pytest.fail("it started")
