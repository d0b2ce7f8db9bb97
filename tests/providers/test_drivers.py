import sys

import pytest

from evalgate.common.errors import RunError, UsageError
from evalgate.record.reply import Usage
from support.judging import MODEL, ask
from support.model_server import KEY, ModelServer, Raw, verdict

PASS = verdict("pass")


def ruling_on(provider, body):
    with ModelServer(lambda _: Raw(body=body)) as server:
        return ask(server, provider=provider)


def chat(message, **fields):
    return {"choices": [{"message": message, "finish_reason": "stop"}], **fields}


def test_a_request_to_anthropic_is_the_one_that_its_sdk_makes(monkeypatch):
    import anthropic

    custom = {"ANTHROPIC_CUSTOM_HEADERS": "X-Team: shop\nX-Route: a:b"}
    monkeypatch.setenv(*next(iter(custom.items())))
    with ModelServer() as server:
        server.env |= custom
        ask(server, provider="anthropic")
        anthropic.Anthropic(api_key=KEY, base_url=server.url).messages.create(**server.requests[0].body)
    ours, theirs = server.requests
    of_the_client = ("x-stainless", "user-agent", "accept", "content-length")
    meant = {name: value for name, value in theirs.headers.items() if not name.startswith(of_the_client)}
    assert (ours.path, ours.body) == (theirs.path, theirs.body)
    assert meant.items() <= ours.headers.items()


def test_cached_tokens_are_counted_once_in_both_apis():
    counts = {"input_tokens": 5, "output_tokens": 1, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 75}
    message = {"content": [{"type": "text", "text": PASS}], "stop_reason": "end_turn", "usage": counts}
    assert ruling_on("anthropic", message).usage == Usage(100, 1, 20, 75)
    details = {"cached_tokens": 20, "cache_write_tokens": 75}
    counts = {"prompt_tokens": 100, "completion_tokens": 1, "prompt_tokens_details": details}
    assert ruling_on("openai", chat({"content": PASS}, usage=counts)).usage == Usage(100, 1, 20, 75)


@pytest.mark.parametrize(
    ("provider", "body", "expected"),
    [
        ("anthropic", {"content": [{"type": "thinking", "thinking": PASS}], "stop_reason": "end_turn"}, 'got ""'),
        ("anthropic", {"content": [{"type": "text", "text": PASS}] * 2, "stop_reason": "end_turn"}, "one JSON object"),
        ("anthropic", {"content": [{"type": "text", "text": PASS}], "stop_reason": None}, "stop reason null"),
        ("anthropic", {"content": [], "stop_reason": "refusal", "stop_details": {"category": "bio"}}, "bio"),
        ("openai", chat({"content": None, "reasoning_content": PASS}), 'got ""'),
        ("openai", chat({"content": PASS, "refusal": "I cannot."}), "I cannot."),
        ("openai", chat({"content": {"verdict": "pass"}}), "a chat completion"),
        ("openai", {"choices": chat({"content": PASS})["choices"] * 2}, "a chat completion"),
    ],
)
def test_a_verdict_is_read_only_from_the_text_of_one_finished_reply(provider, body, expected):
    assert expected in ruling_on(provider, body).error


@pytest.mark.parametrize(
    ("provider", "path"),
    [
        ("bedrock", f"/model/{MODEL}/invoke"),
        ("vertex", f"/projects/shop/locations/global/publishers/anthropic/models/{MODEL}:rawPredict"),
    ],
)
def test_the_cloud_clients_carry_the_same_request(monkeypatch, provider, path):
    for name, value in {"AWS_REGION": "eu-north-1", "CLOUD_ML_REGION": "global"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("ANTHROPIC_VERTEX_PROJECT_ID", "shop")
    with ModelServer() as server:
        server.env = {"CLOUD_TOKEN": KEY}  # with a token, neither client goes looking for credentials
        ruling = ask(server, provider=provider, base_url=server.url, api_key_env="CLOUD_TOKEN")
    [request] = server.requests
    assert (ruling.verdict, request.path, request.headers["authorization"]) == ("pass", path, f"Bearer {KEY}")
    assert request.body["messages"] == ruling.request["messages"]


def test_a_cloud_client_that_cannot_be_set_up_stops_the_run(monkeypatch):
    monkeypatch.delenv("CLOUD_ML_REGION", raising=False)
    with ModelServer() as server, pytest.raises(RunError, match="CLOUD_ML_REGION"):
        ask(server, provider="vertex", base_url=server.url, api_key_env="ANTHROPIC_API_KEY")


def test_a_missing_cloud_library_names_the_extra(monkeypatch):
    for name in ("boto3", "botocore", "botocore.auth", "botocore.awsrequest"):
        monkeypatch.setitem(sys.modules, name, None)
    for name, value in {"AWS_REGION": "eu-north-1", "AWS_ACCESS_KEY_ID": "fake", "AWS_SECRET_ACCESS_KEY": KEY}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK", raising=False)
    with ModelServer() as server, pytest.raises(RunError, match="`bedrock` extra"):
        ask(server, provider="bedrock", base_url=server.url)


def test_the_environment_is_read_as_the_sdk_reads_it():
    with ModelServer() as server:
        server.env |= {"ANTHROPIC_API_KEY": "", "ANTHROPIC_AUTH_TOKEN": "a-gateway-token"}
        ask(server)
        assert server.requests[0].headers["authorization"] == "Bearer a-gateway-token"
        server.env["ANTHROPIC_BASE_URL"] = "127.0.0.1:9"
        with pytest.raises(UsageError, match="expected ANTHROPIC_BASE_URL to be a URL"):
            ask(server)
