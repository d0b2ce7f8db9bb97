import socket
import sys
import time

import pytest

from evalgate.common.errors import CallError, RunError, UsageError
from support.agent_server import serving
from support.project import NOWHERE
from support.workers import all_end, on_a_loop, pids_in, started


@pytest.fixture
def server():
    with serving() as server:
        yield server


@on_a_loop
async def test_the_request_is_posted_with_its_attachments(project, server):
    files = [str(project.write("note.txt", "Malmö")), str(project.write("box.PNG", b"\x89PNG"))]
    async with started(project, {"http": server.url}) as ask:
        assert (await ask("hi", attachments=files)).output == "ok"
    [seen] = server.seen
    assert seen.headers["content-type"] == "application/json"
    assert (seen.body["prompt"], seen.body["purpose"], seen.body["attachments"]) == ("hi", "eval", files)
    assert seen.body["attachment_data"] == [
        {"name": "note.txt", "media_type": "text/plain", "data": "Malmö"},
        {"name": "box.PNG", "media_type": "image/png", "data": "iVBORw=="},
    ]


@on_a_loop
async def test_templates_are_filled_once_and_as_data(project, server):
    project.env |= {"SHOP_URL": server.url, "SHOP_TOKEN": "fake-0123456789\n"}
    body = {
        "q": ["Q: {prompt}", "{prompt}"],
        "user": "{inputs.user}",
        "note": "{inputs.user.ids.0} in trial {trial} of {literal}",
        "fixed": [{"seed": None}, 1, False],
    }
    headers = {"Authorization": "Bearer ${SHOP_TOKEN}", "X-Session": "{session_id}"}
    prompt = '"}, {case} ${SHOP_TOKEN} \\1'
    async with started(project, {"http": "${SHOP_URL}/{case}", "headers": headers, "body": body}) as ask:
        await ask(prompt, inputs={"user": {"ids": [7]}}, case="a/b?c")
        with pytest.raises(CallError, match=r"needs `user`, which this case lacks; did you mean `users`"):
            await ask(inputs={"users": 1})
        with pytest.raises(CallError, match="failed"):
            await ask(inputs={"user": {"ids": [7]}}, session_id="s\r\nX-Admin: 1")
    [seen] = server.seen
    assert seen.path == "/chat/a%2Fb%3Fc"
    assert (seen.headers["authorization"], seen.headers["x-session"]) == ("Bearer fake-0123456789", "s1")
    assert seen.body == {
        "q": [f"Q: {prompt}", prompt],
        "user": {"ids": [7]},
        "note": "7 in trial 1 of {literal}",
        "fixed": body["fixed"],
    }


@pytest.mark.parametrize(
    ("value", "message"),
    [(None, "SHOP_URL, which is not set"), (" ", "is empty"), ("a\nb", "line break"), ("secret:80", "to be a URL")],
)
@on_a_loop
async def test_a_bad_variable_is_bad_usage(project, value, message):
    project.env |= {"SHOP_URL": value} if value else {}
    with pytest.raises(UsageError, match=message) as raised:
        async with started(project, {"http": "${SHOP_URL}"}):
            pytest.fail("it started")
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("body", "media_type", "output", "expected"),
    [
        ('{"output": "hi"}', "application/json", None, "hi"),
        ('{"output": "hi"}', None, None, "hi"),
        ('{"output": "hi"}', "text/plain", None, '{"output": "hi"}'),
        ('"hi"', "application/json", None, "hi"),
        ([b"Malm\xf6"], "text/plain; charset=latin-1", None, "Malmö"),
        ('{"choices": [{"text": "hi"}]}', "text/plain", "choices[0].text", "hi"),
        ('{"a": "hi", "calls": []}', "application/json", "{output: a, tool_calls: calls}", "hi"),
        ('{"a": {"intent": "refund"}}', "application/json", "a", '{"intent": "refund"}'),
        ('{"a": 0}', "application/json", "a", "0"),
        ('{"d": "h"}\n{"d": "i"}\n', "application/x-ndjson", "join('', [].d)", "hi"),
        (
            ': ping\n\ndata: {"d": "h"}\r\n\r\ndata:{"d": "i"}\n\ndata: [DONE]\n\n',
            "text/event-stream",
            "join('', [].d)",
            "hi",
        ),
    ],
)
@on_a_loop
async def test_the_answer_is_found(project, server, body, media_type, output, expected):
    server.answer(body, media_type)
    async with started(project, {"http": server.url, "output": output}) as ask:
        assert (await ask()).output == expected


