"""A server that evalgate starts, with `traffic`."""

import asyncio
import re
import socket
import sys
import time

import pytest

from evalgate.agents import server as servers
from support.agent_server import serving
from support.project import EVALGATE
from support.shop import calls_of, edit, open_shop, order_case, recording_of, think
from support.workers import is_gone, on_a_loop, started, until

AGENT = {"http": "http://127.0.0.1:{port}/chat", "start": [sys.executable, "as_a_server.py", "{port}"]}


def on_port(port):
    return {"http": f"http://127.0.0.1:{port}/chat", "start": [sys.executable, "as_a_server.py", str(port)]}


def starts(project):
    """How many servers were started since the last time. All have been stopped."""
    pids = (project.path / "starts").read_text().split()
    (project.path / "starts").unlink()
    assert all(map(is_gone, pids))
    return len(pids)


def is_late(result):
    return any("after a trial's last response" in reason["message"] for reason in result.run["reasons"])


def orders(result):
    return {trial["case"]: [call["args"]["order"] for call in calls_of(trial)] for trial in result.trials}


def test_several_servers_are_observed_and_then_replayed_with_no_key(project, model):
    cases = [order_case(number, "slow") for number in range(1, 5)]
    cases[0] |= {"tool_results": {"find_order": {"result": "order 1 is lost"}}, "expect": {"contains": "is lost"}}
    open_shop(project, cases, AGENT, concurrency=2)
    project.env["WARM_UP"] = "1"

    main = project.run(env=model.env)

    assert main.code == 0, main.text
    assert orders(main) == {f"slow_{number}": [str(number)] for number in range(1, 5)}
    assert (starts(project), len(model.requests)) == (2, 1 + 4 * 2)
    assert "9,900 tokens" in main.text

    fork = project.run("--baseline", main.folder, env=model.keyless_env)

    assert fork.code == 0, fork.text
    assert {trial["traffic"]["source"] for trial in fork.trials} == {"replayed"}
    assert (starts(project), len(model.requests)) == (2, 9)


def test_a_server_that_loses_its_port_has_its_start_replayed_again(project, model):
    open_shop(project, [order_case(1)], AGENT)
    project.env["WARM_UP"] = "1"
    main = project.run(env=model.env)
    taken_once = "if len(Path('starts').read_text().split()) == 2:\n    sys.exit('Address already in use')\n"
    edit(project, "as_a_server.py", "background = []\n", f"background = []\n{taken_once}")

    fork = project.run("--baseline", main.folder, env=model.keyless_env)

    assert (fork.code, starts(project), len(model.requests)) == (0, 3, 3), fork.text


def test_a_server_s_own_port_in_a_result_gets_a_volatile_line_that_works(project, model):
    open_shop(project, [order_case(1)], AGENT)
    edit(project, "shop.py", "has shipped", "is at http://127.0.0.1:{__import__('sys').argv[1]}/orders")
    main = project.run(env=model.env)
    with socket.create_server(("127.0.0.1", int(re.findall(r":(\d+)/orders", recording_of(main))[0]))):  # now taken
        error = project.run("--baseline", main.folder, env=model.keyless_env).cases["order_1"]["error"]
        assert "only in a port" in error
        [line] = re.findall("`(volatile: .*)`", error)
        edit(project, "evalgate.yaml", '"traffic"', f'{line}, "traffic"')
        fork = project.run("--baseline", main.folder, env=model.keyless_env)
    assert (fork.code, fork.trials[0]["traffic"]["source"]) == (0, "replayed"), fork.text


def test_a_fixed_port_takes_one_trial_at_a_time_and_the_wait_is_not_timed(project, model):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    open_shop(project, [order_case(number, "slow") for number in range(1, 5)], on_port(port), timeout=3.5)
    result = project.run(env=model.env)
    assert (result.code, starts(project)) == (0, 1), result.text
    assert len(model.requests) == 8


@pytest.mark.parametrize("about", ["later", "nameless"])
def test_a_late_call_is_not_given_to_the_next_trial(project, model, about):
    open_shop(project, [order_case(1, about), order_case(2), order_case(3)], AGENT, concurrency=1)
    result = project.run(env=model.env)
    assert (result.code, is_late(result)) == (3, True), result.text
    assert orders(result) == {f"{about}_1": ["1"], "order_2": ["2"], "order_3": ["3"]}
    assert not any("refund" in str(request.body["input"]) for request in model.requests)
    assert starts(project) == 3


def test_trials_with_one_prompt_share_no_server(project, model):
    open_shop(project, [order_case(1, "later")], AGENT, concurrency=1, trials=2)
    result = project.run(env=model.env)
    assert [len(calls_of(trial)) for trial in result.trials] == [1, 1]
    assert (result.code, starts(project)) == (0, 2)


def test_a_call_that_is_under_way_at_the_response_is_still_checked(project, model):
    model.think = lambda chat: time.sleep(1 if "refund" in chat.prompt else 0) or think(chat)
    open_shop(project, [order_case(1, "meanwhile", expect={"tools_not_used": "find_refund"})], AGENT)
    assert project.run(env=model.env).statuses == {"meanwhile_1": "fail"}


