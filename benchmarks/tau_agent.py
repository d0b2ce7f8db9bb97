"""The agent of tau_loop.py: a plain tool loop on the `openai` SDK that returns only a string."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import openai

client = openai.OpenAI()
NAMES = """
    book_reservation calculate cancel_reservation get_reservation_details get_user_details list_all_airports
    search_direct_flight search_onestop_flight send_certificate think transfer_to_human_agents
    update_reservation_baggages update_reservation_flights update_reservation_passengers
"""
TOOLS = [{"type": "function", "function": {"name": name}} for name in NAMES.split()]


@dataclass
class Conversation:
    thread: list[dict[str, Any]]
    tool_results: Iterator[str]  # the airline's API is not run: each call gets what it got in the recording


def new_conversation(case: str) -> Iterator[Conversation]:
    """The fixture."""
    policy = {"role": "system", "content": Path("policy.md").read_text("utf-8")}
    yield Conversation([policy], iter(json.loads(Path("results", f"{case}.json").read_bytes())))


def answer(prompt: str, case: str, fixture: Conversation) -> str:
    thread = fixture.thread
    thread.append({"role": "user", "content": prompt})
    while True:
        completion = client.chat.completions.create(
            model="gpt-4o", messages=thread, tools=TOOLS, metadata={"recording": case}
        )
        message = completion.choices[0].message
        thread.append(message.to_dict())
        if not message.tool_calls:
            return message.content
        for call in message.tool_calls:
            thread.append({"role": "tool", "tool_call_id": call.id, "content": next(fixture.tool_results)})
