"""A tool's calls to the config's `services` are replayed, but never so that a service's state is misjudged."""

import gzip
import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

import pytest

from evalgate.common.masking import Masker
from evalgate.traffic import clocks
from evalgate.traffic.clocks import Clock
from evalgate.traffic.playback import Playback
from evalgate.traffic.sent import Sent
from evalgate.traffic.service_requests import Asked, Served
from evalgate.traffic.services import ServiceCalls, Services
from evalgate.traffic.tape import Response, ServiceCall, Tape
from support.shop import edit, open_shop, recording_of, tapes_of

KEY, TOKEN = "shop-4f9a1c7e2b8d6035", "issued-9c1b7e3a5d2f8046"
AGENT = """
import asyncio, by_hand, datetime, gzip, json, os, threading, urllib.error, urllib.request, uuid

URL, KEY = os.environ["SHOP_URL"], os.environ["SHOP_API_KEY"]
AUTH = {"authorization": f"Bearer {KEY}"}

def call(method, path, body=None, headers=AUTH):
    data = body and json.dumps(body).encode()
    try:
        return urllib.request.urlopen(urllib.request.Request(URL + path, data, headers, method=method)).read().decode()
    except urllib.error.HTTPError as error:
        return str(error)

def answer(prompt):
    found = tool()
    return by_hand.on_urllib(f"{found} 1") + f" {found}"
"""
LOOKS_UP = """
import shop
shop.TOOLS["find_order"] = lambda order: f"order {order}: " + call('GET', '/items?q=1')
def tool():
    return "order"
"""


