"""A model or a function as the user, through the real command."""

import json

import pytest

from support.model_server import ModelServer, Said, failure, verdict

AGENT = """
def answer(prompt, messages, inputs):
    open("calls", "a").write(".")
    if prompt == "crash":
        raise ValueError("down")
    lookup = {"name": "lookup", "args": {"id": prompt}, "result": "tool-only text"}
    reply = "Which id?" if not messages else f"<think>private thought</think>Moved {prompt}{inputs.get('end', '')}"
    return {"output": reply, "tool_calls": [lookup] if messages else [], "cost_usd": 0.5}
"""
PRICES = {"actor": {"input": 1000, "output": 0}}  # $1 a call


def say(message="", done=False):
    return json.dumps({"message": message, "done": done})


def follow_the_goal(request):
    """The goal lists the messages between two `@`, and then the user is done."""
    if "verdict" in request.schema["properties"]:
        return verdict("fail" if "Moved rude" in request.text else "pass")
    script, turns = request.text.split("@")[1].split(","), request.text.count('{"you":')
    return say(script[turns]) if turns < len(script) else say(done=True)


@pytest.fixture
def server(project):
    with ModelServer(follow_the_goal) as server:
        project.env |= server.env
        yield server


def played(name, script, expect=None, **user):
    return {"name": name, "user": {"goal": f"@{script}@", **user}, "expect": expect or {"contains": "Moved"}}


def suite(project, *cases, **config):
    config = {"judge": {"provider": "openai"}, "user_model": "actor", "prices": PRICES, **config}
    return project.suite(list(cases), AGENT, **config)


def prompts(trial):
    return [turn["prompt"]["text"] for turn in trial["turns"]]


def test_the_user_answers_until_it_is_done_and_sees_only_what_was_said(project, server):
    case = played("moves", "hi,mia_1", {"contains": "mia_1!", "max_cost_usd": 1}, opening="Move my flight.")
    result = suite(project, case | {"run": {"inputs": {"end": "!"}}}).run()
    assert (result.code, prompts(result.trials[0])) == (0, ["Move my flight.", "mia_1"]), result.text
    assert [request.body["model"] for request in server.requests] == ["actor", "actor"]
    seen = server.requests[-1].text
    assert all(text in seen for text in ("Move my flight.", "Which id?", "Moved mia_1"))
    assert not any(text in seen for text in ("lookup", "tool-only", "private thought", "max_cost_usd"))

    spent = {role: result.cases["moves"][f"{role}_spend"]["cost_usd"] for role in ("agent", "judge", "user")}
    assert spent == {"agent": 1, "judge": 0, "user": 2}
    assert "played user: 2 calls" in result.text
    shown = project.evalgate("show", "moves", "--run", result.folder).text
    assert all(text in shown for text in ("played by actor", "played user", "after 2 turns: the user was done"))


def test_a_goodbye_hides_no_fault_in_an_earlier_reply(project, server):
    agent = """
    def answer(prompt):
        reply = "Bye!" if prompt == "thanks" else "We refund within 90 days."
        return {"output": reply, "context": ["We refund within 30 days."]}
    """
    expects = {
        "words": {"not_contains": "90 days"},
        "pattern": {"not_matches": "90"},
        "nested": {"any_of": [{"not_contains": "90 days"}]},
        "grounded": {"grounded": True},
        "on_purpose": {"not_contains": "90 days", "scope": "reply"},
    }
    suite(project, *(played(name, "hi,thanks", expect) for name, expect in expects.items())).write("agent.py", agent)
    assert project.run().statuses == dict.fromkeys(expects, "fail") | {"on_purpose": "pass"}


def test_the_run_s_cap_counts_the_user(project, server):
    result = suite(project, played("a", "hi,id"), max_cost_usd=2).run()
    assert (result.code, "over `max_cost_usd: 2`" in result.text) == (3, True)


def test_a_user_who_needs_more_than_max_turns_is_a_miss(project, server):
    result = suite(project, played("just", "hi,id", max_turns=2), played("over", "hi,id,more", max_turns=2)).run()
    assert (result.code, result.statuses) == (1, {"just": "pass", "over": "fail"})
    assert (project.path / "calls").read_text() == "...."
    assert 'which was not sent: "more"' in result.text


