"""What a model is asked, what it answers, and the driver that carries the two across one API."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

from evalgate.record.reply import Json, Message, Spent, Usage

# Thinking counts against this, so it is far more than a verdict needs.
MAX_OUTPUT_TOKENS = 8192


@dataclass(frozen=True, kw_only=True)
class Prompt:
    model: str
    system: str | None
    messages: tuple[Message, ...]  # their attachments are images
    schema: Json = None  # that the reply must follow


@dataclass(frozen=True, kw_only=True)
class Completion:
    text: str = ""
    fault: str | None = None  # why this is no whole answer; its tokens are paid for all the same
    off_schema: bool = False  # the model did not keep to the schema, and may not fail twice
    spent: Spent = field(default_factory=Spent)  # on every request for it; whoever asked knows the model
    rejected: tuple[str, ...] = ()  # the earlier texts, which were off the schema

    @property
    def usage(self) -> Usage | None:
        return self.spent.usage


class Driver(ABC):
    repeatable: ClassVar[bool] = True  # the endpoint and the body are all that decides the answer

    endpoint: str
    opens_first = False  # only `open` shows a fault in its settings, which must show before anything is paid

    @abstractmethod
    def body(self, prompt: Prompt) -> dict[str, Json]:
        """The prompt in this API's form."""

    @abstractmethod
    async def send(self, body: dict[str, Json], timeout: float) -> Completion:
        """One try. Raises `TryAgain`, `CallError` for a fault of this call, or `RunError` for one of all calls."""

    def fit_schema(self, schema: Json) -> Json:
        """A user's JSON Schema, within what this API enforces. Raises `ValueError` if that cannot be done."""
        return schema

    def find_credentials(self) -> None:  # noqa: B027
        """Look for those that are slow to find, or raise `MissingKey`. `open` does this if nobody has."""

    async def open(self) -> None:  # noqa: B027
        """Load what `send` needs, without holding up the event loop."""

    async def close(self) -> None:  # noqa: B027
        """Release whatever `open` took, even if it never finished."""