def test_a_call_after_a_response_waits_for_the_next_turn_and_is_never_sent_after_the_last(project, model):
    turn = {"run": {"prompt": "soon 1"}, "expect": {"python": "agent:slowly"}}
    source = "import time\ndef slowly(output):\n    time.sleep(0.8)\n    return True\n"
    result = open_shop(project, [{"name": "chat", "turns": [turn, turn]}], AGENT, source).run(env=model.env)
    names = [sorted(call["name"] for call in each["reply"]["tool_calls"]) for each in result.trials[0]["turns"]]
    assert names == [["find_order"], ["find_order", "find_order", "find_refund"]]
    assert (result.code, is_late(result), len(model.requests), starts(project)) == (3, True, 5, 1)


def test_a_call_after_the_last_trial_is_not_green_and_neither_is_a_run_that_takes_its_replies(project, model):
    cases = [order_case(1, "soon", expect={"tools_not_used": "find_refund"})]
    main = open_shop(project, cases, AGENT, watch="*.py").run(env=model.env)
    assert (main.code, is_late(main)) == (3, True), main.text
    assert is_late(project.run("--baseline", main.folder, env=model.env))
    assert is_late(project.run("--resume", main.folder, env=model.env))


def test_a_subagent_s_call_is_no_late_one(project, model):
    result = open_shop(project, [order_case(1), order_case(2, "delegate")], AGENT, concurrency=1).run(env=model.env)
    assert (result.code, starts(project)) == (0, 2), result.text


def test_a_warm_up_after_the_server_answers_is_not_the_first_trial_s(project, model):
    result = open_shop(project, [order_case(1, "slow")], AGENT).run(env={**model.env, "WARM_UP_LATE": "1"})
    assert (result.code, orders(result), len(model.requests)) == (0, {"slow_1": ["1"]}, 3), result.text


def test_a_server_without_start_is_told_to_add_it(project, model):
    result = open_shop(project, [order_case(1)], {"http": "http://127.0.0.1:9"}).run(env=model.env)
    assert (result.code, "add `start`" in result.text) == (2, True)


def test_a_server_that_dies_or_hangs_fails_only_its_trial(project, model):
    cases = [order_case(1, "die"), order_case(2, "hang", timeout=0.3), order_case(3)]
    result = open_shop(project, cases, AGENT, concurrency=1, retries=0).run(env=model.env)
    assert result.statuses == {"die_1": "error", "hang_2": "error", "order_3": "pass"}
    assert "exited with code 9" in result.text
    assert "out of memory" in result.text
    assert starts(project) == 3


def test_a_start_that_needs_a_missing_key_stops_the_run(project, model):
    main = open_shop(project, [order_case(1)], AGENT).run(env=model.env)
    fork = project.run("--baseline", main.folder, env={**model.keyless_env, "WARM_UP": "1"})
    assert fork.code != 0
    assert "start was not measured: a live call needs OPENAI_API_KEY" in fork.run["faults"][0]


def test_a_server_that_was_already_listening_is_not_checked(project, model):
    with serving() as old:
        result = open_shop(project, [order_case(1)], on_port(old.server_port)).run(env=model.env)
    assert (result.code != 0, old.seen) == (True, [])
    assert "something already answers" in result.run["faults"][0]


SLOW_TO_LISTEN = """
    import http.server, sys, time
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200); self.end_headers(); self.wfile.write(b"mine")
    time.sleep(0.3)
    http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


@on_a_loop
async def test_a_port_that_another_takes_first_is_given_up(project, monkeypatch):
    project.write("as_a_server.py", SLOW_TO_LISTEN)
    with serving() as other:
        ports, running = [servers._free_port(), other.server_port], servers.Server.running

        def after_the_first_look(server, setting, probe):
            looks = []

            async def late(port):
                looks.append(port)
                return await probe(port) if len(looks) > 1 else None

            return running(server, setting, late)

        monkeypatch.setattr(servers, "_free_port", ports.pop)
        monkeypatch.setattr(servers.Server, "running", after_the_first_look)
        async with started(project, AGENT) as ask:
            assert (await ask()).output == "mine"
    assert (ports, other.seen) == ([], [])


def test_a_variant_that_is_a_server_is_observed(project, model):
    open_shop(project, [order_case(1)], variants={"served": {"agent": AGENT}})
    result = project.run("--variant", "served", env=model.env)
    assert (result.code, orders(result), starts(project)) == (0, {"order_1": ["1"]}, 1), result.text


@on_a_loop
async def test_a_signal_stops_every_server(project, model):
    open_shop(project, [order_case(1, "hang"), order_case(2, "hang")], AGENT)
    run = await asyncio.create_subprocess_exec(*EVALGATE, "run", cwd=project.path, env=project.env | model.env)
    noted = project.path / "starts"
    await until(lambda: noted.exists() and len(noted.read_text().split()) == 2)
    run.terminate()
    assert await run.wait() != 0
    assert starts(project) == 2