class Shop(BaseHTTPRequestHandler):
    def respond(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        path, items = self.path.partition("?")[0], self.server.items
        self.server.calls.append(f"{self.command} {path}")
        if path == "/items" and self.command == "POST":
            items.append(body)
        if path == "/items" and self.command == "DELETE":
            items.clear()
        status, headers, answer = {
            "/items": (200, {}, f"{len(items)} items".encode()),
            "/search": (200, {}, body),
            "/echo": (200, {}, str(self.headers.get("x-request-id") or self.headers.get("idempotency-key")).encode()),
            "/moved": (302, {"location": "/items"}, b""),
            "/packed": (200, {"content-encoding": "gzip"}, gzip.compress(b"\xff\x00")),
            "/busy": (503, {}, b"busy"),
            "/broken": (500, {}, b"broken"),
            "/large": (200, {}, b"a" * (4 * 2**20 + 1) if path == "/large" else b""),
            "/login": (200, {}, json.dumps({"access_token": TOKEN}).encode()),
            "/enter": (200, {"set-cookie": f"session={TOKEN}; Path=/"}, b"in"),
            "/balanced": (200, {"set-cookie": f"node={TOKEN}; Path=/"}, b"in"),
            "/me": (200, {}, f"you are {KEY}".encode()),
        }.get(path, (404, {}, b"none"))
        self.send_response(status)
        for name, value in {**headers, "content-length": len(answer), "x-request-id": uuid4()}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_POST = do_DELETE = respond

    def log_message(self, *args):
        pass


@pytest.fixture
def shop(project, model):
    with ThreadingHTTPServer(("127.0.0.1", 0), Shop) as server:
        server.calls, server.items, server.host = [], [], f"127.0.0.1:{server.server_port}"
        env = {"SHOP_URL": f"http://{server.host}", "SHOP_API_KEY": KEY, "MAIL_API_KEY": KEY[::-1]}

        def on_main(tool, expect=None, names="c", **config):
            expect = expect or {"contains": "order 1"}
            cases = [{"name": name, "run": {"prompt": f"hi {name}"}, "expect": expect} for name in names]
            open_shop(project, cases, source=AGENT + tool, **{"services": [server.host]} | config)
            server.main = project.run("--base", env=model.env | env)
            assert server.main.code == 0, server.main.text
            return server.main

        def pull_request(*change, keys=True, args=()):
            if change:
                edit(project, "agent.py", *change)
            server.calls.clear()
            server.items.clear()
            keyed = model.env | env if keys else model.keyless_env | env | {"SHOP_API_KEY": ""}
            return project.run("--baseline", server.main.folder, *args, env=keyed)

        server.on_main, server.pull_request = on_main, pull_request
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


EVERY_LIBRARY = """
import aiohttp, httpx2, requests

async def on_aiohttp(sent):
    async with aiohttp.ClientSession(headers=AUTH) as session:
        found = [await (await session.post(URL + "/search", json=sent)).json(content_type=None) == sent]
        found += [(await session.post(URL + "/items", data={"a": "b"})).status]
        found += [await (await session.get(URL + "/packed")).read(), (await session.get(URL + "/moved")).url]
        try:
            await session.delete(URL + "/gone", raise_for_status=True)
        except aiohttp.ClientResponseError as error:
            return [*found, str(error)]

def tool():
    sent = {"request_id": str(uuid.uuid4()), "at": datetime.datetime.now().isoformat(), "api_key": None}
    found = asyncio.run(on_aiohttp(sent))
    for client in requests.Session(), httpx2.Client(follow_redirects=True):
        found += [client.post(f"{URL}/search?key={KEY}", json=sent).json() == sent, client.get(URL + "/moved").text]
        gone = client.delete(f"{URL}/gone/{sent['request_id']}")
        found += [client.get(URL + "/packed").content, getattr(gone, "reason", None) or gone.reason_phrase]
    found += [requests.post(URL + "/items", files={"f": b"\\xff"}, auth=("me", KEY)).text]
    found += [urllib.request.urlopen(URL + "/items", b"x").status, call("GET", "/moved"), call("GET", "/gone")]
    return [*found, gzip.decompress(urllib.request.urlopen(URL + "/packed").read())]
"""
SEARCH = "def tool():\n    return call('POST', '/search', {'q': 'shoes'})\n"
WRITE_THEN_READ = "def tool():\n    call('POST', '/items', {'a': 1})\n    return call('GET', '/items')\n"


def test_each_library_is_replayed_with_no_key_and_no_side_effect(shop):
    main = shop.on_main(EVERY_LIBRARY)
    fork = shop.pull_request(keys=False)
    assert (fork.code, shop.calls, fork.trials[0]["origin"]) == (0, [], "repeated"), fork.text
    assert "Replayed 21 of 21 calls to services." in fork.text
    assert KEY not in recording_of(main)


def test_a_changed_request_goes_live_and_is_reported(shop):
    shop.on_main(SEARCH.replace("return ", "") + "    return call('POST', '/search', {'q': 'hats'})\n")
    changed = shop.pull_request("'hats'})", "'hats'}, {'accept-language': 'fr', **AUTH})")
    assert (changed.code, shop.calls, changed.trials[0]["origin"]) == (0, ["POST /search"], "continued")
    assert f"A request to {shop.host} changed in 1 case" in changed.text
    error = shop.pull_request(keys=False).cases["c"]["error"]
    assert f"needs SHOP_API_KEY, which is not set. A request to {shop.host} changed:" in error
    assert "+accept-language: fr" in error


def test_an_equal_request_is_replayed_after_a_live_model_call(shop):
    shop.on_main(WRITE_THEN_READ)
    changed = shop.pull_request("    found = tool()", "    by_hand.on_urllib('new 2')\n    found = tool()")
    assert (changed.code, shop.calls) == (0, [])


@pytest.mark.parametrize(
    ("change", "calls", "code"),
    [
        (("call('POST', '/items', {'a': 1})", "pass"), ["GET /items"], 1),
        (("{'a': 1}", "{'a': 2}"), ["POST /items", "GET /items"], 0),
        (("'GET', '/items'", "'GET', '/items?all=1'"), ["POST /items", "GET /items"], 0),
    ],
    ids=["write dropped", "write changed", "read changed"],
)
def test_a_read_follows_the_writes_that_were_really_asked_for(shop, change, calls, code):
    shop.on_main(WRITE_THEN_READ, {"contains": "1 items"})
    changed = shop.pull_request(*change)
    assert (changed.code, shop.calls[: len(calls)]) == (code, calls), changed.text
    assert ("started again, live, since a live call to" in changed.text) == ("all=1" in change[1])


def test_a_fixture_sees_the_state_that_the_agent_left(shop):
    fixture = "def seed():\n    call('DELETE', '/items')\n    yield\n    assert call('GET', '/items') == '1 items'\n"
    shop.on_main(WRITE_THEN_READ + fixture, fixture="agent:seed")
    assert (shop.pull_request(keys=False).code, shop.calls) == (0, [])


def test_a_path_outside_the_prefix_never_reads_a_service_that_lacks_a_write(shop):
    shop.on_main(
        "def tool():\n    call('POST', '/items', {'a': 1})\n    call('GET', '/other')\n",
        services=[f"{shop.host}/items"],
    )
    assert "started again, live" in shop.pull_request().text


def test_a_request_that_loses_its_key_is_another_request(shop):
    shop.on_main(SEARCH)
    assert "-authorization: Bearer ***" in shop.pull_request("headers=AUTH", "headers={}").text


def test_a_carried_recording_keeps_its_services(shop, project, model):
    shop.on_main(SEARCH)
    edit(project, "agent.py", "    found = tool()", "    raise OSError")
    env = model.env | {"SHOP_URL": f"http://{shop.host}", "SHOP_API_KEY": KEY}
    shop.main = project.run("--base", "--baseline", shop.main.folder, env=env)
    assert "shoes" in str([tape["services"] for tape in tapes_of(shop.main) if tape["trial"] < 0])


def test_a_secret_that_is_learnt_later_takes_its_response_out():
    calls = [
        ServiceCall(host="h", request={"body": body}, writes=False, began=1, response=Response(status=200, body=body))
        for body in (TOKEN, "fine")
    ]
    tape = Tape(case="c", trial=1, session_id="s", services=calls).masked(Masker([TOKEN]), [])
    assert ([bool(call.response) for call in tape.services], TOKEN in str(tape)) == ([False, True], False)


def test_a_trial_rests_on_what_the_import_wrote(shop):
    shop.on_main("call('POST', '/items', {'a': 1})\ndef tool():\n    return call('GET', '/items')\n")
    assert (shop.pull_request(keys=False).code, shop.calls) == (0, [])
    shop.pull_request("call('POST', '/items', {'a': 1})", "")
    assert shop.calls == ["GET /items"]


def test_a_dropped_call_is_reported(shop):
    shop.on_main("def tool():\n    call('POST', '/items', {'a': 1})\n")
    assert f"A request to {shop.host} was removed" in shop.pull_request("call('POST', '/items', {'a': 1})", "0").text


def test_failures_secrets_and_large_responses_are_not_recorded(shop):
    main = shop.on_main(
        "def tool():\n    [call('GET', path) for path in ('/broken', '/login', '/me', '/large', '/no')]\n"
    )
    assert (KEY in recording_of(main), TOKEN in recording_of(main)) == (False, False)
    assert (shop.pull_request().code, shop.calls) == (0, ["GET /broken", "GET /login", "GET /me", "GET /large"])
    assert "got 500, so it was not recorded" in shop.pull_request(keys=False).cases["c"]["error"]


def test_an_argument_that_is_named_like_a_key_still_decides(shop):
    shop.on_main("def tool():\n    call('GET', '/items?code=SAVE10&key=report-20240101.pdf')\n")
    assert shop.pull_request().code == 0
    assert shop.calls == []
    shop.pull_request("20240101", "20240202")
    assert shop.calls == ["GET /items"]


def test_a_call_that_cannot_be_tied_to_a_trial_is_live(shop):
    shop.on_main("""
import queue
jobs, done = queue.Queue(), queue.Queue()
threading.Thread(target=lambda: [done.put(call("GET", path)) for path in iter(jobs.get, 0)], daemon=True).start()
def tool():
    jobs.put("/items")
    return done.get()
""")
    assert (shop.pull_request().trials[0]["origin"], shop.calls) == ("continued", ["GET /items"])
    assert "could not be tied to one trial" in shop.pull_request(keys=False).cases["c"]["error"]


def test_the_models_host_may_be_a_service_and_other_hosts_are_named(shop, model):
    shop.on_main(SEARCH, services=[model.url, f"http://{shop.host}/sea"])
    result = shop.pull_request()
    assert ("Replayed 1 of 1 trial" in result.text, f"also called {shop.host}" in result.text) == (True, True)


@pytest.mark.parametrize(
    "call",
    [
        "call('GET', '/items')",
        "call('POST', '/items', {'api_key': KEY}, {})",
        "__import__('requests').get(URL + '/items', auth=('me', KEY)).text",
        "__import__('urllib3').request('GET', URL + '/items', headers=AUTH).status",
    ],
    ids=["header", "body", "basic", "urllib3"],
)
def test_a_keyless_tool_call_names_its_own_key_and_the_line_to_add(shop, call):
    shop.on_main(f"def tool():\n    return {call}, KEY[-1]\n", services=[])
    error = shop.pull_request(keys=False).cases["c"]["error"]
    assert ("needs SHOP_API_KEY" in error, "OPENAI" in error) == (True, False), error
    assert f"`services: [{shop.host}]`" in error


def test_a_refusal_is_not_shown_as_a_tools_result(project, shop):
    shop.on_main(LOOKS_UP)
    result = shop.pull_request("q=1", "q=2", keys=False)
    assert (f"A request to {shop.host} changed" in result.text, "The result of" in result.text) == (True, False)


def test_the_doctor_names_the_host_behind_a_result_that_varies(project, shop, model):
    shop.on_main(LOOKS_UP.replace("'GET', '/items?q=1'", "'POST', '/items', [1]) + call('GET', '/items'"), services=[])
    result = project.evalgate("doctor", env=model.env | {"SHOP_URL": f"http://{shop.host}", "SHOP_API_KEY": KEY})
    assert (f"`services: [{shop.host}]`" in result.text, "EVALGATE_PURPOSE" in result.text) == (True, False)


@pytest.mark.parametrize(
    ("tool", "call"),
    [
        ("def tool():\n    call('GET', '/login')\n", "GET /login"),
        ("def tool():\n    call('POST', '/enter', [1])\n    return call('GET', '/items')\n", "POST /enter"),
        ("call('POST', '/login', [1])\ndef tool():\n    return call('GET', '/items')\n", "POST /login"),
    ],
    ids=["token", "cookie", "import"],
)
def test_the_doctor_says_that_a_sign_in_stays_live(project, shop, model, tool, call):
    shop.on_main(tool)
    text = project.evalgate("doctor", env=model.env | {"SHOP_URL": f"http://{shop.host}", "SHOP_API_KEY": KEY}).text
    call = call.replace(" ", f" http://{shop.host}")
    assert f"`{call}` got a response that holds a secret, so that call stays live." in text
    assert ("other calls" in text, "will work" in text, TOKEN in text) == (False, False, False)


def test_the_doctor_says_that_the_model_repeats_a_sign_in_s_token(project, shop, model):
    shop.on_main(LOOKS_UP.replace("/items?q=1", "/login"))
    text = project.evalgate("doctor", env=model.env | {"SHOP_URL": f"http://{shop.host}", "SHOP_API_KEY": KEY}).text
    assert "The model's response holds a secret" in text
    assert ("other calls" in text, TOKEN in text) == (False, False)


def test_a_keyless_call_with_a_new_id_names_the_pattern(shop):
    shop.on_main("def tool():\n    call('POST', '/items', {'ref': 'CMP-48213'})\n")
    error = shop.pull_request("48213", "90177", keys=False).cases["c"]["error"]
    assert r"`volatile: ['\bCMP-\d+\b']`" in error


def test_with_no_call_seen_no_key_of_several_is_blamed(shop):
    shop.on_main(SEARCH)
    error = shop.pull_request("    found = tool()", "    return 'order 1'", keys=False).cases["c"]["error"]
    assert ("no model call was seen" in error, "_KEY" in error) == (True, False), error


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"agent": {"command": ["cat"]}, "services": ["api.example.com"]}, "only a `python` agent's calls"),
        ({"services": ["*.example.com"]}, "expected a host or a URL prefix"),
    ],
)
def test_services_that_cannot_work_are_refused(project, config, message):
    project.suite([{"name": "c", "run": {"prompt": "hi"}, "expect": {"contains": "hi"}}], traffic="replay", **config)
    result = project.run("--dry")
    assert (result.code, message in result.text) == (2, True), result.text


