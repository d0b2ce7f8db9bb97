"""The user's side of a conversation."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from evalgate.record.reply import Turn
from evalgate.suite.cases import Case, Input


class Utterance(NamedTuple):
    """What the user gives the agent in one turn."""

    given: Input | None  # None for a recorded run with no `run`, whose transcript holds the user's side
    next_prompt: str | None = None  # if it is known already: it shows where this turn ends in a recorded thread


class User(Protocol):
    """Serves one try of one trial."""

    async def speak(self, turns: Sequence[Turn]) -> Utterance | None:
        """The next input, given the conversation so far with its secrets masked. None ends the conversation."""


class ScriptedUser:
    """Says what the case's `run` or `turns` say, whatever the agent answers."""

    def __init__(self, case: Case) -> None:
        self._inputs = case.inputs

    async def speak(self, turns: Sequence[Turn]) -> Utterance | None:
        match self._inputs[len(turns) : len(turns) + 2]:
            case [given, following]:
                return Utterance(given, following.prompt)
            case [given]:
                return Utterance(given)
        return None if turns else Utterance(None)
