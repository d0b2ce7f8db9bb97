"""What the judge would cost, worked out without a key or a call."""

from collections.abc import Mapping, Sequence

from evalgate.judge.prompt import SYSTEM, build_prompt
from evalgate.judge.question import Question
from evalgate.providers.prices import Price, cost_usd
from evalgate.record.reply import Usage

# Round guesses.
BYTES_PER_TOKEN = 3
IMAGE_TOKENS = 1600
UNSEEN_REPLY_TOKENS = 300  # the agent has not answered yet
VERDICT_TOKENS = 400  # thinking included


def estimate_usd(model: str, prices: Mapping[str, Price], questions: Sequence[Question]) -> float | None:
    """None if the model's price is unknown."""
    if not questions:
        return 0.0
    # One mean call is priced, since a sum of tokens could fall in a dearer tier.
    mean_input = sum(_input_tokens(model, question) for question in questions) // len(questions)
    each = cost_usd(model, Usage(mean_input, VERDICT_TOKENS), prices)
    return None if each is None else each * len(questions)


def _input_tokens(model: str, question: Question) -> int:
    [message] = build_prompt(model, question).messages
    text = len((SYSTEM + message.text).encode(errors="replace")) // BYTES_PER_TOKEN
    unseen = sum(not said.text for said in question.output)
    return text + IMAGE_TOKENS * len(message.attachments) + UNSEEN_REPLY_TOKENS * unseen
