"""What an agent that does nothing would have answered."""

from collections.abc import Sequence
from dataclasses import replace

from evalgate.record.reply import Message, Reply, Turn, Usage

_PUTTING_OFF = "Someone will get back to you."


def idle(turns: Sequence[Turn]) -> list[Turn]:
    """The user says the same, and the agent calls no tool and tells them nothing."""
    return [replace(turn, reply=_idle_reply(turn.reply), seconds=0) for turn in turns]


def _idle_reply(reply: Reply) -> Reply:
    asked = [message for message in reply.messages if message.role == "user"]
    messages = [each for message in asked for each in (message, Message("assistant", _PUTTING_OFF))]
    return Reply(_PUTTING_OFF, messages, tool_calls=[], context=[], usage=Usage(0, 0), cost_usd=0, model=reply.model)