@pytest.mark.parametrize("change", [("str(uuid.uuid4())", "'one'"), ("AUTH |", "{'authorization': 'Bearer None'} |")])
def test_two_idempotency_keys_that_become_one_or_a_key_that_is_none_go_live(shop, change):
    headers = "AUTH | {'idempotency-key': str(uuid.uuid4())}"
    shop.on_main(f"def tool():\n    return [call('POST', '/search', 1, {headers}) for _ in 'ab']")
    assert (shop.pull_request(keys=False).code, shop.calls) == (0, [])
    result = shop.pull_request(*change)
    assert (result.code, shop.calls[:1]) == (0, ["POST /search"]), result.text


def test_a_busy_service_is_an_outage_and_not_the_agents_doing(shop):
    shop.on_main(SEARCH)
    result = shop.pull_request("'POST', '/search'", "'POST', '/busy'")
    assert (result.code, "/busy got 503" in result.text) == (3, True)


def test_another_variables_key_makes_another_request(shop):
    shop.on_main(SEARCH)
    assert (shop.pull_request("SHOP_API_KEY", "MAIL_API_KEY").code, shop.calls) == (0, ["POST /search"])
    fork = shop.pull_request("MAIL_API_KEY", "OPENAI_API_KEY", keys=False)
    assert "carries OPENAI_API_KEY, where the baseline's carried SHOP_API_KEY" in fork.cases["c"]["error"]


