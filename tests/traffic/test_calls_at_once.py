"""Calls that run at once are replayed in their order, and one that the agent cancels is no failure."""

import sys
import time

import pytest

from evalgate.traffic.failures import Failure, Outcome, standing_failure
from evalgate.traffic.sent import Sent
from support.shop import edit, open_shop

AGENT = """
    import asyncio, httpx2, json, os, sys
    async def ask(client, text):
        body = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": text}]}
        headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
        response = await client.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body, headers=headers)
        return response.json()["choices"][0]["message"]["content"]
    async def answer(prompt):
        async with httpx2.AsyncClient(verify=False) as client:
            calls = [asyncio.create_task(ask(client, text)) for text in prompt.split()]
            said = []
            for call in asyncio.as_completed(calls):
                said.append(await call)
                if said[-1] == "trips": break
            for call in calls: call.cancel()
            return " ".join(said)
    if __name__ == "__main__": print(asyncio.run(answer(json.load(sys.stdin)["prompt"])))
"""
SECONDS = {"slow": 1.2, "trips": 0.6, "quick": 0.2}


def think(chat):
    time.sleep(SECONDS[chat.prompt])
    return chat.prompt


@pytest.mark.parametrize(
    "agent", ["agent:answer", {"command": [sys.executable, "agent.py"]}], ids=["python", "command"]
)
def test_a_cancelled_call_is_held_and_the_others_keep_their_order(project, model, agent):
    model.think = think
    case = {"name": "c", "run": {"prompt": "slow trips quick"}, "expect": {"contains": "quick trips"}}
    main = open_shop(project, [case], agent, AGENT).run(env=model.env)
    asked, flags = len(model.requests), ("--baseline", main.folder)
    for env in (model.keyless_env, model.env):
        again = project.run(*flags, env=env)
        assert (main.code, again.code, len(model.requests)) == (0, 0, asked), again.text
        assert ("Replayed 1 of 1 trial" in again.text, "What changed" in again.text) == (True, False)
        flags = ("--baseline", again.folder)  # a replay's own recording serves as well

    edit(project, "agent.py", "break", "pass")
    error = project.run(*flags, env=model.keyless_env).cases["c"]["error"]
    assert "needs OPENAI_API_KEY, which is not set. The agent cancelled this call in the baseline" in error
    live = project.run(*flags, env=model.env)
    assert (live.trials[0]["turns"][0]["reply"]["output"], len(model.requests)) == ("quick trips slow", asked + 1)


def test_calls_that_now_run_one_after_another_are_still_replayed(project, model):
    model.think = think
    case = {"name": "c", "run": {"prompt": "trips quick"}, "expect": {"contains": "trips"}}
    main = open_shop(project, [case], source=AGENT).run(env=model.env)
    edit(project, "agent.py", "said = []", "calls[1].cancel(); return await calls[0] + await ask(client, 'quick')")
    result = project.run("--baseline", main.folder, env=model.keyless_env)
    assert (result.code, len(model.requests)) == (0, 2), result.text


@pytest.mark.parametrize(
    ("answered", "left", "is_cancelled"),
    [
        ((0, 1), (0, 1.1), True),
        ((0, 1), (1.01, 1.05), True),  # it was on its way when the answer came
        ((0, 1.05), (0, 1), True),  # the end of a stream is heard late
        ((0, 1), (0, 30), False),
        ((0, 1), (1.01, 2), False),
        ((1.01, 1.05), (0, 1), False),
    ],
)
def test_a_cancelled_call_is_told_from_one_that_timed_out(answered, left, is_cancelled):
    def sent(text):
        body = b'{"messages": [{"role": "user", "content": "%b"}]}' % text
        return Sent("http://model.test/v1/chat/completions", {}, body, is_post=True)

    failed = Outcome(sent(b"a"), 1, *left, Failure("no response"), left=True)
    assert (standing_failure([failed], [Outcome(sent(b"b"), 1, *answered, None, left=False)]) is None) == is_cancelled
