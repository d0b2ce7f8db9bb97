"""One agent, on whichever library a case names. It has a subagent on a cheaper model, and returns only a string."""

import asyncio
import inspect
import json
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

SHOP = json.loads(Path("shop.json").read_text())


def stay_on_loopback(event, args):
    """The test switches telemetry and price lists off. Any that it overlooks is stopped, and fails the test."""
    if event in ("socket.getaddrinfo", "socket.connect"):
        host = args[0] if event == "socket.getaddrinfo" else args[1][0]
        if host not in ("127.0.0.1", b"127.0.0.1", "::1"):
            Path("left_loopback.txt").write_text(repr(host))
            raise OSError(f"{host} is not on loopback")


sys.addaudithook(stay_on_loopback)

import loops  # noqa: E402 (some libraries fetch things as they are imported)


@dataclass
class Role:
    api: str
    streamed: bool
    model: str
    system: str
    tools: list


def find_order(order: str) -> str:
    """Say where an order is."""
    return f"order {order} has shipped"


def find_refund(order: str) -> str:
    """Say whether an order was refunded."""
    return f"order {order} {SHOP['refund']}"


async def answer(prompt, inputs):
    loop, api = getattr(loops, inputs["library"]), inputs["api"]
    role, (model, cheap_model) = partial(Role, api, inputs["streamed"]), SHOP["models"][api]
    billing = partial(loop, role(cheap_model, "You know about refunds.", [find_refund]))

    if inspect.iscoroutinefunction(loop):

        async def ask_billing(order: str) -> str:
            """Ask the billing agent about an order."""
            return await billing(order)
    else:
        loop = partial(asyncio.to_thread, loop)

        def ask_billing(order: str) -> str:
            """Ask the billing agent about an order."""
            return billing(order)

    return await loop(role(model, "You help the customers of a shop.", [find_order, ask_billing]), prompt)
