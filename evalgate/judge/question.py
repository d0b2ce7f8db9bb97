"""The clean room: the judge is handed a `Question`, and a question has nowhere to hold anything else."""

from dataclasses import dataclass, field

from evalgate.record.reply import Message, ToolCall

UNCLEAR = "unclear"
PASS_OR_FAIL = {"pass": 1.0, "fail": 0.0, UNCLEAR: 0.0}


@dataclass(frozen=True, kw_only=True)
class Question:
    criterion: str
    input: tuple[Message, ...]  # what was said before the output
    output: tuple[Message, ...]  # what is judged: one reply, or what each side said in a conversation
    scale: dict[str, float] = field(default_factory=PASS_OR_FAIL.copy)  # the verdicts and their scores
    reference: str | None = None
    tool_calls: tuple[ToolCall, ...] | None = None  # None unless the check asks for evidence
    context: tuple[str, ...] = ()
