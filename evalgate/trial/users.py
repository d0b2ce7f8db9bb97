"""The user's side of a conversation: the case's own turns, or a model or a function that answers the agent."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from typing import Protocol

from evalgate.common.errors import CallError
from evalgate.common.masking import Masker
from evalgate.common.text import quote
from evalgate.record.journal import Moved, Played
from evalgate.record.play import Move, Play
from evalgate.record.reply import Turn, said
from evalgate.suite.cases import Case, Input
from evalgate.trial.ledger import Ledger
from evalgate.workers import Workers


class Player(Protocol):
    def name(self, case: Case) -> str:
        """The player's name in reports."""

    async def move(self, case: Case, ledger: Ledger, turns: Sequence[Turn]) -> Move:
        """The user's next move. Records its cost in the ledger, and raises `CallError` if the player fails."""


async def inputs(case: Case, player: Player, ledger: Ledger, masker: Masker) -> AsyncGenerator[Input | None]:
    """What the agent is given, turn by turn. A recorded run with no `run` gets None: its transcript has the user."""
    if not (user := case.user):
        for turn in range(len(case.inputs) or 1):
            yield case.input_of(turn)
        return
    ledger.add(Played(masker.data(Play(player=player.name(case), goal=user.goal))))
    turns = ledger.tries[-1].turns  # with their secrets masked
    move = Move(message=user.opening) if user.opening else await _next_move(case, player, ledger, masker)
    while move.message is not None and not move.over_limit:
        yield case.input_of(len(turns), move.message)
        if move.is_last or turns[-1].reply.raised:
            return
        move = await _next_move(case, player, ledger, masker)


async def _next_move(case: Case, player: Player, ledger: Ledger, masker: Masker) -> Move:
    """The player is asked after `max_turns` too, to learn whether it was done by then."""
    assert case.user
    turns = ledger.tries[-1].turns
    try:
        move = await player.move(case, ledger, turns)
    except CallError as error:
        raise CallError(f"the played user gave no message: {error}") from None
    move = move.within(len(turns), case.user.max_turns)
    ledger.add(Moved(masker.data(move)))
    return move


@dataclass
class PythonPlayer:
    """The team's own function as the user."""

    workers: Workers
    timeout: float

    def name(self, case: Case) -> str:
        assert case.user and case.user.python
        return case.user.python

    async def move(self, case: Case, ledger: Ledger, turns: Sequence[Turn]) -> Move:
        """It runs outside the trial's session, so that the models it calls are never taken for the agent's."""
        function, messages = self.name(case), said(turns)
        fields = {
            "messages": messages,
            "goal": case.user and case.user.goal,
            "turn": len(turns) + 1,
            "inputs": (case.run and case.run.inputs) or {},
            "case": case.name,
            "trial": ledger.identity.number,
        }
        message = await self.workers.call(function, messages, fields, case.timeout or self.timeout)
        if message is not None and not (isinstance(message, str) and message.strip()):
            raise CallError(f"expected `{function}` to return text, or None when it is done, got {quote(message, 200)}")
        return Move(message=message)
