"""What each provider's own documentation and bug reports say that it needs."""

import pytest
from pydantic import ValidationError

from evalgate.common.errors import RunError, UsageError
from evalgate.judge.settings import JudgeSettings
from support.judging import ask
from support.model_server import ModelServer, failure

SECRET = "s3cret-0123456789"
HEADERS = {"Anthropic-Workspace-Id": "wrkspc_01", "Authorization": "Gateway ${DOOR}"}
both_apis = pytest.mark.parametrize("provider", ["anthropic", "openai"])


@pytest.fixture
def server():
    with ModelServer() as server:
        server.env["DOOR"] = SECRET
        yield server


@both_apis
def test_headers_are_sent_with_their_variables_filled_in(server, provider):
    ruling = ask(server, provider=provider, headers=HEADERS)
    sent = server.requests[0].headers
    assert (sent["anthropic-workspace-id"], sent["authorization"]) == ("wrkspc_01", f"Gateway {SECRET}")
    assert ruling.verdict == "pass"


def test_a_header_s_secret_is_masked_whatever_its_variable_is_called(server):
    server.respond = lambda request: failure(400, f"Bad {request.headers['authorization']}")
    assert "Bad Gateway ***" in ask(server, provider="openai", headers=HEADERS).error


def test_a_header_s_missing_variable_is_named_before_any_call(server):
    server.env["DOOR"] = ""
    with pytest.raises(UsageError, match="DOOR is blank"):
        ask(server, headers=HEADERS)


def test_other_headers_make_another_judge_and_their_values_are_not_shown(server, tmp_path):
    routes = [{}, {"x-route": "strict-model"}, {"x-route": "lenient-model"}, {"X-Route": "lenient-model"}]
    for headers in routes:
        ask(server, provider="openai", headers=headers, cache_dir=tmp_path)
    identities = {JudgeSettings(headers=headers).identity("m") for headers in routes}
    assert (len(server.requests), len(identities), "-model" in str(identities)) == (3, 3, False)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        *(({"headers": {name: SECRET}}, "is a credential") for name in ("api-key", "Authorization", "Helicone-Auth")),
        ({"headers": {"x-team": "${{ secrets.TEAM }}"}}, "to name an environment variable"),
        ({"headers": {"x-team": "a\nb: c"}}, "one line of ASCII"),
        ({"headers": {"x team": "a"}}, "a header's name"),
        ({"headers": {"Content-Length": "1"}}, "remove it"),
        ({"headers": {"x-team": "a"}, "provider": {"python": "judge:ask"}}, "would not be sent"),
    ],
)
def test_a_header_that_cannot_work_is_refused(settings, message):
    with pytest.raises(ValidationError, match=message) as raised:
        JudgeSettings(**settings)
    assert SECRET not in raised.value.errors()[0]["msg"]


@pytest.mark.parametrize(("provider", "path"), [("openai", "chat/completions"), ("anthropic", "v1/messages")])
@pytest.mark.parametrize("base", ["/deployments/judge", "/deployments/judge/"])
def test_a_base_url_keeps_its_query(server, provider, path, base):
    assert ask(server, provider=provider, base_url=f"{server.url}{base}?api-version=1").verdict == "pass"
    assert server.requests[0].path == f"/deployments/judge/{path}?api-version=1"


@pytest.mark.parametrize(
    ("said", "advice"),
    [
        ("This key needs the anthropic-workspace-id header.", "under `headers`"),
        ("temperature: Extra inputs are not permitted", "take it out"),
        ("The provided model identifier is invalid.", "us.anthropic."),
        ("extra_forbidden: body.max_completion_tokens", "max_completion_tokens: null"),
    ],
)
def test_a_well_known_refusal_says_what_to_do(server, said, advice):
    server.respond = lambda _: failure(400, said)
    assert advice in ask(server, provider="openai").error


def test_an_organisation_policy_is_not_blamed_on_the_key(server):
    server.respond = lambda _: failure(403, "Constraint constraints/vertexai.allowedPartnerModelFeatures violated")
    with pytest.raises(RunError, match="have structured outputs allowed"):
        ask(server, provider="openai")