@pytest.mark.parametrize(("path", "live"), [("/enter", ["GET /enter", "GET /items"]), ("/balanced", [])])
def test_a_request_that_loses_its_sessions_cookie_is_another_request(shop, path, live):
    tool = (
        f"import requests\ndef tool():\n    s = requests.Session()\n    s.get(URL + '{path}'), s.get(URL + '/items')\n"
    )
    main = shop.on_main(tool)
    assert TOKEN not in recording_of(main)
    assert (shop.pull_request().code, shop.calls) == (0, live[:1])
    assert (shop.pull_request("requests.Session()", "requests").code, shop.calls) == (0, live)


OPENS_A_TICKET = """
import shop
shop.TOOLS["find_order"] = lambda order: f"order {order} is {CUSTOMER()}"
CUSTOMER = %s
def tool():
    return call("GET", "/items/" + by_hand.on_urllib("order 1").split()[-1])
"""


def test_a_uuid_from_a_database_must_be_equal_though_it_came_by_way_of_the_model(shop):
    shop.on_main(OPENS_A_TICKET % "lambda: uuid.UUID(int=1, version=4)")
    assert (shop.pull_request().code, shop.calls) == (0, [])
    shop.pull_request("int=1", "int=2")
    assert shop.calls == ["GET /items/00000000-0000-4000-8000-000000000002"]
    shop.pull_request("lambda: uuid.UUID(int=2, version=4)", "uuid.uuid4")
    assert len(shop.calls) == 1


