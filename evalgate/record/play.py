"""The record of a played user's side of one conversation.

These fields are a stored format. A new field needs a default, and none is renamed or removed.
"""

from dataclasses import dataclass, field, replace
from typing import Self


@dataclass(slots=True, kw_only=True)
class Move:
    """What the played user did after a reply, or at the start of a conversation with no `opening`."""

    message: str | None  # None if it was done
    is_last: bool = False  # it is done once the agent has answered this message
    over_limit: bool = False  # `max_turns` had been reached, so the message was not sent
    request: str = ""  # a digest of what its model was asked
    cost_usd: float | None = None  # what it cost, or cost in the baseline
    replayed: bool = False  # it is the baseline's answer to the same request

    def within(self, turns: int, max_turns: int) -> Self:
        """The move, after so many turns. Last words are sent even at the limit."""
        return replace(self, over_limit=self.message is not None and not self.is_last and turns >= max_turns)


@dataclass(slots=True, kw_only=True)
class Play:
    player: str  # a model, or `module:function`
    goal: str | None = None
    moves: list[Move] = field(default_factory=list)

    @property
    def is_done(self) -> bool:
        return bool(self.moves) and (self.moves[-1].message is None or self.moves[-1].is_last)

    @property
    def unsent(self) -> str | None:
        """What the user still had to say when `max_turns` ended the conversation."""
        return self.moves[-1].message if self.moves and self.moves[-1].over_limit else None
