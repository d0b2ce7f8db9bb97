import asyncio
import base64
import json

import pytest
from pydantic import ValidationError

from evalgate.agents.base import Request, Setting
from evalgate.agents.model import ModelAgent
from evalgate.common.errors import CallError, RunError, UsageError
from evalgate.judge.settings import JudgeSettings
from evalgate.record.reply import Usage
from evalgate.workers import Workers
from support.model_server import ModelServer, Said, failure


@pytest.fixture
def server():
    with ModelServer(lambda _: "Hello.") as server:
        yield server


@pytest.fixture
def talk(server, tmp_path):
    """Puts each conversation, a list of request fields, to the agent in a session of its own."""

    async def run(agent, conversations, provider):
        async with Workers(tmp_path, None, {}) as workers:
            judge = JudgeSettings(provider=provider, extra_body={"seed": 1}, headers={"x-team": "a", "x-use": "judge"})
            setting = Setting(root=tmp_path, environ=server.env, workers=workers, judge=judge, concurrency=2)
            async with ModelAgent.model_validate({"model": "small", **agent}).start(setting) as ask:
                for turns in conversations:
                    async with workers.session() as session:
                        for fields in turns:
                            request = Request(case="case", trial=1, session_id=session.id, **{"prompt": "Hi"} | fields)
                            reply = await ask(request, session, 60)
        return reply

    return lambda agent, *talks, provider="openai": asyncio.run(run(agent, talks or [[{}]], provider))


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_it_sends_the_system_file_the_template_and_the_schema(talk, server, tmp_path, provider):
    (tmp_path / "system.md").write_text("Be brief, {prompt}.")
    (tmp_path / "schema.json").write_text('{"type": "object"}')
    agent = {"system": "system.md", "schema": "schema.json", "user": '{params.tone} {inputs.id}: {prompt} {"a": 1}'}
    fields = {"prompt": "{inputs.id}", "inputs": {"id": 7}, "params": {"tone": "Warm"}}
    reply = talk(agent, [fields], provider=provider)
    assert (reply.output, reply.tool_calls, reply.usage, reply.model) == ("Hello.", [], Usage(1000, 100), "small")
    [request] = server.requests
    assert request.text.strip() == 'Be brief, {prompt}.\nWarm 7: {inputs.id} {"a": 1}'
    assert request.schema["type"] == "object"
    assert "seed" not in request.body


def test_it_adds_its_headers_to_the_judge_s_and_has_its_own_extra_body(talk, server):
    talk({"headers": {"X-Use": "agent"}, "extra_body": {"max_completion_tokens": None, "max_tokens": 50}})
    [request] = server.requests
    assert (request.headers["x-team"], request.headers["x-use"]) == ("a", "agent")
    assert request.body == {"model": "small", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 50}


ORDINARY = {"type": "object", "properties": {"age": {"type": "integer", "minimum": 0}}}
CLOSED = {**ORDINARY, "required": ["age"], "additionalProperties": False}


def test_anthropic_gets_an_ordinary_schema_in_the_form_that_it_enforces(talk, server, tmp_path):
    (tmp_path / "schema.json").write_text(json.dumps(ORDINARY))
    talk({"schema": "schema.json"}, provider="anthropic")
    age = {"type": "integer", "description": "{minimum: 0}"}
    assert server.requests[0].schema == {"type": "object", "properties": {"age": age}, "additionalProperties": False}


@pytest.mark.parametrize("age", [{}, True])
def test_a_schema_that_anthropic_cannot_enforce_is_named_before_any_call(talk, tmp_path, age):
    (tmp_path / "schema.json").write_text(json.dumps({"type": "object", "properties": {"age": age}}))
    with pytest.raises(UsageError, match=r"schema\.json:1:1: the provider cannot enforce"):
        talk({"schema": "schema.json"}, provider="anthropic")


@pytest.mark.parametrize(
    ("schema", "strict"),
    [(ORDINARY, False), (CLOSED, True), ({**CLOSED, "properties": {"age": {"anyOf": [ORDINARY]}}}, False)],
)
def test_openai_is_asked_to_be_strict_only_where_it_can_be(talk, server, tmp_path, schema, strict):
    (tmp_path / "schema.json").write_text(json.dumps(schema))
    talk({"schema": "schema.json"})
    assert server.requests[0].body["response_format"]["json_schema"] == {
        "name": "reply",
        "strict": strict,
        "schema": schema,
    }


def test_a_conversation_keeps_its_earlier_turns_and_their_images(talk, server, tmp_path):
    (tmp_path / "photo.png").write_bytes(b"\x89PNG")
    (tmp_path / "note.txt").write_text("Fragile.")
    first = {"prompt": "a", "attachments": [str(tmp_path / "photo.png"), str(tmp_path / "note.txt")]}
    talk({"user": "Q: {prompt}"}, [first, {"prompt": "b"}], [{"prompt": "c"}])
    image = {"url": "data:image/png;base64," + base64.b64encode(b"\x89PNG").decode()}
    assert [message["content"] for message in server.requests[1].body["messages"]] == [
        [{"type": "image_url", "image_url": image}, {"type": "text", "text": "note.txt:\nFragile.\n\nQ: a"}],
        "Hello.",
        "Q: b",
    ]
    assert server.requests[2].body["messages"] == [{"role": "user", "content": "Q: c"}]


def test_a_variant_replaces_the_model_and_the_system_file(talk, server, tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).write_text(f"The {name} rules.")
    reply = talk({"system": "old"}, [{"params": {"model": "large", "system": "new"}}])
    assert (reply.model, server.requests[0].body["model"]) == ("large", "large")
    assert server.requests[0].text.strip() == "The new rules.\nHi"
    with pytest.raises(RunError, match=r"`params\.system` names a file.*cannot read"):
        talk({}, [{"params": {"system": "Be brief."}}])


@pytest.mark.parametrize(
    ("reply", "error", "message"),
    [
        (" ", CallError, "blank"),
        (Said("Hel", stop="length"), CallError, "cut short"),
        (failure(400), CallError, "HTTP 400"),
        (failure(404), RunError, r"the agent's model \(small\).*unknown or retired"),
    ],
)
def test_no_fault_becomes_a_reply(talk, server, reply, error, message):
    server.respond = lambda _: reply
    with pytest.raises(error, match=message):
        talk({})


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        ({"system": "absent.md"}, r"cannot read .*absent\.md"),
        ({"schema": "broken.json"}, r"broken\.json:2:1: expected a JSON Schema"),
        ({"schema": "list.json"}, "which is an object"),
    ],
)
def test_a_bad_file_is_named_before_any_call(talk, server, tmp_path, agent, message):
    (tmp_path / "broken.json").write_text("{\ntype: object}")
    (tmp_path / "list.json").write_text("[]")
    with pytest.raises(UsageError, match=message):
        talk(agent)
    assert not server.requests


def test_a_missing_key_is_named_before_any_call(talk, server):
    server.env["ANTHROPIC_API_KEY"] = ""
    with pytest.raises(UsageError, match="ANTHROPIC_API_KEY is blank; a `model` agent needs it"):
        talk({}, provider="anthropic")


def test_a_misspelt_placeholder_is_refused():
    with pytest.raises(ValidationError, match="did you mean `prompt`"):
        ModelAgent(model="small", user="Answer {promt}")
