"""Whoever decides what a played user says next: a model, the team's own function, or a stored run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from evalgate.common.errors import CallError
from evalgate.record.journal import TrialId
from evalgate.record.play import Move
from evalgate.record.reply import Turn
from evalgate.record.trial import Trial
from evalgate.suite.cases import Case
from evalgate.trial.ledger import Ledger


class Player(Protocol):
    def name(self, case: Case, ledger: Ledger) -> str:
        """The player's name in reports."""

    async def move(self, case: Case, ledger: Ledger, turns: Sequence[Turn]) -> Move:
        """The user's next move. Records its cost in the ledger, and raises `CallError` if the player fails."""


def said(turns: Sequence[Turn]) -> list[dict[str, str]]:
    """All that a user gets to see of a conversation: no tool, check or reasoning."""
    messages = []
    for turn in turns:
        answers = [message.text for message in turn.conversation if message.role == "assistant"]
        if turn.reply.output not in answers:  # structured output is not among the messages
            answers.append(turn.reply.output)
        messages.append({"role": "user", "content": turn.prompt.text if turn.prompt else ""})
        messages += [{"role": "assistant", "content": text} for text in answers]
    return messages


@dataclass
class StoredPlayer:
    """Repeats a stored run's user messages, since its stored replies make sense only after those."""

    trial_of: Callable[[TrialId], Trial | None]

    def name(self, case: Case, ledger: Ledger) -> str:
        trial = self.trial_of(ledger.identity)
        return trial.user.player if trial and trial.user else "a stored run"

    async def move(self, case: Case, ledger: Ledger, turns: Sequence[Turn]) -> Move:
        trial, play = self.trial_of(ledger.identity), ledger.tries[-1].user
        assert play
        if trial and trial.user and len(play.moves) < len(trial.user.moves):
            return replace(trial.user.moves[len(play.moves)], replayed=True)
        raise CallError((trial and trial.error) or "the stored run ended before this message; use `evalgate run`")
