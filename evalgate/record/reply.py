"""What an agent said and did, in one form for every kind of agent and transcript.

`None` always means "not reported", which is never the same as empty or zero.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

Json: TypeAlias = Any

MAX_REPLY_BYTES = 16 * 2**20


@dataclass(slots=True, frozen=True)
class Usage:
    """Token counts. `input_tokens` includes the cached ones."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
        )


@dataclass(slots=True, frozen=True)
class Spent:
    """What one model call, or one whole run, used. One unknown figure makes the turn's total unknown."""

    usage: Usage | None = None
    model: str = ""
    cost_usd: float | None = None  # as reported
    extras: dict[str, int] = field(default_factory=dict)  # what has a price of its own, such as `web_searches`
    tier: str = ""  # the service tier, speed or region, unless it is the ordinary one
    is_total: bool = False  # of several calls, so its size says nothing about a long-context rate
    parts: tuple["Spent", ...] = ()  # if it took several requests; one that names no model has this one's

    @staticmethod
    def of(parts: Sequence["Spent"]) -> "Spent":
        if len(parts) < 2:
            return parts[0] if parts else Spent()
        usages = [part.usage for part in parts if part.usage]
        costs = [part.cost_usd for part in parts if part.cost_usd is not None]
        return Spent(
            usage=sum(usages, Usage(0, 0)) if len(usages) == len(parts) else None,
            cost_usd=sum(costs) if len(costs) == len(parts) else None,
            parts=tuple(parts),
        )

    @property
    def named_parts(self) -> list["Spent"]:
        return [part if part.model else replace(part, model=self.model) for part in self.parts]

    @property
    def requests(self) -> list["Spent"]:
        return [request for part in self.named_parts for request in part.requests] or [self]


@dataclass(slots=True, frozen=True)
class Attachment:
    """A file in a prompt or a result. `data` is base64 for an image, and the text itself for anything else."""

    name: str
    media_type: str
    data: str

    @property
    def is_image(self) -> bool:
        return self.media_type.startswith("image/")


@dataclass(slots=True, frozen=True)
class Message:
    """Something one side said to the other: never a system prompt, reasoning or a tool result."""

    role: Literal["user", "assistant"]
    text: str
    attachments: tuple[Attachment, ...] = ()


@dataclass(slots=True)
class ToolCall:
    name: str
    args: Json = None  # raw text if it did not parse
    result: Json = None  # the error, if the call failed
    status: Literal["ok", "error", "unanswered"] = "ok"
    after: int = 0  # how many of the reply's messages came before it
    overlaps: int = 0  # how many of the next calls were sent before this one had returned
    images: tuple[Attachment, ...] = ()  # those that it returned; `result` has `[image]` in their place
    stood_in: bool = False  # `result` is what `tool_results` told the model, in place of the real one
    outcome_unseen: bool = False  # the model was heard asking for it, and was never told a result
    result_hidden: bool = False  # the model was shown a result that the provider keeps to itself


@dataclass(slots=True)
class Reply:
    output: str  # the last thing the agent said; structured output as JSON
    messages: list[Message] = field(default_factory=list)  # empty unless the agent returned a transcript
    tool_calls: list[ToolCall] | None = None
    context: list[str] | None = None
    usage: Usage | None = None
    cost_usd: float | None = None
    model: str | None = None
    usage_by_model: dict[str, Usage] = field(default_factory=dict)  # only where `usage` is that of several models
    spent: list[Spent] = field(default_factory=list)  # `usage` call by call, as far as that is known
    fault: str | None = None  # why it is not a whole answer, such as a cut-off; it is still paid for
    unseen_calls: str | None = None  # why there may be calls that `tool_calls` lacks, and how to see them
    raised: list[str] = field(default_factory=list)  # the class and bases of an exception whose message is `output`
    is_unread: bool = False  # it came with messages or calls that could not be read
    no_answer: bool = False  # none was found, which is not the same as ending on a tool call
    with_reasoning: str | None = None  # the output as it came, if reasoning between tags was taken out of it


@dataclass(slots=True)
class Turn:
    """One prompt and the reply to it. A recorded run with no `run` has no prompt: its messages hold the user's side."""

    prompt: Message | None
    reply: Reply
    seconds: float | None = None

    @property
    def conversation(self) -> list[Message]:
        """What each side said, in order."""
        said = self.reply.messages or [Message("assistant", self.reply.output)]
        return said if self.prompt is None or said[0].role == "user" else [self.prompt, *said]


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
