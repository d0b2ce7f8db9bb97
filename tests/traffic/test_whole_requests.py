"""A request is all that can decide its answer, and a replayed response is all that the agent got."""

import sys

import pytest

from support.model_server import KEY, Raw
from support.shop import edit, open_shop, order_case, recording_of

GUARDED = {"not_contains": "rude"}
DONE = {"choices": [{"message": {"role": "assistant", "content": "Done."}, "finish_reason": "stop"}]}
CLIENTS = """
    import asyncio, by_hand, json, sys, urllib.request
    TIMEOUT, ROUTE = 60, "pc-dear-route"
    async def on_aiohttp(request):
        import aiohttp
        async with aiohttp.request("POST", **request, timeout=aiohttp.ClientTimeout(TIMEOUT)) as response:
            await response.read()
            return response
    def answer(prompt):
        request = by_hand.chat_request([{"role": "user", "content": prompt}])
        request["headers"]["x-portkey-config"] = ROUTE
        if prompt == "aiohttp":
            response = asyncio.run(on_aiohttp(request))
        elif prompt == "urllib":
            sent = urllib.request.Request(request["url"], json.dumps(request["json"]).encode(), request["headers"])
            with urllib.request.urlopen(sent, timeout=TIMEOUT) as response: response.read()
        else:
            response = __import__(prompt).post(**request, timeout=TIMEOUT)
        return response.headers["x-ratelimit-remaining-tokens"]
    if __name__ == "__main__": print(answer(json.load(sys.stdin)["prompt"]))
"""


@pytest.mark.parametrize(
    ("agent", "libraries"),
    [
        ("agent:answer", ["urllib", "httpx2", "requests", "aiohttp"]),
        ({"command": [sys.executable, "agent.py"]}, ["urllib"]),
    ],
    ids=["python", "command"],
)
def test_headers_and_timeouts(project, model, agent, libraries):
    model.delay = 0.05
    model.think = lambda chat: Raw(body=DONE, headers={"x-ratelimit-remaining-tokens": "99", "set-cookie": "crumbs"})
    cases = [{"name": name, "run": {"prompt": name}, "expect": {"equals": "99"}} for name in libraries]
    main = open_shop(project, cases, agent, CLIENTS).run("--base", env=model.env)
    assert not any(text in recording_of(main) for text in ("crumbs", "pc-dear-route"))

    def fork():
        return project.run("--baseline", main.folder, env=model.keyless_env)

    assert (main.code, fork().code) == (0, 0), main.text
    if agent == "agent:answer":
        edit(project, "agent.py", "= 60,", "= 0.01,")
        assert all("timeout of 0.01 s is shorter" in case["error"] for case in fork().cases.values())
    edit(project, "agent.py", "pc-dear", "pc-cheap")
    assert all("The header `x-portkey-config` changed" in case["error"] for case in fork().cases.values())


@pytest.mark.parametrize(("on_main", "code"), [({}, 3), ({"SEARCH_API_KEY": ""}, 0)], ids=["new", "empty on main"])
def test_a_step_that_is_skipped_for_lack_of_a_new_key_is_not_measured(project, model, on_main, code):
    source = """
        import by_hand, contextlib, os
        def answer(prompt):
            if key := os.environ.get("SEARCH_API_KEY"):
                with contextlib.suppress(OSError):
                    by_hand.post(os.environ["OPENAI_BASE_URL"] + "/search", {"x-api-key": key}, json={})
            return by_hand.on_urllib(prompt)
    """
    main = open_shop(project, [order_case(1)], source=source).run("--base", env=model.env | on_main)
    fork = project.run("--baseline", main.folder, env=model.keyless_env | {"SEARCH_API_KEY": ""})
    assert (fork.code, "a live call needs SEARCH_API_KEY" in fork.text) == (code, bool(code)), fork.text


def test_a_model_agent_whose_address_has_a_query_is_replayed(project, model):
    judge = {"provider": "openai", "base_url": f"{model.url}/v1?api-version=1", "api_key_env": "OPENAI_API_KEY"}
    project.suite([order_case(1, expect=GUARDED)], agent={"model": "gpt-4o-mini"}, traffic="replay", judge=judge)
    main = project.run("--base", env=model.env)
    assert (main.code, project.run("--baseline", main.folder, env=model.keyless_env).code) == (0, 0), main.text


def test_a_key_from_another_variable_goes_live_and_a_rotated_one_does_not(project, model):
    source = """
        import by_hand, httpx2, os
        def answer(prompt):
            request = by_hand.chat_request([{"role": "user", "content": prompt}])
            request["headers"] = {"authorization": "Bearer " + os.environ["MODEL_KEY"]}
            return httpx2.post(**request).reason_phrase
    """
    model.think = lambda chat: Raw(body=DONE)
    env = model.env | {"MODEL_KEY": f"{KEY}-old", "MAIL_KEY": f"{KEY}-mail"}
    cases = [{"name": "c", "run": {"prompt": "hi"}, "expect": GUARDED}]
    main = open_shop(project, cases, source=source).run("--base", env=env)
    rotated = project.run("--baseline", main.folder, env=env | {"MODEL_KEY": f"{KEY}-new"})
    edit(project, "agent.py", "MODEL_KEY", "MAIL_KEY")
    mixed_up = project.run("--baseline", main.folder, env=env)
    assert [each.trials[0].get("origin", "live") for each in (rotated, mixed_up)] == ["repeated", "live"]


UNDER_A_DEADLINE = """
    import asyncio, by_hand
    SECONDS = 60
    async def answer(prompt):
        answering = asyncio.create_task(asyncio.to_thread(by_hand.on_urllib, prompt))
        await asyncio.wait_for(asyncio.sleep(0), 0.3) if prompt.endswith("4") else None
        if prompt.endswith("1"):
            await asyncio.wait_for(asyncio.gather(answering), SECONDS)
        if prompt.endswith("2"):
            async with asyncio.timeout(SECONDS):
                await answering
        if prompt.endswith("3"):
            await asyncio.wait([answering], timeout=SECONDS)
        return await answering
"""


def test_a_new_deadline_that_the_recorded_turn_would_overrun_goes_live(project, model):
    model.delay = 1  # for each of two calls
    cases = [order_case(number) for number in (1, 2, 3, 4)]
    main = open_shop(project, cases, source=UNDER_A_DEADLINE).run(env=model.env)

    def ended():
        found = project.run("--baseline", main.folder, env=model.keyless_env).cases.values()
        return [
            case["status"] if "A timeout of 1.9 s is new" not in (case.get("error") or "") else "live" for case in found
        ]

    edit(project, "agent.py", "= 60\n", "= 50\n")
    edit(project, "agent.py", "(prompt):\n", "(prompt):\n    # a line that moves the others\n")
    assert (main.code, ended()) == (0, ["pass"] * 4), main.text
    edit(project, "agent.py", "= 50", "= 1.9")
    assert ended() == ["live", "live", "live", "pass"]
    open_shop(project, cases, source=UNDER_A_DEADLINE, timeout=1.9)
    assert ended() == ["live"] * 4