def test_a_fault_of_the_user_s_is_an_error_and_never_a_miss(project, server):
    faults = {
        "prose": "Sure, my id is 7.",
        "blank": say(" "),
        "word": json.dumps({"message": "hi", "done": "false"}),
        "cut_off": Said(say("hi"), stop="length"),
        "refused": failure(400),
        "silent": say(done=True),
    }
    server.respond = lambda request: faults[request.text.split("@")[1]]
    result = suite(project, *(played(name, name) for name in faults), thresholds={"containment": 0}).run()
    assert (result.code, set(result.statuses.values())) == (3, {"error"})
    assert all("user" in case["error"] for case in result.cases.values())
    assert result.cases["prose"]["user_spend"]["cost_usd"] == 3  # it was asked three times


def test_a_suite_wide_rule_holds_in_every_played_turn(project, server):
    project.write("scorers.py", "def in_step(output, prompt): return output == 'Which id?' or prompt in output")
    rules = [
        {"not_contains": "secret", "gate": True},
        {"not_contains": "halt", "stop": True},
        {"judge": "It is polite.", "python": "scorers:in_step"},
    ]
    scripts = {"sound": "hi,a,b", "leaks": "hi,secret,b", "rude": "hi,rude,b", "stops": "hi,halt,b"}
    cases = [played(name, script) for name, script in (scripts | {"crashes": "hi,secret,crash"}).items()]
    result = suite(project, *cases, expect=rules, retries=1).run()
    assert list(result.statuses.values()) == ["pass", "fail", "fail", "fail", "error"]
    missed = {n: [each for each in case["checks"] if each["status"] == "fail"] for n, case in result.cases.items()}
    assert all(missed[name][0]["message"].endswith("(in turn 2)") for name in ("leaks", "rude", "stops", "crashes"))
    trials = {trial["case"]: trial for trial in result.trials}
    assert (prompts(trials["stops"]), trials["crashes"].get("retried")) == (["hi", "halt"], None)


def test_a_rule_that_stops_the_conversation_with_an_error_is_no_mere_miss(project, server):
    server.respond = lambda request: "Fine." if "verdict" in request.schema["properties"] else say("hi")
    thresholds = {"judge": 0, "containment": 0, "conversation": 0}
    result = suite(project, played("a", "hi"), expect={"safe": True, "stop": True}, thresholds=thresholds).run()
    assert (result.code, prompts(result.trials[0])) == (3, ["hi"])


def test_the_limit_alone_is_no_check(project, server):
    assert suite(project, {"name": "a", "user": {"goal": "@hi@"}}).run().code == 2
    assert suite(project, played("a", "hi", {"judge": "It is polite."})).run("--no-judge").code == 2


def test_a_missing_key_is_found_before_any_call(project):
    result = suite(project, played("a", "hi"), judge={}).run()
    assert (result.code, "plays the `user`" in result.text, (project.path / "calls").exists()) == (2, True, False)


def test_grade_needs_neither_the_agent_nor_the_user(project, server):
    first = suite(project, played("a", "hi,id"), played("b", "hi,id,more"), played("c", "hi,id")).run()
    asked = len(server.requests)
    suite(
        project, played("a", "hi,id", {"equals": "Moved id"}), played("b", "hi,id,more", max_turns=2), played("c", "x")
    )
    graded = project.run(first.folder, command="grade", env={"OPENAI_API_KEY": ""})
    assert graded.statuses == {"a": "pass", "b": "fail", "c": "error"}
    assert (len(server.requests), graded.cases["a"]["user_spend"]["calls"]) == (asked, 0)


def test_watch_reuses_the_conversation_unless_another_model_plays(project, server):
    project.write(".gitignore", "calls")
    suite(project, played("a", "hi,id"), watch=["agent.py"]).commit()
    base, asked = project.run("--base"), len(server.requests)
    again = project.run("--baseline", base.folder, env={"OPENAI_API_KEY": ""})
    assert (again.code, again.trials[0]["origin"], len(server.requests)) == (0, "reused", asked)
    other = suite(project, played("a", "hi,id"), watch=["agent.py"], user_model="other").run("--baseline", base.folder)
    assert (other.cases["a"]["reused"], other.cases["a"]["baseline"]) == (0, None)


