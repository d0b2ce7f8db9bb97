"""The user's side of a conversation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

from evalgate.common.errors import CallError
from evalgate.common.masking import Masker
from evalgate.record.play import Play
from evalgate.record.reply import Turn
from evalgate.suite.cases import Case, Input, Surroundings
from evalgate.trial.ledger import Ledger
from evalgate.trial.players import Player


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


class RespondingUser:
    """A case's `user`: its player answers the agent, until it is done or has used up its turns."""

    def __init__(self, case: Case, player: Player, ledger: Ledger, masker: Masker) -> None:
        assert case.user
        self._case, self._user, self._player, self._ledger, self._masker = case, case.user, player, ledger, masker
        ledger.begin_play(masker.data(Play(player=player.name(case, ledger), goal=case.user.goal)))

    async def speak(self, turns: Sequence[Turn]) -> Utterance | None:
        play = self._ledger.tries[-1].user
        if (turns and turns[-1].reply.raised) or (play and play.is_done):
            return None
        message = self._user.opening if self._user.opening and not turns else await self._ask_the_player(turns)
        if message is None:
            return None
        # The workspace is filled and the attachments are sent once, with the first message.
        run = self._case.run or Surroundings()
        given = Surroundings.model_construct(inputs=run.inputs) if turns else run
        return Utterance(given.model_copy(update={"prompt": message}))

    async def _ask_the_player(self, turns: Sequence[Turn]) -> str | None:
        """The player's next message. It is asked after `max_turns` too, to learn whether it was done by then."""
        try:
            move = await self._player.move(self._case, self._ledger, turns)
        except CallError as error:
            raise CallError(f"the played user gave no message: {error}") from None
        goes_on = move.message is not None and not move.is_last
        move = replace(move, over_limit=goes_on and len(turns) >= self._user.max_turns)
        self._ledger.add_move(self._masker.data(move))
        return None if move.over_limit else move.message