def test_a_uuid_that_the_agent_drew_matches_in_any_field(shop):
    shop.on_main("from uuid import uuid4\ndef tool():\n    return call('POST', '/search', {'ticket': str(uuid4())})")
    assert (shop.pull_request(keys=False).code, shop.calls) == (0, [])


@pytest.mark.parametrize("sent", ["1, AUTH | {'idempotency-key': once()}", "{'idempotency_key': once()}"])
def test_an_idempotency_key_that_trials_come_to_share_starts_the_run_again_live(shop, sent):
    tool = f"import functools\nonce = lambda: str(uuid.uuid4())\ndef tool():\n    call('POST', '/items', {sent})"
    shop.on_main(tool, names="cd", concurrency=1)
    assert (shop.pull_request(keys=False).code, shop.calls) == (0, [])
    result = shop.pull_request("lambda: str(uuid.uuid4())", "functools.cache(lambda: str(uuid.uuid4()))")
    assert ("started again, live" in result.text, shop.calls) == (True, ["POST /items"] * 2), result.text


@pytest.mark.parametrize("header", ["x-request-id", "idempotency-key"])
def test_an_id_that_the_service_repeats_from_a_header_is_todays(shop, header):
    sending = f"call('POST', '/echo', 1, AUTH | {{'{header}': sent}})"
    tool = f"def tool():\n    sent = str(uuid.uuid4())\n    return sent, sent == {sending}"
    shop.on_main(tool, expect={"contains": "True"})
    fork = shop.pull_request(keys=False)
    assert (fork.code, shop.calls) == (0, []), fork.text


