"""Each way that Anthropic's SDK signs in, through the real command."""

import json
import subprocess
import sys

import pytest

from support.model_server import KEY, ModelServer, Raw, best_verdict, failure

IDENTITY, ACCESS = "header.claims.signature", "minted-0123456789"
EXCHANGE = "/v1/oauth/token"
GRANTED = Raw(body={"access_token": ACCESS, "expires_in": 600})
FEDERATION = {
    "ANTHROPIC_IDENTITY_TOKEN": IDENTITY,
    "ANTHROPIC_FEDERATION_RULE_ID": "fdrl_01",
    "ANTHROPIC_ORGANIZATION_ID": "org-01",
}


def exchanging(*replies, then=best_verdict):
    replies = iter(replies)
    return lambda request: next(replies) if request.path == EXCHANGE else then(request)


@pytest.fixture
def server(project, tmp_path):
    cases = [{"name": name, "run": {"prompt": name}, "expect": {"judge": "It is polite."}} for name in "ab"]
    project.suite(cases, "def answer(prompt):\n    open('called', 'w').close()\n    return prompt\n")
    with ModelServer(exchanging(GRANTED)) as server:
        project.env |= {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "", "HOME": str(tmp_path)}
        yield server


def signatures(server):
    return [request.headers["authorization"] for request in server.requests if request.path == "/v1/messages"]


@pytest.mark.parametrize("variable", ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"])
def test_a_key_or_a_token_comes_before_federation(project, server, variable):
    result = project.run(env={**FEDERATION, variable: KEY})
    assert (result.code, signatures(server), len(server.requests)) == (0, [f"Bearer {KEY}"] * 2, 2), result.text


@pytest.mark.parametrize("in_a_file", [False, True])
def test_a_workload_s_identity_is_exchanged_once(project, server, in_a_file):
    file = {"ANTHROPIC_IDENTITY_TOKEN": "", "ANTHROPIC_IDENTITY_TOKEN_FILE": str(project.write("jwt", IDENTITY))}
    result = project.run(env=FEDERATION | file if in_a_file else FEDERATION)
    assert (result.code, signatures(server)) == (0, [f"Bearer {ACCESS}"] * 2), result.text
    [exchange] = [request.body for request in server.requests if request.path == EXCHANGE]
    assert (exchange["assertion"], exchange["federation_rule_id"]) == (IDENTITY, "fdrl_01")


@pytest.mark.parametrize("fault", [failure(503), Raw(0)])
def test_an_exchange_is_tried_again(project, server, fault):
    server.respond = exchanging(fault, GRANTED)
    result = project.run(env=FEDERATION)
    assert (result.code, signatures(server)) == (0, [f"Bearer {ACCESS}"] * 2), result.text


def test_a_refused_exchange_stops_the_run(project, server):
    server.respond = lambda _: Raw(401, {"error": "invalid_grant"})
    result = project.run(env=FEDERATION)
    assert (result.code, "federation rule" in result.text, signatures(server)) == (3, True, []), result.text


def test_an_access_token_is_masked(project, server):
    server.respond = exchanging(GRANTED, then=lambda _: failure(403, f"Who is {ACCESS}?"))
    assert "Who is ***?" in project.run(env=FEDERATION).text


@pytest.mark.parametrize(("name", "chosen"), [("default", ""), ("work", "work")])
def test_a_profile_gives_the_token_the_address_and_the_workspace(project, server, tmp_path, name, chosen):
    files = {
        "configs": {"authentication": {"type": "user_oauth"}, "base_url": server.url, "workspace_id": "wrkspc_01"},
        "credentials": {"type": "oauth_token", "access_token": ACCESS},
    }
    for folder, content in files.items():
        path = tmp_path / "profiles" / folder / f"{name}.json"
        path.parent.mkdir(parents=True)
        path.touch(0o600)
        path.write_text(json.dumps(content))
    env = {"ANTHROPIC_CONFIG_DIR": str(tmp_path / "profiles"), "ANTHROPIC_PROFILE": chosen, "ANTHROPIC_BASE_URL": ""}
    result = project.run(env=env)
    assert (result.code, signatures(server)) == (0, [f"Bearer {ACCESS}"] * 2), result.text
    assert server.requests[0].headers["anthropic-workspace-id"] == "wrkspc_01"


@pytest.mark.parametrize(
    ("env", "code", "message"),
    [
        ({"ANTHROPIC_AUTH_TOKEN": " "}, 2, "ANTHROPIC_API_KEY is blank"),
        (FEDERATION | {"ANTHROPIC_IDENTITY_TOKEN": ""}, 2, "ANTHROPIC_API_KEY is blank"),
        ({"ANTHROPIC_PROFILE": "absent"}, 2, "absent.json"),
        (FEDERATION | {"SSL_CERT_FILE": "missing.pem"}, 3, "SSL_CERT_FILE=missing.pem"),
    ],
)
def test_with_no_way_to_sign_in_the_agent_is_not_called(project, server, env, code, message):
    result = project.run(env=env)
    assert (result.code, message in result.text, (project.path / "called").exists()) == (code, True, False), result.text
    assert "Traceback" not in result.text


def test_a_run_of_cached_verdicts_does_not_import_the_sdk(project, server):
    assert project.run(env=server.env).code == 0
    command = [sys.executable, "-X", "importtime", "-m", "evalgate", "run"]
    done = subprocess.run(command, cwd=project.path, env=project.env | server.env, capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "evalgate.judge.judge" in loaded, "anthropic" in loaded) == (0, True, False)
