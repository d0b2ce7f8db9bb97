"""The check that every case with a played user has."""

from typing import Self

from evalgate.checks.base import EXCERPT, DirectCheck, Outcome, Subject
from evalgate.common.text import count, quote


class TurnLimit(DirectCheck):
    """The user is done after at most this many turns."""

    key = "max_turns"
    default_metric = "conversation"
    implicit = True
    value: int

    @property
    def miss_is_final(self) -> bool:
        return True

    def score(self, subject: Subject) -> Outcome:
        if subject.unsent is None:
            return Outcome(1)
        expected = f"expected the user to be done within {count(self.value, 'turn')}"
        return Outcome(0, f"{expected}\ngot a further message, which was not sent: {quote(subject.unsent, EXCERPT)}")

    def asks_as_much(self, other: Self) -> bool:
        return self.value <= other.value