def test_a_read_behind_a_cache_is_replayed_for_whichever_trial_needs_it_first(shop):
    tool = "import functools\n@functools.cache\ndef tool():\n    return call('GET', '/items')"
    shop.on_main(tool, names="cd", concurrency=1)
    fork = shop.pull_request(keys=False, args=["d"])
    assert (fork.code, shop.calls, "What changed" in fork.text) == (0, [], False), fork.text


def test_a_read_after_a_write_is_never_taken_from_another_trial(shop):
    shop.on_main("def tool():\n    return call('POST', '/items', 1), call('GET', '/items')", names="cd")
    shop.pull_request("call('POST', '/items', 1), ", "")
    assert shop.calls == ["GET /items"] * 2


def test_only_a_date_that_the_service_repeats_becomes_todays(monkeypatch):
    def call(moment, requests, playback=None):
        monkeypatch.setattr(clocks, "time", moment.timestamp)
        tape = Tape(case="c", trial=1, session_id="id-0000", clock=Clock(spans=[(moment.timestamp() - 2, 0)]))
        calls, answers = ServiceCalls(Services(["127.0.0.1"]), tape, playback, Masker(), {}), []
        for method, query in requests:
            url = f"http://127.0.0.1/items?{query.format(moment)}"
            asked = Asked(method, url, {}, b"", Sent(url, {}, b""), {})
            made, served = calls.begin(asked, lambda _: False, is_comparable=True)
            if not playback:
                calls.end(made, Served(200, "OK", {}, f"{moment:%F %T}; {moment:%F}".encode(), ""), None, is_whole=True)
            answers.append(served and served.body.decode())
        return tape, answers

    requests = [("GET", "day={:%F}"), ("GET", "all=1"), ("POST", "at={:%F+%T}"), ("GET", "all=2")]
    main, _ = call(datetime(2027, 1, 1, 15, 4, 5, tzinfo=UTC), requests)
    assert call(datetime(2027, 1, 11, 5, 40, 50, tzinfo=UTC), requests, Playback(None, main, True))[1] == [
        "2027-01-01 15:04:05; 2027-01-11",
        "2027-01-01 15:04:05; 2027-01-01",
        "2027-01-11 05:40:50; 2027-01-01",
        "2027-01-11 05:40:50; 2027-01-01",
    ]


@pytest.mark.parametrize("name", ["request_id", "order"])
def test_a_uuid_that_is_now_drawn_once_for_all_trials_goes_live(shop, name):
    shop.on_main(f"def tool(drawn=None):\n    call('POST', '/items', {{'{name}': str(drawn or uuid.uuid4())}})")
    assert (shop.pull_request("drawn=None", "drawn=uuid.uuid4()").code, shop.calls) == (0, ["POST /items"])


def test_a_key_that_no_variable_holds_any_more_makes_another_request(shop, project):
    shop.on_main(SEARCH)
    assert (shop.pull_request('f"Bearer {KEY}"', '"Bearer {KEY}"').code, shop.calls) == (0, ["POST /search"])
    project.write(".env", f"SHOP_API_KEY={TOKEN}")
    loaded = shop.pull_request('"Bearer {KEY}"', '"Bearer " + open(".env").read().partition("=")[2]', keys=False)
    assert (loaded.code, shop.calls) == (0, []), loaded.text


def test_a_read_that_moves_to_the_import_is_replayed(shop):
    shop.on_main("def tool():\n    return call('GET', '/items')")
    fork = shop.pull_request("def tool():\n    return", "tool = lambda: FOUND\nFOUND =", keys=False)
    assert (fork.code, shop.calls) == (0, []), fork.text
