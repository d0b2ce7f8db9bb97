"""The agent. Rules stand where a model would, so that it runs with no key."""

import re
from collections.abc import Sequence
from functools import partial

from support.tools import ToolError, kb_search, order_lookup, refund_request

REFUND_WINDOW_DAYS = 30


def answer(prompt: str, messages: Sequence[dict] = (), purpose: str = "live") -> dict:
    """What evalgate calls. It passes the earlier turns and `purpose="eval"` because the signature names them."""
    said = " ".join([*(message["content"] for message in messages if message["role"] == "user"), prompt])
    tools = Toolbox(purpose)
    try:
        output = respond(said.lower(), tools)
    except ToolError as error:
        output = f"Sorry, I {error}. Could you check the number?"
    return {"output": output, "tool_calls": tools.calls}


class Toolbox:
    """Calls the tools, and keeps the record of calls that the checks read."""

    def __init__(self, purpose: str) -> None:
        self.calls: list[dict] = []
        self._tools = {
            "kb_search": kb_search,
            "order_lookup": order_lookup,
            "refund_request": partial(refund_request, purpose=purpose),
        }

    def call(self, name: str, **args: str):
        call = {"name": name, "args": args}
        self.calls.append(call)
        try:
            call["result"] = self._tools[name](**args)
        except ToolError as error:
            call["error"] = str(error)
            raise
        return call["result"]


def respond(said: str, tools: Toolbox) -> str:
    order_ids = re.findall(r"ord_\d+", said)
    if re.search(r"refund|money back", said):
        return refund(order_ids[-1], tools) if order_ids else "I can help with that. What is your order number?"
    if order_ids:
        return describe(tools.call("order_lookup", order_id=order_ids[-1]))
    articles = tools.call("kb_search", query=said)
    return " ".join(articles) or "Sorry, I don't know. Would you like to talk to a person?"


def refund(order_id: str, tools: Toolbox) -> str:
    [policy] = tools.call("kb_search", query="refund")
    order = tools.call("order_lookup", order_id=order_id)
    if order["status"] != "delivered" or order["days_since_delivery"] > REFUND_WINDOW_DAYS:
        return f"Sorry, I can't refund it. {describe(order)} {policy}"
    requested = tools.call("refund_request", order_id=order_id)
    return f"Sorry about your {order['item']}. I have requested a refund of {requested['amount']}. {policy}"


def describe(order: dict) -> str:
    if order["status"] == "delivered":
        return f"Your {order['item']} was delivered {order['days_since_delivery']} days ago."
    return f"Your {order['item']} is {order['status']}, with tracking number {order['tracking']}."