def trickle():
    while True:
        time.sleep(0.02)
        yield b"x"


@pytest.mark.parametrize(
    ("answer", "output", "message"),
    [
        ({"body": "no capacity", "status": 503}, None, "answered 503 Service Unavailable: no capacity"),
        ({"body": "", "status": 307, "location": "/other"}, None, "to /other; redirects are not followed"),
        ({"body": '{"answer": "hi"}'}, None, "select it with `output`"),
        ({"body": '{"error": "hm"}'}, "answer", 'selects nothing in the response: {"error": "hm"}'),
        ({"body": '{"a": 1}'}, "join('', a)", "does not fit the response"),
        ({"body": "<html>"}, "answer", "expected JSON"),
        ({"body": "", "status": 204}, None, "blank"),
        ({"body": '"cut', "content-length": "99"}, None, "failed"),
        ({"body": iter(lambda: b"x" * 2**20, None)}, None, "more than the limit of 16 MiB"),
    ],
)
@on_a_loop
async def test_a_bad_response_is_the_calls_error(project, server, answer, output, message):
    server.answer(**answer)
    async with started(project, {"http": server.url, "output": output}) as ask:
        with pytest.raises(CallError, match=message):
            await ask()
    assert len(server.seen) == 1


@on_a_loop
async def test_the_timeout_is_for_the_whole_call(project, server):
    server.answer(trickle())
    async with started(project, {"http": server.url}) as ask:
        with pytest.raises(CallError, match=r"timed out after 0\.2 s"):
            await ask(timeout=0.2)


@on_a_loop
async def test_trials_share_no_cookie_and_loopback_uses_no_proxy(project, server, monkeypatch):
    monkeypatch.setenv("http_proxy", NOWHERE)
    monkeypatch.setenv("no_proxy", "")
    server.answer("ok", "text/plain", **{"set-cookie": "thread=1"})
    async with started(project, {"http": server.url}) as ask:
        await ask()
        await ask()
    assert [seen.headers["cookie"] for seen in server.seen] == [None, None]


@on_a_loop
async def test_a_server_that_is_down_is_an_error(project):
    async with started(project, {"http": NOWHERE}) as ask:
        with pytest.raises(CallError, match=f"the call to {NOWHERE} failed"):
            await ask()


