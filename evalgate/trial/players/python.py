"""The team's own function as the user."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalgate.common.errors import CallError
from evalgate.common.text import quote
from evalgate.record.play import Move
from evalgate.record.reply import Turn
from evalgate.suite.cases import Case
from evalgate.trial.ledger import Ledger
from evalgate.trial.players import said
from evalgate.workers import Workers


@dataclass
class PythonPlayer:
    workers: Workers
    timeout: float

    def name(self, case: Case, ledger: Ledger) -> str:
        assert case.user and case.user.python
        return case.user.python

    async def move(self, case: Case, ledger: Ledger, turns: Sequence[Turn]) -> Move:
        """It runs outside the trial's session, so that the models it calls are never taken for the agent's."""
        function, messages = self.name(case, ledger), said(turns)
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