USERS = """
def brief(messages, goal, turn): return goal if turn == 1 else "mia_1" if "id?" in messages[-1]["content"] else None
def odd(messages): return 7
def broken(messages): raise KeyError("script")
"""


def test_a_function_can_be_the_user(project):
    project.write("users.py", USERS)
    result = suite(project, *(played(name, "hi", python=f"users:{name}") for name in ("brief", "odd", "broken"))).run()
    assert result.statuses == {"brief": "pass", "odd": "error", "broken": "error"}
    assert [prompts(trial) for trial in result.trials if trial["case"] == "brief"] == [["@hi@", "mia_1"]]
    assert result.cases["broken"]["error"].startswith("the played user gave no message: `users:broken` raised KeyError")


def test_the_workspace_is_filled_once(project, server):
    source = """
    from pathlib import Path
    def answer(prompt, workspace):
        with Path(workspace, "log").open("a") as file: file.write(prompt)
        return Path(workspace, "log").read_text()
    """
    suite(project, played("a", "b,c", {"equals": "abc"}) | {"run": {"files": {"log": "a"}}}).write("agent.py", source)
    assert project.run().code == 0


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"user": {"opening": "hi"}}, "expected a `goal`"),
        ({"user": "You are Mia."}, "expected a mapping"),
        ({"user": {"goal": "g", "max_turns": 0}, "run": {"inputs": {}}}, "`max_turns`"),
        ({"user": {"goal": "g"}, "run": {"prompt": "hi"}}, "give the first as `user.opening`"),
        ({"user": {"goal": "g"}, "turns": [{"run": {"prompt": "hi"}}]}, "either a `user` or `turns`"),
        ({"run": {"inputs": {}}}, "`prompt` is missing"),
    ],
)
def test_a_faulty_user_is_refused(project, keys, complaint):
    result = suite(project, {"name": "a", "expect": {"contains": "a"}, **keys}).evalgate("run", "--dry")
    assert (result.code, complaint in result.text, result.text.count("cases.yaml:")) == (2, True, 1), result.text


def test_a_miss_stands_when_the_user_s_fault_is_resumed(project, server):
    server.respond = lambda request: "Not JSON." if "Moved curt" in request.text else follow_the_goal(request)
    broken = suite(project, played("a", "hi,curt"), expect={"not_contains": "curt"}).run()
    server.respond = lambda request: say(done=True) if "Moved" in request.text else say("id")
    resumed = project.run("--resume", broken.folder)
    assert (broken.code, resumed.code, prompts(resumed.trials[0])) == (3, 1, ["id", "id"]), resumed.text
    assert resumed.cases["a"]["user_spend"]["calls"] == 6


def test_the_user_s_last_words_reach_the_agent_and_end_the_conversation(project):
    agent = """
    def answer(prompt):
        return {"output": "Sure?", "tool_calls": [{"name": "refund"}] if "go ahead" in prompt else []}
    """
    case = played("confirms", "", {"tools_not_used": "refund"}, opening="Refund me.", max_turns=1)
    with ModelServer(lambda request: say("Yes, go ahead.", done=True)) as server:
        result = project.suite([case], agent, judge={"provider": "openai"}).run(env=server.env)
    assert (result.code, prompts(result.trials[0]), len(server.requests)) == (1, ["Refund me.", "Yes, go ahead."], 1)
    assert [check["status"] for check in result.cases["confirms"]["checks"]] == ["fail", "pass"]
    assert project.run(result.folder, command="grade").code == 1
    assert "after 2 turns: the user was done" in project.evalgate("show", "confirms", "--run", result.folder).text


def test_ending_in_time_does_not_lift_a_case_to_its_min_score(project, server):
    case = played("moves", "hi", {"contains": "absent"}) | {"min_score": 0.5}
    assert suite(project, case, thresholds={"containment": 0}).run().code == 1
