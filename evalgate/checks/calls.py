"""What the checks on tools share: how a call is shown, and what must be known of the calls before they can pass."""

from collections.abc import Iterable

from evalgate.checks.base import EXCERPT, Subject
from evalgate.common.errors import MissingEvidence
from evalgate.common.text import listing, quote
from evalgate.record.reply import Json, ToolCall


def show_call(call: ToolCall) -> str:
    return f"{call.name}({quote(call.args, EXCERPT) if call.args else ''})"


def show_calls(calls: Iterable[ToolCall]) -> str:
    return listing([show_call(call) for call in calls], 3)


def arguments(call: ToolCall) -> Json:
    if call.args is None:
        raise MissingEvidence(f"the agent did not report the arguments of `{call.name}`; have it return `args`")
    return call.args


def require_every_call(subject: Subject) -> None:
    """Raise `MissingEvidence` if some calls went unseen. A check that forbids or counts calls cannot pass then."""
    for turn in subject.turns:
        if turn.reply.unseen_calls:
            raise MissingEvidence(turn.reply.unseen_calls)


def require_outcomes(calls: Iterable[ToolCall]) -> None:
    if call := next((call for call in calls if call.outcome_unseen), None):
        raise MissingEvidence(
            f"the model asked for {show_call(call)} and was never told a result, so whether it ran is unknown; "
            "have the agent return `tool_calls`"
        )
