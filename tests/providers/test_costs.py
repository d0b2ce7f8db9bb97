"""What a call costs, from the provider's own report to dollars."""

import pytest

from evalgate.providers.billing import price_reply
from evalgate.providers.prices import Price, price_call
from evalgate.record.reply import Usage
from evalgate.transcripts import read_reply
from evalgate.transcripts.usage import read_spent
from support.judging import ask
from support.model_server import ModelServer, Raw, verdict

HAIKU, SONNET, OPUS, GPT = "claude-haiku-4-5", "claude-sonnet-4-5", "claude-opus-5-5", "gpt-5.4"
HOUSE = {"house": Price(input=1, output=5)}


def tokens(taken=0, given=0, **more):
    return {"input_tokens": taken, "output_tokens": given, **more}


def chat_tokens(taken=0, given=0, **more):
    return {"prompt_tokens": taken, "completion_tokens": given, **more}


def response(usage, *items, model=GPT, **fields):
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    return {"object": "response", "model": model, "output": [*items, said], "usage": usage, **fields}


def hosted(tool, action="search"):
    return {"type": f"{tool}_call", "id": "t", "status": "completed", "action": {"type": action}}


def gemini(model, *queries, **usage):
    candidate = {"content": {"role": "model", "parts": [{"text": "Done."}]}, "finishReason": "STOP"}
    candidate["groundingMetadata"] = {"webSearchQueries": list(queries)}
    counts = {"promptTokenCount": 0, "candidatesTokenCount": 0, **usage}
    return {"candidates": [candidate], "modelVersion": model, "usageMetadata": counts}


def cost_of(value, prices=HOUSE):
    reply = read_reply(value)
    price_reply(reply, prices)
    return reply.cost_usd


AN_HOUR = tokens(cache_creation_input_tokens=100_000, cache_creation={"ephemeral_1h_input_tokens": 100_000})
SEARCHES = tokens(server_tool_use={"web_search_requests": 10, "web_fetch_requests": 3})
STEP = tokens(1000, type="message")
AUDIO = chat_tokens(1000, prompt_tokens_details={"audio_tokens": 1000})
BILLS = {
    "one-hour cache writes": (HAIKU, AN_HOUR, 0.2),
    "web searches": (HAIKU, SEARCHES, 0.1),
    "one long call": (SONNET, tokens(240_000), 1.44),
    "compaction": (HAIKU, tokens(1000, iterations=[tokens(9000, type="compaction"), STEP]), 0.01),
    "compaction alone is listed": (HAIKU, tokens(1000, iterations=[tokens(9000, type="compaction")]), 0.01),
    "a loop of searches": (SONNET, {**SEARCHES, **tokens(240_000), "iterations": [STEP | tokens(80_000)] * 3}, 0.82),
    "an advisor": (HAIKU, tokens(1000, iterations=[STEP, tokens(1000, type="advisor_message", model=OPUS)]), 0.005),
    "fast mode": (OPUS, tokens(1000, speed="fast", service_tier="standard", inference_geo="global"), 0.008),
    "a batch": (HAIKU, tokens(1000, service_tier="batch"), 0.0005),
    "a tier with no price": (HAIKU, tokens(1000, service_tier="priority"), None),
    "a region with no price": (OPUS, tokens(1000, inference_geo="us"), None),
    "a gateway's cost": ("unlisted", chat_tokens(9, cost=0.25), 0.25),
    "a gateway's fee": (
        GPT,
        chat_tokens(9, cost=0.05, is_byok=True, cost_details={"upstream_inference_cost": 1}),
        1.05,
    ),
    "Perplexity's cost": ("sonar", chat_tokens(9, cost={"total_cost": 0.5}), 0.5),
    "xAI's cost": ("grok-4", chat_tokens(9, cost_in_usd_ticks=10**9), 0.1),
    "a cost that is none": (HAIKU, chat_tokens(1000, cost=-1), 0.001),
    "reasoning in the total alone": ("grok-4", chat_tokens(0, 500, total_tokens=2000), 0.03),
    "audio": ("gpt-audio", AUDIO, 0.032),
    "audio with no price": ("gpt-4o", AUDIO, None),
    "the config has no price for a search": ("house", SEARCHES, None),
    "the config has no price for an hour": ("house", AN_HOUR, None),
}


