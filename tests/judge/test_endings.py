"""A sound verdict counts only if the model says that it had finished."""

import pytest

from support.judging import ask
from support.model_server import ModelServer, Raw, verdict

FENCED = f"```json\n{verdict('pass')}\n```"


@pytest.mark.parametrize(
    ("provider", "ending", "score"),
    [
        *(("anthropic", "end_turn", 1), ("anthropic", "max_tokens", None), ("anthropic", "refusal", None)),
        *(("openai", "stop", 1), ("openai", "length", None), ("openai", None, None)),
    ],
)
def test_only_a_finished_reply_is_scored(provider, ending, score):
    bodies = {
        "anthropic": {"content": [{"type": "text", "text": FENCED}], "stop_reason": ending},
        "openai": {"choices": [{"message": {"content": FENCED}, "finish_reason": ending}]},
    }
    with ModelServer(lambda _: Raw(body=bodies[provider])) as server:
        ruling = ask(server, provider=provider)
    assert (ruling.score, ruling.error is None) == (score, score is not None)
