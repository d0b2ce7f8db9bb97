"""The ways a run goes wrong. Each exception's text is written for the person who has to mend it."""

from collections.abc import Iterable
from typing import NamedTuple


class Location(NamedTuple):
    """A place in one of the user's files. The path is relative to the working directory; counts start at 1."""

    file: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Problem(NamedTuple):
    """One thing that is wrong with the command, the config or the cases."""

    message: str
    where: Location | None = None

    def __str__(self) -> str:
        return f"{self.where}: {self.message}" if self.where else self.message


class EvalgateError(Exception):
    """A fault that is shown as a message, never as a traceback."""


class UsageError(EvalgateError):
    """Bad usage, config or cases: nothing can be checked. Exit 2."""

    def __init__(self, problems: str | Iterable[Problem], where: Location | None = None) -> None:
        self.problems = [Problem(problems, where)] if isinstance(problems, str) else list(problems)
        super().__init__("\n".join(map(str, self.problems)))


class RunError(EvalgateError):
    """A fault that every further call would meet too, such as a bad key or a full disk. Stops the run; exit 3."""


class CallError(EvalgateError):
    """One call to the agent, a fixture, a scorer or a model went wrong. Costs its own trial an `error`."""


class MissingEvidence(EvalgateError):
    """A check lacks what it needs to decide. Its result is `unknown`."""
