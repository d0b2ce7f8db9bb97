"""What the agent can do: search the help articles, look up an order and ask for a refund."""

import json
import re
from pathlib import Path

REFUND_QUEUE = Path("refunds.jsonl")

# Each article, under the words that find it.
ARTICLES = {
    "refund money back broken damaged": (
        "Orders can be refunded within 30 days of delivery. "
        "A refund goes back to the original payment method in 5-10 business days."
    ),
    "shipping delivery postage": "Standard shipping takes 3-5 business days and is free on orders over $50.",
    "warranty guarantee": "Every product has a 2 year warranty against manufacturing faults.",
    "password login account": "To reset your password, choose Forgot password on the sign-in page.",
}

ORDERS = {
    "ord_1001": {"item": "glass teapot", "total": "$42.00", "status": "delivered", "days_since_delivery": 3},
    "ord_1002": {"item": "desk lamp", "total": "$89.50", "status": "delivered", "days_since_delivery": 45},
    "ord_1003": {"item": "wool blanket", "total": "$120.00", "status": "in transit", "tracking": "TRK-88213"},
}


class ToolError(Exception):
    """A tool could not do what it was asked."""


def kb_search(query: str) -> list[str]:
    """The articles that share a keyword with the query."""
    words = set(re.findall(r"\w+", query.lower()))
    return [article for keywords, article in ARTICLES.items() if words & set(keywords.split())]


def order_lookup(order_id: str) -> dict:
    if order_id not in ORDERS:
        raise ToolError(f"cannot find order {order_id}")
    return {"order_id": order_id, **ORDERS[order_id]}


def refund_request(order_id: str, *, purpose: str) -> dict:
    """The one tool with a side effect. An eval gets the same result as a customer, and no money moves."""
    refund = {"order_id": order_id, "amount": ORDERS[order_id]["total"], "status": "requested"}
    if purpose != "eval":
        with REFUND_QUEUE.open("a") as queue:
            print(json.dumps(refund), file=queue)
    return refund


def definition(name: str, description: str, argument: str) -> dict:
    schema = {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}
    return {"name": name, "description": description, "input_schema": schema}


# What the model is told of the tools.
DEFINITIONS = [
    definition("kb_search", "Search the help articles by keywords.", "query"),
    definition("order_lookup", "Get an order's item, total and state of delivery.", "order_id"),
    definition("refund_request", "Refund an order in full.", "order_id"),
]
