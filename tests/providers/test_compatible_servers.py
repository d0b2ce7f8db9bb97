"""Where chat-completions servers differ from OpenAI's, and what the environment adds to a request."""

import pytest

from evalgate.common.errors import RunError, UsageError
from support.judging import ask
from support.model_server import KEY, ModelServer, Raw, verdict

PASS, FAIL = verdict("pass"), verdict("fail")
USAGE = {"prompt_tokens": 1000, "completion_tokens": 100}


def chat(content, finish="stop", **fields):
    return Raw(body={"choices": [{"message": {"content": content}, "finish_reason": finish, **fields}], "usage": USAGE})


def ruling_after(*replies):
    left = iter(replies)
    with ModelServer(lambda _: next(left)) as server:
        return ask(server, provider="openai")


@pytest.mark.parametrize("finish", ["stop", "eos", "eos_token"])
def test_the_text_parts_of_a_whole_reply_are_joined(finish):
    thinking = [{"type": "thinking", "thinking": [{"type": "text", "text": PASS}]}, {"type": "reasoning", "text": PASS}]
    said = [{"type": "text", "text": text} for text in (FAIL[:9], FAIL[9:])]
    assert ruling_after(chat([*thinking, *said], finish)).verdict == "fail"


@pytest.mark.parametrize("error", [{"code": 502}, {"code": "429"}, {"code": None, "type": "server_error"}])
def test_a_passing_error_under_a_200_is_retried(error):
    assert ruling_after(Raw(body={"error": error}), PASS).verdict == "pass"


def test_a_reply_that_broke_off_is_retried_and_paid_for():
    ruling = ruling_after(chat("{", "error", error={"code": 502}), PASS)
    assert (ruling.verdict, ruling.usage.total) == ("pass", 2200)


def test_a_lasting_error_under_a_200_is_not_retried():
    assert "too long" in ruling_after(Raw(body={"error": {"code": 400, "message": "too long"}}), PASS).error
    with pytest.raises(RunError, match="add credit"):
        ruling_after(Raw(body={"error": {"code": 402}}), PASS)


def test_the_environment_gives_the_headers_that_it_gives_the_sdk(monkeypatch):
    import openai

    given = {"OPENAI_ORG_ID": "org-1", "OPENAI_PROJECT_ID": "proj-1", "OPENAI_CUSTOM_HEADERS": "X-Team: a:b\nX-Use: c"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    with ModelServer() as server:
        server.env |= given
        ask(server, provider="openai")
        openai.OpenAI(api_key=KEY, base_url=f"{server.url}/v1").chat.completions.create(**server.requests[0].body)
        ask(server, provider="openai", headers={"X-Use": "judge"})
        server.env["OPENAI_CUSTOM_HEADERS"] = "X-Team: caf\u00e9"
        with pytest.raises(UsageError, match="OPENAI_CUSTOM_HEADERS"):
            ask(server, provider="openai")
    ours, theirs, configured = (request.headers for request in server.requests)
    for name in ("openai-organization", "openai-project", "x-team", "x-use", "authorization"):
        assert ours[name] == theirs[name]
    assert configured["x-use"] == "judge"


@pytest.mark.parametrize(
    ("variable", "value"), [("SSL_CERT_FILE", "missing.pem"), ("https_proxy", "gopher://me:hunter2@127.0.0.1:9")]
)
def test_a_client_that_cannot_be_made_stops_the_run_before_the_agent_is_called(project, variable, value):
    case = {"name": "one", "run": {"prompt": "Hi"}, "expect": {"judge": "It is polite."}}
    project.suite([case], "def answer(prompt):\n    open('called', 'w').close()\n    return prompt\n")
    result = project.run(env={"ANTHROPIC_API_KEY": KEY, variable: value})
    assert (result.code, variable in result.text, (project.path / "called").exists()) == (3, True, False), result.text
    assert "Traceback" not in result.text
    assert "hunter2" not in result.text
