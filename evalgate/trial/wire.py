"""The runner's view of a try's model traffic."""

from collections.abc import Awaitable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from evalgate.record.reply import Turn
from evalgate.record.trial import Payment
from evalgate.suite.cases import Case, Input
from evalgate.trial.ledger import Ledger
from evalgate.workers import Session


@dataclass
class Wire:
    """The hooks that the runner calls. This base class serves `traffic: off`, and changes nothing."""

    session_id: str  # the one that the agent is given
    workspace_name: str | None = None  # the one to use, if it is free
    lost_worker: bool = False  # the worker died, perhaps through another trial's fault
    is_hopeless: bool = False  # a retry would end the same way

    def note_workspace(self, workspace: Path) -> None:
        """Called with the trial's workspace before the first turn."""

    def hear(self, given: Input | None, answering: Awaitable[Turn]) -> Awaitable[Turn]:
        """Await the agent's turn. If the agent fails after calling a model, the turn is returned with a `fault`."""
        return answering

    def bill(self, payments: list[Payment]) -> list[Payment]:
        """What was really paid for the last turn, given what its reply would cost."""
        return payments

    def check(self) -> None:
        """Raises `CallError` if the try did not measure what the case asks."""


def untapped(_case: Case, _ledger: Ledger, session: Session) -> nullcontext[Wire]:
    return nullcontext(Wire(session.id))