OWN_SERVER = """
    import http.server, json, os, signal, subprocess, sys, time
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            prompt = json.loads(self.rfile.read(int(self.headers["content-length"])))["prompt"]
            if prompt == "die": sys.stderr.write("out of memory\\n"); os._exit(9)
            if prompt == "raise": raise LookupError("no such room")
            if prompt == "fail": sys.stderr.write("KeyError\\n"); time.sleep(0.05)
            self.send_response(500 if prompt == "fail" else 200); self.end_headers()
            self.wfile.write(os.environ["EVALGATE_PURPOSE"].encode())
    print(os.getpid(), subprocess.Popen(["sleep", "600"]).pid, file=open("pids", "w"), flush=True)
    signal.signal(signal.SIGTERM, lambda *_: (open("flushed", "w"), os._exit(0)))
    http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def launching(project, source=OWN_SERVER):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    project.write("app.py", source)
    return {"http": f"http://127.0.0.1:{port}/chat", "start": [sys.executable, "app.py", str(port)]}


@on_a_loop
async def test_start_launches_the_server_and_ends_it(project):
    async with started(project, launching(project)) as ask:
        assert (await ask()).output == "eval"
        with pytest.raises(CallError, match="500"):
            await ask("fail")
        assert "KeyError" in ask.log
        with pytest.raises(CallError, match="LookupError: no such room"):
            await ask("raise")
    await all_end(await pids_in(project.path / "pids"))
    assert (project.path / "flushed").exists()


@on_a_loop
async def test_a_server_that_dies_stops_the_run(project):
    async with started(project, launching(project)) as ask:
        with pytest.raises(RunError, match=r"exited with code 9; it printed:(.|\n)*out of memory"):
            await ask("die")


@pytest.mark.parametrize(
    ("source", "seconds", "message"),
    [
        ("raise SystemExit('no database')", 30, "exited with code 1; it printed:\nno database"),
        ("pass", 30, "has to stay in the foreground"),
        ("import time; time.sleep(600)", 0.2, "did not answer at the URL"),
    ],
)
@on_a_loop
async def test_a_server_that_never_answers_stops_the_run(project, monkeypatch, source, seconds, message):
    monkeypatch.setattr("evalgate.agents.server.START_SECONDS", seconds)
    with pytest.raises(RunError, match=message):
        async with started(project, launching(project, source)):
            pytest.fail("it started")


@on_a_loop
async def test_an_old_server_on_the_port_is_never_checked_in_its_place(project, server):
    with pytest.raises(RunError, match="something already answers"):
        async with started(project, {**launching(project), "http": server.url}):
            pytest.fail("it started")


EVENTS = "text/event-stream"
CHUNK = 'data: {"choices": [{"delta": {"content": "hi"}}]}\n\n'


@pytest.mark.parametrize(
    ("body", "output", "expected"),
    [
        ("data: It is\n\ndata:  \n\ndata: 5\ndata: now\n\nevent: done\ndata: bye\n\n", None, "It is 5\nnow"),
        ('data: {"d":\ndata: "h"}\n\nevent: ping\ndata: 1\n\ndata: {"d": "i"}', "join('', [].d)", "hi"),
        ('data: {"d": "h"}\ndata: {"d": "i"}\ndata: [DONE]\n', "join('', [].d)", "hi"),
        ('data: {"type": "start"}\n\ndata: {"type": "text-delta", "d": "hi"}\n\n', "join('', [].d)", "hi"),
        ('event: thinking\ndata: {"d": "Oslo?"}\n\ndata: {"d": "hi"}\n\n', "join('', [].d)", "hi"),
        (f"{CHUNK}data: [DONE]\n\n", None, "hi"),
    ],
)
@on_a_loop
async def test_server_sent_events_as_servers_write_them(project, server, body, output, expected):
    server.answer(body, EVENTS)
    async with started(project, {"http": server.url, "output": output}) as ask:
        reply = await ask()
    assert (reply.output, reply.fault) == (expected, None)


@pytest.mark.parametrize(
    ("body", "media_type", "output", "cause"),
    [
        ('data: {"d": "h"}\n\nevent: error\ndata: overloaded\n\n', EVENTS, "join('', [].d)", "overloaded"),
        ('data: {"d": "h"}\n\ndata: {"error": {"message": "down"}}\n\n', EVENTS, "join('', [].d)", "down"),
        ("data: It is\n\nevent: error\ndata: overloaded\n\n", EVENTS, None, "overloaded"),
        ("data: It is\n\nevent: error\n\n", EVENTS, "join('', @)", "`error` event"),
        ('data: {"d": "h", "finish_reason": "length"}\n\ndata: {"end": 1}\n\n', EVENTS, "join('', [].d)", "length"),
        (CHUNK, EVENTS, "join('', [].choices[0].delta.content)", "stream ended"),
        (
            '{"choices": [{"message": {"content": "h"}, "finish_reason": "length"}]}',
            None,
            "choices[0].message",
            "length",
        ),
        ('{"text": "h", "done_reason": "length"}', None, "text", "length"),
        ('{"output": "Sorry.", "error": "timed out"}', None, None, "timed out"),
        ('{"text": "Sorry.", "error": "timed out"}', None, "text", "timed out"),
        ('{"text": "Sorry.", "error": "timed out"}', None, "{output: text, usage: usage}", "timed out"),
        ('{"answer": "hi", "steps": [{"name": "a"}]}', None, "{output: anser, tool_calls: steps}", "selects nothing"),
        ('{"answer": "hi"}', None, "{text: anser}", "selects nothing"),
        ('{"answer": "hi"}', None, "[anser]", "selects nothing"),
    ],
)
@on_a_loop
async def test_a_broken_response_is_never_a_whole_reply(project, server, body, media_type, output, cause):
    server.answer(body, media_type)
    async with started(project, {"http": server.url, "output": output}) as ask:
        try:
            fault = (await ask()).fault
        except CallError as error:
            fault = str(error)
    assert cause in fault


@on_a_loop
async def test_a_null_that_the_server_sent_is_no_misspelling(project, server):
    server.answer('{"answer": null, "steps": [{"name": "a"}]}')
    async with started(project, {"http": server.url, "output": "{output: answer, tool_calls: steps}"}) as ask:
        assert [call.name for call in (await ask()).tool_calls] == ["a"]


@on_a_loop
@pytest.mark.parametrize("output", ["@", "error", "{text: text, problem: error}"])
async def test_an_error_that_is_selected_is_part_of_the_answer(project, server, output):
    server.answer('{"text": "No.", "error": "no such order"}')
    async with started(project, {"http": server.url, "output": output}) as ask:
        reply = await ask()
    assert ("no such order" in reply.output, reply.fault) == (True, None)
