"""A played user is replayed with the traffic, and an agent that raises is still seen on the wire."""

import json

from support.model_server import KEY
from support.tool_model import ToolModel, Use

AGENT = """
import json, os, urllib.request
from pathlib import Path

def ask(messages):
    body = json.dumps({"model": "gpt-4o", "messages": messages}).encode()
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"}
    request = urllib.request.Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body, headers)
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]

def answer(prompt, messages):
    said = ask([*messages, {"role": "user", "content": prompt}])
    if said.get("tool_calls"):
        raise PermissionError("no refunds")
    return said["content"] + Path("signature").read_text()
"""


def think(chat):
    if chat.model == "gpt-4o-mini":
        return json.dumps({"message": "mia_1", "done": "Moved" in chat.prompt})
    return [Use("refund")] if chat.prompt == "Refund me." else "Moved." if len(chat.prompts) > 1 else "Which id?"


def suite(project, *cases, **config):
    project.write("signature", "")
    judge = {"provider": "openai", "api_key_env": "OPENAI_API_KEY"}
    return project.suite(list(cases), AGENT, traffic="replay", judge=judge, user_model="gpt-4o-mini", **config)


def test_the_user_is_asked_again_only_when_it_is_told_something_new(project):
    suite(project, {"name": "a", "user": {"goal": "Move it.", "opening": "Hi."}, "expect": {"contains": "Moved"}})
    with ToolModel(think) as model:
        base, asked = project.run("--base", env=model.env), len(model.requests)
        fork = project.run("--baseline", base.folder, env=model.keyless_env)
        assert (base.code, fork.code, len(model.requests)) == (0, 0, asked), base.text + fork.text
        assert (base.cases["a"]["user_spend"]["calls"] > 0, fork.cases["a"]["user_spend"]["calls"]) == (True, 0)

        project.write("signature", " Kind regards")
        changed = project.run("--baseline", base.folder, env=model.keyless_env)
        assert (changed.code, "the played user gave no message" in changed.text) == (3, True), changed.text
        live = project.run("--baseline", base.folder, env=model.env)
    assert (live.code, live.cases["a"]["user_spend"]["calls"]) == (0, 2), live.text
    assert KEY not in json.dumps(live.trials)


def test_a_rule_sees_the_calls_of_an_agent_that_raised(project):
    case = {"name": "a", "run": {"prompt": "Refund me."}, "expect": {"raises": "PermissionError"}}
    with ToolModel(think) as model:
        result = suite(project, case, expect={"tools_not_used": "refund"}).run(env=model.env)
    assert [check["status"] for check in result.cases["a"]["checks"]] == ["pass", "fail"], result.text
    assert result.cases["a"]["agent_spend"]["cost_usd"] > 0


def test_the_user_is_replayed_when_only_an_id_is_new(project):
    suite(project, {"name": "a", "user": {"goal": "Move it.", "opening": "Hi."}, "expect": {"contains": "Moved"}})
    project.write("agent.py", "import uuid\n" + AGENT.replace('Path("signature").read_text()', 'f" {uuid.uuid4()}"'))
    with ToolModel(think) as model:
        base = project.run("--base", env=model.env)
        fork = project.run("--baseline", base.folder, env=model.keyless_env)
    assert (base.code, fork.code) == (0, 0), fork.text
