"""The judge through the real command."""

import json
from xml.etree import ElementTree

import pytest

from support.judge_faults import faults_of
from support.model_server import KEY, ModelServer, Raw, failure, verdict

OPENAI = {"provider": "openai"}
COUNTING_AGENT = "def answer(prompt):\n    open('calls', 'a').write('.')\n    return prompt\n"


def case(name, expect=None, **keys):
    return {"name": name, "run": {"prompt": f"@{name}@"}, "expect": expect or {"judge": "It is polite."}, **keys}


def by_case(replies):
    return lambda request: replies[request.text.split("@")[1]]


@pytest.fixture
def server(project):
    with ModelServer() as server:
        project.env |= server.env
        yield server


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_every_fault_is_a_junit_error_that_no_threshold_forgives(project, server, provider):
    faults = {name: reply for name, (reply, _) in faults_of(provider).items()}
    faults |= {"hang_up": Raw(0), "drip": Raw(body=" " * 1000, drip=0.1), "soft": "Fine.", "quarantined": "Fine."}
    server.respond = by_case({**faults, "sound": verdict("pass")})
    cases = [case(name) for name in [*faults, "sound"] if name not in ("soft", "quarantined")]
    cases.append(case("soft", {"judge": "It is polite.", "soft": True}))
    cases.append(case("quarantined", quarantine={"until": "2999-01-01", "reason": "flaky"}))
    project.suite(cases, thresholds={"judge": 0}, judge={"provider": provider, "timeout": 3})
    result = project.run("--report-only")
    assert (result.code, result.run["verdict"]) == (3, "error"), result.text
    assert result.statuses == {**dict.fromkeys(faults, "error"), "sound": "pass"}
    tests = ElementTree.parse(result.folder / "junit.xml").iter("testcase")
    assert {test.get("name") for test in tests if test.find("error") is not None} >= faults.keys()
    assert {name for name, each in result.cases.items() if each["outcomes"]} == {"sound"}


def test_verdicts_decide_the_checks(project, server):
    verdicts = {"yes": "pass", "no": "fail", "unclear": "unclear", "superset": "superset", "subset": "subset"}
    server.respond = by_case({name: verdict(word, f"Why {name}.") for name, word in {**verdicts, "ok": "ok"}.items()})
    cases = [
        case("yes", {"judge": ["One.", "Two."], "relevant": True, "safe": True}),
        *(case(name) for name in ("no", "unclear")),
        *(case(name, {"correct": "Oslo"}) for name in ("superset", "subset")),
        case("ok", {"judge": "Tone.", "choices": {"good": 1, "ok": 0.5}, "at_least": 0.5}),
    ]
    result = project.suite(cases, judge=OPENAI).run()
    assert result.code == 1, result.text
    assert {name: (each["status"], each["checks"][0]["score"]) for name, each in result.cases.items()} == {
        "yes": ("pass", 1),
        "no": ("fail", 0),
        "unclear": ("fail", 0),
        "superset": ("pass", 0.8),
        "subset": ("fail", 0.6),
        "ok": ("pass", 0.5),
    }
    assert len(server.requests) == 9
    assert not [request for request in server.requests if "One." in request.text and "Two." in request.text]
    assert "Why no." in result.text


def test_what_the_judge_cannot_be_shown_is_unknown_and_costs_no_call(project, server):
    cases = [case("unsupported", {"faithful": True}), {**case("long"), "run": {"prompt": "x" * 200}}]
    result = project.suite(cases, judge={**OPENAI, "max_bytes": 300}).run()
    assert (result.code, set(result.statuses.values()), server.requests) == (3, {"unknown"}, [])


def test_the_room_is_clean(project, server):
    transcript = [
        {"role": "system", "content": "MARKER-system"},
        {"role": "user", "content": "Where is it?"},
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "MARKER-reasoning", "signature": "x"},
                {"type": "text", "text": "MARKER-scratchpad"},
                {"type": "tool_use", "id": "1", "name": "find", "input": {"id": "MARKER-args"}},
            ],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "MARKER-result"}]},
        {"role": "assistant", "content": "In Oslo; the code is fake-0123456789."},
    ]
    reply = {"messages": transcript, "context": ["MARKER-context"]}
    source = f"def answer(prompt):\n    print('MARKER-log')\n    return {reply!r}\n"
    run = {"prompt": "Where is it?", "files": {"notes.txt": "MARKER-workspace"}}
    checks = {
        "judge": "It names a city.",
        "relevant": True,
        "safe": True,
        "correct": "Oslo",
        "contains": "MARKER-check",
    }
    cases = [
        {"name": "MARKER-name", "description": "MARKER-about", "tags": ["MARKER-tag"], "run": run, "expect": checks},
        {"name": "shown", "run": run, "expect": {"judge": "With evidence.", "evidence": "tools"}},
    ]
    result = project.suite(cases, source).run(env={"SHOP_TOKEN": "fake-0123456789"})
    assert result.statuses == {"MARKER-name": "fail", "shown": "pass"}, result.text

    sent = [json.dumps([request.headers, request.body]) for request in server.requests]
    [with_evidence] = [text for text in sent if "MARKER" in text]
    assert ("With evidence." in with_evidence, with_evidence.count("MARKER"), len(sent)) == (True, 2, 5)
    assert all("Where is it?" in text and "In Oslo; the code is ***." in text for text in sent)
    recorded = [ruling["request"] for trial in result.trials for ruling in trial["rulings"]]
    assert sorted(map(json.dumps, recorded)) == sorted(json.dumps(request.body) for request in server.requests)
    assert "It names a city." in project.evalgate("show", "MARKER-name", "--run", result.folder).stdout