@pytest.mark.parametrize("name", BILLS)
def test_a_call_is_priced_from_all_that_is_reported(name):
    model, usage, dollars = BILLS[name]
    assert price_call(read_spent({"usage": usage}, model), HOUSE) == pytest.approx(dollars)


@pytest.mark.parametrize("name", BILLS)
def test_the_judge_pays_what_an_agent_would(name):
    model, usage, dollars = BILLS[name]
    body = {"choices": [{"message": {"content": verdict("pass")}, "finish_reason": "stop"}], "usage": usage}
    with ModelServer(lambda _: Raw(body=body)) as server:
        assert ask(server, provider="openai", model=model, prices=HOUSE).cost_usd == pytest.approx(dollars)


@pytest.mark.parametrize(
    ("value", "dollars"),
    [
        ([response(tokens(80_000), model=SONNET)] * 3, 0.72),
        ({"output": "x", "usage": tokens(240_000), "model": SONNET}, 0.72),
        ({"output": "x", "usage_by_model": {SONNET: tokens(240_000), HAIKU: SEARCHES}}, 0.82),
        ({"messages": [response(tokens(240_000), model=SONNET)], "usage": tokens(250_000)}, 1.47),
        ({"messages": [response(tokens(1000, cost=9))], "usage": tokens(2000)}, 9.0025),
        ({"messages": [response(tokens(1000))], "model": "house"}, 0.001),
        ([response(tokens(1000, cost=1)), response(tokens(1000))], 1.0025),
        (response(tokens(1000), service_tier="priority"), 0.005),
        (response(tokens(), hosted("web_search"), hosted("web_search", "open_page"), hosted("file_search")), 0.0125),
        (response(tokens(), hosted("web_search"), tool_usage={"web_search": {"num_requests": 3}}), 0.03),
        (response(tokens(1000), hosted("code_interpreter")), None),
        (response(tokens(1000), hosted("image_generation")), None),
        ({"messages": [hosted("web_search")], "output": "x", "usage_by_model": {GPT: tokens(1000)}}, 0.0125),
        (gemini("gemini-2.5-flash", "a", "b"), 0.035),
        (gemini("gemini-3.8-flash", "a", "b"), 0.028),
    ],
)
def test_a_reply_costs_the_sum_of_its_calls(value, dollars):
    assert cost_of(value) == pytest.approx(dollars)


def test_cache_writes_in_responses_are_counted():
    reply = read_reply(response(tokens(100, 1, input_tokens_details={"cached_tokens": 20, "cache_write_tokens": 75})))
    assert reply.usage == Usage(100, 1, 20, 75)


def test_gemini_s_audio_has_its_own_price_beside_cached_text():
    counts = {"promptTokenCount": 2000, "cachedContentTokenCount": 1000}
    heard = gemini("gemini-2.0-flash", **counts, promptTokensDetails=[{"modality": "AUDIO", "tokenCount": 1000}])
    assert cost_of(heard) - cost_of(gemini("gemini-2.0-flash", **counts)) == pytest.approx((0.7 - 0.1) / 1000)


def test_the_config_can_price_what_is_charged_beside_tokens():
    prices = {"house": Price(input=1, output=5, cache_write=1.25, cache_write_1h=2, web_searches=10)}
    assert cost_of({"output": "x", "model": "house", "usage": SEARCHES | AN_HOUR}, prices) == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("model", "dollars"),
    [
        *((f"{prefix}/{HAIKU}", 1) for prefix in ("anthropic", "openai", "vertex_ai", "litellm_proxy/anthropic")),
        ("openrouter/anthropic/claude-haiku-4.5", 1),
        ("bedrock/us.anthropic.claude-sonnet-5-5", 2.2),
        ("models/gemini-2.5-flash", 0.3),
        ("text-embedding-3-small", 0.02),
        ("openai/house", 7),
        ("tuned", 9),
        ("other/tuned", None),
        ("gpt-4o", 2.5),
        ("some-host/deepseek-chat", None),
    ],
)
def test_a_name_may_have_a_gateway_s_prefix(model, dollars):
    prices = {name: Price(input=rate, output=0) for name, rate in {"house": 7, "our/tuned": 9, "our/gpt-4o": 0}.items()}
    assert cost_of({"output": "x", "model": model, "usage": tokens(10**6)}, prices) == pytest.approx(dollars)
