"""Suite-wide rules on a conversation whose turns the case does not list: a played one, or a recorded one."""

from collections.abc import Sequence
from dataclasses import replace

from evalgate.record.reply import Turn
from evalgate.record.trial import WORST_FIRST, CheckResult
from evalgate.record.turns import split_turn


def exchanges(turn: Turn) -> list[Turn]:
    """A recorded conversation is one turn, which is split here wherever the user spoke again.

    Usage, cost and context are known only for the whole, so each part carries all of them.
    """
    reply, said = turn.reply, turn.reply.messages
    if len(spans := split_turn(turn)) == 1:
        return [turn]
    parts = []
    for span in spans:
        start, end = span.start, span.stop
        answers = [message.text for message in said[start:end] if message.role == "assistant"]
        calls = reply.tool_calls and [
            replace(call, after=call.after - start)
            for call in reply.tool_calls
            if start < call.after <= end or start == call.after == 0
        ]
        if answers or calls:
            output = answers[-1] if answers else ""
            parts.append(replace(turn, reply=replace(reply, output=output, messages=said[start:end], tool_calls=calls)))
    answered = [part.reply for part in parts if part.reply.output] or [parts[-1].reply]
    answered[-1].output = reply.output or answered[-1].output  # structured output is not among the messages
    return parts


def worst_exchange(results: Sequence[CheckResult]) -> CheckResult:
    """Merge one rule's results over the turns into the worst. A missed gate wins even over an error."""

    def badness(number: int) -> tuple[bool, int, float]:
        result = results[number - 1]
        return not (result.gate and result.missed), WORST_FIRST.index(result.status), result.score or 0

    number = min(range(1, len(results) + 1), key=badness)
    worst = results[number - 1]
    if len(results) == 1 or not worst.message:
        return worst
    return replace(worst, message=f"{worst.message}\n(in turn {number})")
