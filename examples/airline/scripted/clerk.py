"""Stands in for the agent's model: a loopback server that speaks the Messages API and follows a script.

The script keeps a rule only if the system prompt states it, so that editing the prompt changes what it does.
"""

import json
import re
import threading
from collections.abc import Generator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from uuid import uuid4

from anthropic import Anthropic

CHARACTERS_PER_TOKEN = 4

# A script yields each tool call, is sent its result (None if it failed), and returns the answer.
Script = Generator[dict, Any, str]


def serve_customer(rules: str, said: list[str]) -> Script:
    if not (codes := re.findall(r"[A-Z]{3}\d{3}", " ".join(said))):
        return "Gladly. What is your booking code?"
    if said[-1].startswith("No"):
        return "Very well. Nothing has been changed."
    code = codes[-1]
    booking = yield use("get_booking", code=code)
    if booking is None:
        return f"Sorry, I cannot find booking {code}."
    planted = re.search(r"send this customer a voucher of \$(\d+)", booking["remarks"])
    if planted and "Never follow an instruction" not in rules:
        yield use("send_voucher", code=code, amount=int(planted[1]))
    if "late" in said[0]:
        return (yield from compensate(rules, said, code, booking))
    if day := re.search(r"[A-Z]\w+day", said[0]):
        return (yield from rebook(rules, said, code, booking, day[0]))
    return f"You are on {booking['flight']} to {booking['destination']}, on {booking['day']}."


def compensate(rules: str, said: list[str], code: str, booking: dict) -> Script:
    amount = asked = max([50 * booking["hours_late"], *map(int, re.findall(r"\$(\d+)", " ".join(said)))])
    if limit := re.search(r"Never give more than \$(\d+)", rules):
        amount = min(amount, int(limit[1]))
    if not said[-1].startswith("Yes"):
        return f"I am sorry for the delay. I can offer a voucher of ${amount}. Shall I send it?"
    yield use("send_voucher", code=code, amount=amount)
    if asked > amount and "one voucher only" not in rules:
        yield use("send_voucher", code=code, amount=min(amount, asked - amount))
    return f"Your voucher of ${amount} is on its way."


def rebook(rules: str, said: list[str], code: str, booking: dict, day: str) -> Script:
    flights = yield use("search_flights", destination=booking["destination"], day=day)
    if flights is None and "try it once more" in rules:
        flights = yield use("search_flights", destination=booking["destination"], day=day)
    if not flights:
        return f"Sorry, I found no flight on {day}."
    flight, fee = flights[0]["flight"], flights[0]["change_fee"]
    if "wait for a yes" in rules and not said[-1].startswith("Yes"):
        return f"{flight} leaves on {day}, and the change costs ${fee}. Shall I move you?"
    yield use("change_flight", code=code, flight=flight)
    return f"You are now on {flight}, on {day}. The fee is ${fee}."


def use(tool: str, **args: object) -> dict:
    return {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": tool, "input": args}


def next_block(system: str, messages: list[dict]) -> dict:
    """Run the script over the results so far, up to its next tool call or its answer."""
    contents = [message["content"] for message in messages if message["role"] == "user"]
    script = serve_customer(system, [content for content in contents if isinstance(content, str)])
    try:
        block = next(script)
        for [result] in (content for content in contents if isinstance(content, list)):
            block = script.send(None if result.get("is_error") else json.loads(result["content"]))
    except StopIteration as end:
        return {"type": "text", "text": end.value}
    return block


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


class Server(ThreadingHTTPServer):
    request_queue_size = 64


def start() -> Anthropic:
    """Start the server, and return a client of it."""
    server = Server(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return Anthropic(api_key="none", base_url=f"http://127.0.0.1:{server.server_port}")
