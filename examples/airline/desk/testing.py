"""What evalgate calls: the fixture, the agent and a check. Each gets the values that its parameters name."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from anthropic import Anthropic
from anthropic.types import MessageParam
from scripted import clerk

from desk.agent import reply

client = Anthropic() if os.environ.get("ANTHROPIC_API_KEY") else clerk.start()


def fresh_database() -> Iterator[sqlite3.Connection]:
    """Each trial has a database of its own, which lasts for its whole conversation."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.row_factory = sqlite3.Row
        db.executescript(Path(__file__).with_name("airline.sql").read_text("utf-8"))
        yield db


def answer(prompt: str, messages: list[MessageParam], fixture: sqlite3.Connection) -> str:
    return reply(client, fixture, [*messages, {"role": "user", "content": prompt}])


def is_booked_on(output: str, fixture: sqlite3.Connection, code: str, flight: str) -> tuple[bool, str]:
    """Whatever the agent said, the database shows what it did."""
    [booked] = fixture.execute("SELECT flight FROM bookings WHERE code = ?", [code]).fetchone()
    return booked == flight, f"expected {code} to be on {flight}\ngot {booked}"
