import json

import pytest
from pydantic import TypeAdapter, ValidationError

from evalgate.agents import AnyAgent
from support.agent_server import serving

EVENTS = "text/event-stream"
TURNS = [{"run": {"prompt": prompt}, "expect": {"contains": "ok"}} for prompt in ("hi", "and then?")]


@pytest.fixture
def server():
    with serving() as server:
        yield server


def talk(project, server, url="", trials=1, **keys):
    agent = {"http": server.url + url, **keys}
    return project.suite([{"name": "chat", "turns": TURNS}], agent=agent, trials=trials, concurrency=1).run()


def test_a_field_is_null_in_each_first_turn_and_then_goes_along_as_data(project, server):
    odd = "a/b?c&d={prompt}"
    server.answer(json.dumps({"text": "ok", "thread": {"id": odd, "n": [7], "up": ".."}}))
    result = talk(
        project,
        server,
        "/{response.thread.id}/{response.thread.up}/say?n={response.thread.n.0}&v=1",
        trials=2,
        headers={"X-Thread": "id {response.thread.id}"},
        body={"n": "{response.thread.n}", "note": "in {response.thread.id}."},
        output="text",
    )
    assert result.code == 0, result.text
    assert [(each.path, each.headers["x-thread"], each.body) for each in server.seen] == 2 * [
        ("/chat/say?v=1", None, {"n": None, "note": "in ."}),
        ("/chat/a%2Fb%3Fc%26d%3D%7Bprompt%7D/%2E%2E/say?n=7&v=1", f"id {odd}", {"n": [7], "note": f"in {odd}."}),
    ]


@pytest.mark.parametrize(
    ("body", "media_type"),
    [
        ('data: {"id": 1}\n\ndata: {"id": 2}\n\ndata: {"id": null, "d": "ok"}\n\ndata: [DONE]\n\n', EVENTS),
        ('data: {"d": "ok"}\n\nevent: done\ndata: {"id": 2}\n\n', EVENTS),
        ('{"id": 1}\n{"id": 2}\n{"d": "ok"}\n', "application/x-ndjson"),
    ],
)
def test_a_stream_gives_the_last_event_that_has_it(project, server, body, media_type):
    server.answer(body, media_type)
    result = talk(project, server, first_body={"new": True}, body={"id": "{response.id}"}, output="join('', [].d)")
    assert result.code == 0, result.text
    assert [each.body for each in server.seen] == [{"new": True}, {"id": 2}]


@pytest.mark.parametrize(
    ("answer", "message"),
    [({}, "`{response.id}` is not in the response to the previous turn"), ({"id": "1\r\nX-A: 1"}, "line break")],
)
def test_a_turn_that_cannot_go_on_with_its_thread_is_not_sent(project, server, answer, message):
    server.answer(json.dumps({"text": "ok", **answer}))
    result = talk(project, server, headers={"X-Thread": "{response.id}"}, output="text")
    assert message in result.trials[0]["error"]
    assert result.code != 0
    assert {each.body["prompt"] for each in server.seen} == {"hi"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"body": "id {respnse.id}"}, "did you mean `response`"),
        ({"body": {"id": "{response}"}}, "expected a field of the response"),
        ({"body": {"id": {"response.id": None}}}, "needs quotes"),
        ({"start": ["serve", {"port": None}]}, "needs quotes"),
        ({"start": ["serve", "{port}"]}, "both in the URL and in `start`"),
        ({"http": "http://127.0.0.1:{port}"}, "both in the URL and in `start`"),
    ],
)
def test_a_placeholder_that_cannot_work_is_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        TypeAdapter(AnyAgent).validate_python({"http": "http://127.0.0.1:9", **keys})


def test_a_token_that_the_server_issued_is_masked(project, server):
    token = "issued-9c1b7e3a5d2f8046"
    server.answer(json.dumps({"text": f"ok {token}", "token": token}))
    result = talk(project, server, headers={"Authorization": "Bearer {response.token}"}, output="text")
    files = [file for file in result.folder.rglob("*") if file.is_file()]
    assert (result.code, [file.name for file in files if token in file.read_text()]) == (0, [])
