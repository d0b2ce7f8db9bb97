"""A stand-in for your agent. Return a string, or, so that tool checks work, the reply with its tool calls."""

import re

ORDERS = {"A100": "Order A100 has shipped and arrives on Friday."}


def answer(prompt: str) -> dict[str, object]:
    order_id = re.search(r"\b[A-Z]\d{3}\b", prompt)
    if not order_id:
        return {"output": "What is your order number?", "tool_calls": []}
    status = ORDERS.get(order_id[0])
    return {
        "output": status or f"I cannot find order {order_id[0]}.",
        "tool_calls": [{"name": "order_lookup", "args": {"order_id": order_id[0]}, "result": status or "not found"}],
    }