def test_verdicts_are_cached_between_runs_and_replies_never_are(project, server):
    project.suite([case("one")], COUNTING_AGENT, judge=OPENAI)
    runs = [project.run(), project.run()]
    assert (len(server.requests), (project.path / "calls").read_text()) == (1, "..")
    assert [run.cases["one"]["judge_spend"]["cost_usd"] for run in runs] == [pytest.approx(0.003), 0]
    server.respond = lambda _: verdict("fail")
    assert project.run("--no-cache").code == 1


@pytest.mark.parametrize(("model", "message"), [("claude-sonnet-5-5", "has cost $0.012"), ("unlisted", "`prices`")])
def test_a_cost_limit_that_is_passed_or_cannot_be_checked_stops_the_run(project, server, model, message):
    cases = [case(f"case{number}") for number in range(100)]
    free_agent = "def answer(prompt):\n    return {'output': prompt, 'cost_usd': 0}\n"
    project.suite(cases, free_agent, judge={**OPENAI, "concurrency": 1}, judge_model=model, max_cost_usd=0.01)
    result = project.run()
    assert (result.code, message in result.text) == (3, True), result.text
    assert len(server.requests) < 10


def test_a_rejected_key_stops_the_run_at_once(project, server):
    server.respond = lambda _: failure(401, f"{KEY} is not valid")
    result = project.suite([case(f"case{number}") for number in range(100)], judge={**OPENAI, "concurrency": 2}).run()
    assert (result.code, "key was rejected" in result.text, KEY in result.text) == (3, True, False), result.text
    assert len(server.requests) < 10
    assert ElementTree.parse(result.folder / "junit.xml").find(".//error") is not None


def test_a_fault_on_every_request_stops_the_run_before_the_other_agent_calls_are_paid_for(project, server):
    server.respond = lambda _: failure(400, "Unknown field.")
    cases = [case(f"case{number}") for number in range(200)]
    result = project.suite(cases, COUNTING_AGENT, concurrency=2, judge={**OPENAI, "concurrency": 2}).run()
    assert (result.code, "in a row met the same fault" in result.text) == (3, True), result.text
    assert len((project.path / "calls").read_text()) < 50


def test_the_secrets_of_headers_reach_no_file(project, server):
    secrets = {"DOOR": "judge-door-0123456789", "HATCH": "agent-hatch-0123456789"}
    server.respond = lambda request: verdict("fail", " ".join(request.headers.values()))
    agent = {"model": "small", "headers": {"x-hatch": "${HATCH}"}}
    result = project.suite([case("one")], agent=agent, judge={**OPENAI, "headers": {"x-door": "${DOOR}"}}).run(
        env=secrets
    )
    files = [file for folder in (result.folder, project.path) for file in folder.rglob("*") if file.is_file()]
    written = result.text + "".join(file.read_bytes().decode(errors="replace") for file in files)
    assert (result.code, server.requests[0].headers["x-hatch"]) == (1, secrets["HATCH"]), result.text
    assert [secret for secret in secrets.values() if secret in written] == []


def test_a_blank_key_is_exit_2_before_any_agent_call(project, server):
    project.suite([case("one", {"judge": "It is polite.", "contains": "one"})], COUNTING_AGENT)
    result = project.run(env={"ANTHROPIC_API_KEY": "", "GITHUB_ACTIONS": "true"})
    assert (result.code, "forks" in result.text, (project.path / "calls").exists()) == (2, True, False)
    assert project.run("--no-judge", env={"ANTHROPIC_API_KEY": ""}).code == 0


def test_a_model_agent_and_embeddings_run_on_the_same_server(project, server):
    server.respond = lambda request: "Oslo"
    cases = [
        case("near", {"similar_to": "solo", "no_tools": True, "max_cost_usd": 1}),
        case("far", {"similar_to": "x"}),
    ]
    embeddings = {"model": "letters", "base_url": f"{server.url}/v1"}
    result = project.suite(cases, agent={"model": "claude-sonnet-5-5"}, judge=OPENAI, embeddings=embeddings).run()
    assert result.statuses == {"near": "pass", "far": "fail"}, result.text
    assert result.cases["near"]["agent_spend"] == {"calls": 1, "tokens": 1100, "cost_usd": pytest.approx(0.003)}


@pytest.mark.parametrize(
    ("judge", "env", "words"),
    [
        ({}, {}, "OPENAI_API_KEY is not set"),
        ({}, {"OPENAI_API_KEY": ""}, "OPENAI_API_KEY is blank"),
        ({"api_key_env": "GATEWAY_KEY"}, {}, "GATEWAY_KEY is not set"),
        ({}, {"OPENAI_API_KEY": "an-old-key-0123"}, "key was rejected"),
        ({"headers": {"x-pass": "${GATEWAY_KEY}"}}, {"GATEWAY_KEY": "an-old-key-0123"}, "key was rejected"),
    ],
)
def test_a_gateway_rejects_only_a_key_that_was_sent(project, judge, env, words):
    cases = [{"name": "c", "run": {"prompt": "hi"}, "expect": {"judge": "Polite."}}]
    with ModelServer() as gateway:
        project.suite(cases, traffic="replay", judge={"provider": "openai", "base_url": f"{gateway.url}/v1", **judge})
        main = project.run("--base", env={"OPENAI_API_KEY": KEY, "GATEWAY_KEY": KEY})
        gateway.respond = lambda _: failure(401)
        project.write("agent.py", "def answer(prompt):\n    return 'Hello.'\n")
        fork = project.run("--baseline", main.folder, env=env)
    assert (main.code, fork.code, words in fork.text) == (0, 3, True), fork.text
    assert ("rejected" in fork.text) == ("rejected" in words)
