"""Where the turns of a conversation begin. Checks, reports and new cases all count them by this one rule."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from evalgate.record.reply import Message, Turn


def turn_starts(speakers: Iterable[str]) -> list[int]:
    """Where each turn but the first begins: wherever the user answers the assistant's words.

    So a user message that follows another, or mere tool calls, begins none. Frameworks put such messages in a thread.
    """
    return [at for at, pair in enumerate(pairwise(speakers), start=1) if pair == ("assistant", "user")]


def split_messages(messages: Sequence[Message]) -> list[range]:
    """The positions of each turn's messages."""
    starts = turn_starts(message.role for message in messages)
    return [range(start, end) for start, end in pairwise([0, *starts, len(messages)])]


def split_turn(turn: Turn) -> list[range]:
    """The same for `turn.conversation`. Only a recorded conversation, which has no prompt, holds several turns."""
    return [range(len(turn.conversation))] if turn.prompt else split_messages(turn.conversation)
