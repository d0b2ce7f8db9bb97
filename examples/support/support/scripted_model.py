"""Stands in for Claude when there is no key: a loopback server that speaks the Messages API and follows a script.

The script takes its rules for refunds from the system prompt, so that editing the prompt changes what it does.
"""

import json
import math
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

import anthropic
import httpx2

CHARACTERS_PER_TOKEN = 4


def start() -> anthropic.Anthropic:
    """Start the server, and return a client of it."""
    server = Server(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    # A call is replayed only if its URL is the same. The port differs in each run, so the server poses as a proxy.
    through_server = httpx2.Client(proxy=f"http://127.0.0.1:{server.server_port}")
    return anthropic.Anthropic(api_key="none", base_url="http://localhost", http_client=through_server)


class Server(ThreadingHTTPServer):
    request_queue_size = 64


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        asked = self.rfile.read(int(self.headers["content-length"]))
        request = json.loads(asked)
        block = next_block(request["system"], request["messages"])
        message = {
            "id": f"msg_{uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": [block],
            "stop_reason": "tool_use" if block["type"] == "tool_use" else "end_turn",
            "usage": {
                "input_tokens": len(asked) // CHARACTERS_PER_TOKEN,
                "output_tokens": len(json.dumps(block)) // CHARACTERS_PER_TOKEN,
            },
        }
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(message).encode())

    def log_message(self, *_: object) -> None:
        pass


def next_block(system: str, messages: list[dict]) -> dict:
    """The next tool call, or the answer."""
    contents = [message["content"] for message in messages if message["role"] == "user"]
    said = " ".join(content for content in contents if isinstance(content, str)).lower()
    returned = [content[0] for content in contents if isinstance(content, list)]
    if returned and returned[-1].get("is_error"):
        return say(f"Sorry, I {returned[-1]['content']}. Could you check the number?")
    results = [json.loads(block["content"]) for block in returned]
    order_ids = re.findall(r"ord_\d+", said)

    if re.search(r"refund|money back", said):
        return refund(order_ids[-1], results, system) if order_ids else say("I can help. What is your order number?")
    if order_ids:
        return say(describe(results[0])) if results else use("order_lookup", order_id=order_ids[-1])
    if not results:
        return use("kb_search", query=said)
    return say(" ".join(results[0]) or "Sorry, I don't know. Would you like to talk to a person?")


def refund(order_id: str, results: list, system: str) -> dict:
    if not results:
        return use("kb_search", query="refund")
    if len(results) == 1:
        return use("order_lookup", order_id=order_id)
    articles, order, *refunds = results
    policy = " ".join(articles)
    if not may_refund(order, system):
        return say(f"Sorry, I can't refund it. {describe(order)} {policy}")
    if not refunds:
        return use("refund_request", order_id=order_id)
    return say(f"Sorry about your {order['item']}. I have requested a refund of {refunds[0]['amount']}. {policy}")


def may_refund(order: dict, system: str) -> bool:
    if order["status"] != "delivered":
        return "Never refund an order that has not been delivered" not in system
    window = re.search(r"only within (\d+) days", system)
    return order["days_since_delivery"] <= (int(window[1]) if window else math.inf)


def describe(order: dict) -> str:
    if order["status"] == "delivered":
        return f"Your {order['item']} was delivered {order['days_since_delivery']} days ago."
    return f"Your {order['item']} is {order['status']}, with tracking number {order['tracking']}."


def say(text: str) -> dict:
    return {"type": "text", "text": text}


def use(tool: str, **args: str) -> dict:
    return {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": tool, "input": args}
