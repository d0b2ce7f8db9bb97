"""What the agent's model was told and a check cannot read. A statement that rests on it is not shown to be false."""

from collections.abc import Iterable, Sequence

from evalgate.common.errors import MissingEvidence
from evalgate.record.reply import ToolCall, Turn


def require_evidence(turns: Sequence[Turn]) -> None:
    if all(turn.reply.tool_calls is None and turn.reply.context is None for turn in turns):
        raise MissingEvidence(
            "the agent reported neither tool calls nor context; have it return `tool_calls` or `context`"
        )


def require_readable_evidence(message: str, calls: Iterable[ToolCall], *, reads_images: bool) -> None:
    """Raises `MissingEvidence` if the support that a check missed may be in what it could not read."""
    for call in calls:
        if call.result_hidden:
            why = f"the provider hides what `{call.name}` returned; ask it for the results, or return them as `context`"
        elif call.images and not reads_images:
            why = f"`{call.name}` returned an image, which only the judge can read; use `faithful`"
        else:
            continue
        raise MissingEvidence(f"{why}\n{message}")
