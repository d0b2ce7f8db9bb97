"""A credential in a request is in no recording, decides no answer, and goes only where the agent meant it to."""

import json

import httpx2
import pytest

from evalgate.common.masking import Masker
from evalgate.traffic import gateway
from evalgate.traffic.playback import Playback
from evalgate.traffic.recording import Recording, RecordingWriter
from evalgate.traffic.sent import Sent
from evalgate.traffic.tape import Response, Tape
from evalgate.traffic.trial_recorder import TrialRecorder
from support.model_server import ModelServer
from support.workers import on_a_loop

OLD, NEW = "old-q7Zr4Lx9Tb2Wm8Kd", "new-f3Gs6Jy1Pc5Nu0Ae"
BODY = {"model": "small", "messages": [{"role": "user", "content": "hi"}]}


def sent(fields, value):
    return Sent("http://127.0.0.1/v1/messages", {}, json.dumps(BODY | fields).replace("VALUE", value).encode())


def new_tape():
    return Tape(case="c", trial=1, session_id="id-0000")


def after(path, request):
    """The tap of a later run that sends this request, and whether it was replayed."""
    recording = Recording(path)
    playback = Playback(recording, recording.tape("c", 1), replays=True)
    tap = TrialRecorder(new_tape(), playback, [], Masker(playback.remove_credentials()), replaying=True)
    return tap, tap.begin(request).answer is not None


def record(path, request):
    tape = new_tape()
    tape.add_request(request, {}).response = Response(status=200, body='{"role": "assistant", "content": "Hello."}')
    RecordingWriter(path).add(tape)
    return json.dumps(tape.parts)


@pytest.mark.parametrize("in_clear", [False, True], ids=["today's recording", "an older recording"])
@pytest.mark.parametrize(
    "fields",
    [
        {"mcp_servers": [{"name": "shop", "authorization_token": "VALUE"}]},
        {"mcp_servers": [{"name": "shop", "url": "https://mcp.example/sse?region=eu&api_key=VALUE"}]},
        {"tools": [{"type": "mcp", "authorization": "VALUE"}]},
        {"tools": [{"type": "mcp", "server_url": "https://app:VALUE@mcp.example"}]},
        {"tools": [{"type": "mcp", "headers": {"Authorization": "Bearer VALUE", "X-Shop-Key": "VALUE"}}]},
        {"data_sources": [{"parameters": {"authentication": {"type": "api_key", "key": "VALUE"}}}]},
        {"metadata": {"clientSecret": "VALUE"}, "api_key": "VALUE"},
    ],
)
def test_a_rotated_credential_is_replayed_and_never_shown(tmp_path, fields, in_clear):
    first = sent(fields, OLD)
    if in_clear:
        first.fields = {key: first.body[key] for key in first.fields}
    assert (OLD in record(tmp_path / "tapes", first)) == in_clear

    tap, is_replayed = after(tmp_path / "tapes", sent(fields, NEW))
    assert (is_replayed, tap.differences(), tap.masked(NEW)) == (True, [], "***")

    edited = {key: [*value, {"name": "more"}] if isinstance(value, list) else None for key, value in fields.items()}
    tap, is_replayed = after(tmp_path / "tapes", sent(edited, NEW))
    shown = repr(tap.differences())
    assert (is_replayed, "diff=" in shown, OLD in shown, NEW in shown) == (False, True, False, False)


@pytest.mark.parametrize(
    "fields",
    [
        {"max_tokens": "VALUE"},
        {"stop_token": "VALUE"},
        {"tools": [{"input_schema": {"type": "object", "properties": {"token": {"description": "VALUE"}}}}]},
        {"tools": [{"input_examples": [{"token": "VALUE"}]}]},
        {"tools": [{"type": "file_search", "filters": {"type": "eq", "key": "VALUE"}}]},
        {"tools": [{"type": "mcp", "headers": {"X-Tenant-Id": "VALUE"}}]},
        {"prompt": {"variables": {"token": "VALUE"}}},
        {
            "messages": [
                {"role": "assistant", "content": [{"type": "tool_use", "name": "a", "input": {"key": "VALUE"}}]}
            ]
        },
    ],
)
def test_a_setting_or_an_argument_is_kept_and_decides_the_answer(tmp_path, fields):
    assert OLD in record(tmp_path / "tapes", sent(fields, OLD))
    tap, is_replayed = after(tmp_path / "tapes", sent(fields, NEW))
    assert (is_replayed, tap.masked(NEW)) == (False, NEW)


@pytest.fixture
def default_address(monkeypatch):
    with ModelServer() as server:
        for name in ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
            monkeypatch.setitem(gateway._BASE_URLS, name, server.url)
        yield server


@pytest.mark.parametrize("name", ["AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", "OPENAI_API_BASE"])
@pytest.mark.parametrize("in_a_file", [False, True])
@on_a_loop
async def test_an_agent_with_another_address_is_not_led_to_openai(project, default_address, name, in_a_file):
    files = [project.write(".env", f"{name}=http://127.0.0.1:9")] if in_a_file else []
    tap = TrialRecorder(new_tape(), None, [], Masker(), replaying=False)
    environ = {} if in_a_file else {name: "http://127.0.0.1:9"}
    async with gateway.Gateway(environ, files) as opened, opened.line(tap, print) as variables:
        assert ("OPENAI_BASE_URL" in variables, "ANTHROPIC_BASE_URL" in variables) == (False, True)


@pytest.mark.parametrize(("query", "header"), [("", "api-key"), ("?api-version=1", "authorization")])
@pytest.mark.parametrize("is_set", [False, True])
@on_a_loop
async def test_a_call_for_azure_goes_only_to_an_address_that_the_user_set(default_address, query, header, is_set):
    tap, environ = (
        TrialRecorder(new_tape(), None, [], Masker(), replaying=False),
        {"OPENAI_BASE_URL": default_address.url},
    )
    async with (
        gateway.Gateway(environ if is_set else {}, []) as opened,
        opened.line(tap, print) as variables,
        httpx2.AsyncClient(trust_env=False) as client,
    ):
        url = f"{variables['OPENAI_BASE_URL']}/chat/completions{query}"
        response = await client.post(url, headers={header: OLD}, json=BODY)
    assert (response.status_code, len(default_address.requests)) == ((200, 1) if is_set else (401, 0))
    assert is_set or "set AZURE_OPENAI_ENDPOINT" in tap.failure.reason
