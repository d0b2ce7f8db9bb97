"""What a whole run is charged, however the agent's calls come to be known."""

import json

import pytest

from evalgate.providers.billing import price_reply
from evalgate.transcripts import read_reply
from support.model_server import ModelServer, Raw, Said

HAIKU, SONNET = "claude-haiku-4-5", "claude-sonnet-4-5"
CASE = {"name": "one", "run": {"prompt": "Hi"}, "expect": {"contains": "Done"}}
NONE = {"input_tokens": 0, "output_tokens": 0}
SEARCHES = {"input_tokens": 1000, "output_tokens": 0, "server_tool_use": {"web_search_requests": 10}}
AGENT = """
import json, os, urllib.request

def answer(prompt):
    body = json.dumps({"model": "any", "messages": [{"role": "user", "content": prompt}]}).encode()
    for _ in range(3):
        url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
        urllib.request.urlopen(urllib.request.Request(url, body, {"content-type": "application/json"})).read()
    return %r
"""


def message(model, usage):
    said = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "Done."}]}
    return {**said, "model": model, "usage": usage, "stop_reason": "end_turn"}


def report(taken, model):
    return {"output": "Done.", "usage": {**NONE, "input_tokens": taken}, "model": model}


STREAM = [
    {"type": "message_start", "message": {**message(HAIKU, NONE), "content": [], "stop_reason": None}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Done."}},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": SEARCHES},
]
CHUNK = {"model": "gpt-5.4", "service_tier": "priority", "usage": {"prompt_tokens": 1000, "completion_tokens": 0}}
AN_HOUR = {"input_tokens": 100_000, "output_tokens": 0, "input_token_details": {"ephemeral_1h_input_tokens": 100_000}}
LANGCHAIN = {"content": "Done.", "usage_metadata": AN_HOUR, "response_metadata": {"model_name": HAIKU}}


@pytest.mark.parametrize(
    ("value", "dollars"),
    [
        (message(HAIKU, SEARCHES), 0.101),
        (STREAM, 0.101),
        ([{**CHUNK, "choices": [{"delta": {"content": "Done."}, "finish_reason": "stop"}]}], 0.005),
        ({"choices": [{"message": {"content": "Done."}}], "usage": {**NONE, "cost": 0.5}}, 0.5),
        ([{**LANGCHAIN, "type": "ai"}], 0.2),
        ([{**LANGCHAIN, "type": "AIMessageChunk"}], 0.2),
    ],
)
def test_each_format_hands_on_its_whole_bill(value, dollars):
    assert sum(payment.cost_usd for payment in price_reply(read_reply(value), {})) == pytest.approx(dollars)


@pytest.mark.parametrize(
    ("model", "usage", "returned", "dollars"),
    [
        (SONNET, {**NONE, "input_tokens": 80_000}, "Done.", 0.72),
        (SONNET, {**NONE, "input_tokens": 240_000}, report(720_000, SONNET), 4.32),
        (HAIKU, SEARCHES, report(4000, HAIKU), 0.304),
    ],
)
def test_observed_calls_are_priced_one_by_one(project, model, usage, returned, dollars):
    with ModelServer(lambda _: Raw(body=message(model, usage))) as server:
        result = project.suite([CASE], AGENT % (returned,), traffic="observe").run(env=server.env)
    assert result.cases["one"]["agent_spend"]["cost_usd"] == pytest.approx(dollars), result.text


def test_a_model_agent_s_replayed_call_keeps_its_bill(project):
    project.suite([CASE], agent={"model": HAIKU}, traffic="replay")
    with ModelServer(lambda _: Raw(body=message(HAIKU, SEARCHES))) as server:
        base = project.run("--base", env=server.env)
        again = project.run("--baseline", base.folder, env=server.env)
    assert base.trials[0]["turns"][0]["reply"]["cost_usd"] == pytest.approx(0.101)
    assert again.trials[0]["traffic"]["saved_usd"] == pytest.approx(0.101)


def test_a_played_user_is_asked_again_and_embeddings_are_paid_for(project):
    moves = iter(["Hello", json.dumps({"message": "Hello", "done": True})])

    def respond(request):
        vectors = [{"index": index, "embedding": [1]} for index in (0, 1)]
        if "input" in request.body:
            return Raw(body={"data": vectors, "usage": {"total_tokens": 10**6}})
        return Said(next(moves), usage=(150_000, 0))

    case = {"name": "one", "user": {"goal": "Say hello."}, "expect": {"similar_to": "Hello"}}
    with ModelServer(respond) as server:
        embeddings = {"model": "text-embedding-3-small", "base_url": f"{server.url}/v1"}
        result = project.suite([case], user_model=SONNET, embeddings=embeddings).run(env=server.env)
    costs = [result.cases["one"][f"{role}_spend"]["cost_usd"] for role in ("user", "judge")]
    assert (result.code, costs) == (0, pytest.approx([0.9, 0.02])), result.text
