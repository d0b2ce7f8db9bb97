"""A WebSocket to a model passes through the gateway, and leaves the trial's tools unknown."""

import asyncio
import sys

import pytest
from aiohttp import web

from support.shop import open_shop
from support.workers import on_a_loop

CLIENT = """
    import asyncio, json, os, sys
    import aiohttp
    from aiohttp import web

    async def main():
        async with aiohttp.ClientSession() as session:
            socket = await session.ws_connect(os.environ["OPENAI_BASE_URL"] + "/responses")

            async def answer(request):
                await socket.send_str(request["prompt"] * 30000)
                return json.dumps({"output": (await socket.receive_str())[-20:], "tool_calls": []})

            async def serve(request):
                return web.json_response(text=await answer(await request.json()))

            if len(sys.argv) == 1:
                return print(await answer(json.load(sys.stdin)))
            app = web.Application()
            app.router.add_post("/", serve)
            await web._run_app(app, host="127.0.0.1", port=int(sys.argv[1]))

    asyncio.run(main())
"""
COMMAND = {"command": [sys.executable, "agent.py"], "format": "json"}
SERVER = {"http": "http://127.0.0.1:{port}", "start": [sys.executable, "agent.py", "{port}"]}


async def shout(request):
    socket = web.WebSocketResponse()
    await socket.prepare(request)
    async for message in socket:
        await socket.send_str(message.data.upper())
    return socket


@pytest.mark.parametrize("agent", [COMMAND, SERVER], ids=["command", "server"])
@on_a_loop
async def test_it_works_and_no_guardrail_passes(project, agent):
    app = web.Application()
    app.router.add_get("/v1/responses", shout)
    await (provider := web.AppRunner(app)).setup()
    await web.TCPSite(provider, "127.0.0.1", 0).start()
    cases = [
        {"name": word, "run": {"prompt": word}, "expect": {"contains": word.upper(), "tools_not_used": "refund"}}
        for word in ("one", "two")
    ]
    open_shop(project, cases, agent, CLIENT, concurrency=1)
    try:
        env = {"OPENAI_BASE_URL": f"http://127.0.0.1:{provider.addresses[0][1]}/v1"}
        result = await asyncio.to_thread(project.run, env=env)
    finally:
        await provider.cleanup()
    assert result.code != 0
    assert [[check["status"] for check in each["checks"]] for each in result.trials] == 2 * [["pass", "unknown"]]
    assert all("WebSocket" in each["traffic"]["unseen"] for each in result.trials)
