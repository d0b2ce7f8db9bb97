"""Each config in docs/judge.md, against a loopback server that refuses what its provider is known to refuse."""

import re

import pytest
import yaml

from evalgate.suite.config import Config
from support.judging import ask
from support.model_server import KEY, ModelServer, best_verdict, failure
from support.project import REPO

SECTIONS = re.findall(r"^### (.*)\n((?:(?!##).*\n)*)", (REPO / "docs/judge.md").read_text(), re.M)
CONFIGS = {title: found[1] for title, text in SECTIONS if (found := re.search(r"```yaml\n(.*?)```", text, re.S))}
ACCEPTS = {
    "Anthropic": lambda request: "anthropic-workspace-id" in request.headers and "temperature" not in request.body,
    "Amazon Bedrock": lambda request: request.path.startswith("/model/us.anthropic.claude-"),
    "Google Vertex AI": lambda request: request.path.endswith("/anthropic/models/claude-sonnet-5-5:rawPredict"),
    "OpenAI": lambda request: request.path == "/v1/chat/completions" and "max_tokens" not in request.body,
    "Azure OpenAI": lambda request: "/completions?api-version=" in request.path and request.headers["api-key"] == KEY,
    "Gemini": lambda request: request.path == "/v1beta/openai/chat/completions",
    "Mistral": lambda request: "max_completion_tokens" not in request.body and "max_tokens" in request.body,
    "A local model": lambda request: request.path == "/v1/chat/completions",
}


@pytest.mark.parametrize("title", ACCEPTS | CONFIGS)
def test_it_gives_a_verdict_at_a_known_price(monkeypatch, title):
    config = Config.model_validate(yaml.safe_load(CONFIGS[title])["evals"])
    settings = config.judge.model_dump()
    for name, value in {"AWS_REGION": "us-east-1", "CLOUD_ML_REGION": "global"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("ANTHROPIC_VERTEX_PROJECT_ID", "shop")
    with ModelServer(lambda request: best_verdict(request) if ACCEPTS[title](request) else failure(400)) as server:
        if settings["base_url"]:
            settings["base_url"] = re.sub("^https?://[^/]+", server.url, settings["base_url"])
        elif settings["provider"] in ("bedrock", "vertex"):  # with a token, neither goes looking for credentials
            settings |= {"base_url": server.url, "api_key_env": "CLOUD_TOKEN"}
        server.env |= {settings["api_key_env"] or "UNUSED": KEY}
        ruling = ask(server, model=config.judge_model, prices=config.prices, **settings)
    assert (ruling.error, ruling.verdict, ruling.cost_usd is None) == (None, "pass", False)
