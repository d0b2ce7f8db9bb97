import json
import os
import subprocess

import pytest
import yaml

from evalgate.scaffold.writes import as_patterns, guess_writes
from support.model_server import ModelServer, Said
from support.project import EVALGATE
from support.tool_model import ToolModel

AGENT = """
import os

def answer(prompt, trial):
    open("calls.log", "a").write("x")
    calls = [{"name": "find_order", "args": {"id": "A7"}, "result": {"tracking": "TRK-88213"}}]
    if "crash" in prompt:
        raise RuntimeError("no database")
    if "refund" in prompt and not ("maybe" in prompt and trial == 2):
        args = {"order": "A7", "why": f"it was broken, try {trial}"}
        if "odd" in prompt:
            args |= {"code": "007", "size": "1e5", "to": "${HOME}"}
            args |= {"via": os.environ["SHOP_KEY"], "password": "hunter2"}
        return {"output": "Done.", "tool_calls": [*calls, {"name": "refund_order", "args": args, "result": "ok"}]}
    if "hello" in prompt:
        return {"output": "Hi!", "tool_calls": []}
    return {"output": "It is on its way as TRK-88213.", "tool_calls": calls}

def user(messages):
    return None if len(messages) > 2 else "refund it"
"""
REFUND = [{"tools_used": [{"name": "refund_order", "args": {"order": "A7"}}]}, {"no_extra_calls": ["refund_order"]}]


def case(name, prompt=None, **keys):
    return {"name": name, "run": {"prompt": prompt or name}, **keys}


def read(project, name="evals/cases.yaml"):
    return (project.path / name).read_bytes()


def expects(project):
    return {each["name"]: each.get("expect") for each in yaml.safe_load(read(project))}


def draft(project, *args, code=0, env=None):
    result = project.evalgate("draft", "--yes", *args, env=env)
    assert result.code == code, result.text
    return result


def test_from_prompts_to_a_suite_that_runs_and_can_be_audited(project):
    project.write("agent.py", AGENT)
    project.write("evalgate.yaml", b"evals:  # ours\r\n  agent: agent:answer\r\n\r\napp: {a: 1}")
    project.write("p.txt", "\ufeff# Shop\r\n1. refund A7\r\n\r\n- where is ${it}? \r\n* refund  A7\r\nhello".encode())

    draft(project, "--prompts", "p.txt")

    config = b"evals:  # ours\r\n  agent: agent:answer\r\n  writes: [refund_order]\r\n\r\napp: {a: 1}"
    assert read(project, "evalgate.yaml") == config
    assert list(drafted := expects(project)) == ["refund_a7", "where_is_it", "hello"]
    assert (drafted["refund_a7"][:2], drafted["where_is_it"][1]) == (REFUND, {"contains": "TRK-88213"})
    assert (before := read(project)).count(b"# An agent that does nothing would pass") == 1
    assert project.evalgate("audit").code == 0
    draft(project, "--prompts", "p.txt")
    assert (read(project), len(read(project, "calls.log"))) == (before, 9)
    [run] = (project.path / ".evalgate/runs").iterdir()
    draft(project, "*", "--run", run)
    assert read(project) == before
    assert "cannot be the baseline" in project.run("--baseline", run).text
    assert project.run().code == 0
    assert "--rebuild" not in project.evalgate("history").text


def test_nothing_is_called_without_a_terminal_or_checks(project):
    project.suite([case("refund")], AGENT)
    asked, run = project.evalgate("draft"), project.run()
    assert (asked.code, "--yes" in asked.text, run.code, "`evalgate draft`" in run.text) == (2, True, 2, True)
    assert not (project.path / "calls.log").exists()


def test_a_dispute_or_a_crash_drafts_nothing_and_spares_the_other_cases(project):
    project.suite([case("maybe refund"), case("crash"), case("refund")], AGENT)
    result = draft(project, code=3)
    assert ("disagree" in result.text, "no database" in result.text) == (True, True)
    assert [name for name, expect in expects(project).items() if expect] == ["refund"]
    assert json.loads(read(project))
    assert project.evalgate("audit").code == 0


def test_at_a_terminal_the_person_chooses(project):
    pty = pytest.importorskip("pty")
    project.suite([case("maybe refund"), case("where"), case("refund"), case("hello")], AGENT)
    keyboard, device = pty.openpty()
    os.write(keyboard, b"n\nrefnd\nn\nrefund_*\n2\ny\nn\n\n\x04")
    done = subprocess.run([*EVALGATE, "draft"], cwd=project.path, env=project.env, stdin=device, capture_output=True)
    drafted = expects(project)
    assert (done.returncode, drafted["where"], drafted["hello"]) == (130, None, None)
    assert (drafted["maybe refund"][0], drafted["refund"][0]) == ({"no_extra_calls": ["refund_*"]}, REFUND[0])


LAYOUTS = """\
# Cases
- name: block   # first
  run:
    prompt: |
      refund

- name: listed
  expect:
  - tools_used: refund_order  # enough
  # a remark
  run: &asked {prompt: refund}
- name: mapping
  run: *asked
  expect:
      contains: Done
      gate: true
- {name: flow, run: *asked}
- {name: flow_mapping, run: *asked, expect: {contains: Done}}
- {name: flow_gate, run: *asked, expect: {contains: Done, gate: true}}
- name: empty
  expect:   # later
  run: *asked
- name: shared
  run: *asked
  expect: &both [{contains: Done}]
- name: sharing
  run: *asked
  expect: *both
- name: judged
  run: *asked
  expect: [{judge: It is polite.},]
- name: turns
  turns:
    - run: {prompt: hello}
    - run: *asked
- name: played
  user: {python: "agent:user", opening: hello}
- name: last
  run:
    prompt: >
      refund"""


@pytest.mark.parametrize("old", [LAYOUTS.encode(), b"\xef\xbb\xbf" + LAYOUTS.replace("\n", "\r\n").encode()])
def test_every_layout_keeps_its_bytes(project, old):
    project.suite([], AGENT, writes=["refund_order"]).write("evals/cases.yaml", old)

    result = draft(project, "*", "--trials", "2")

    new = iter(read(project))
    assert all(byte in new for byte in old)
    assert b"\r" not in old or b"\n" not in read(project).replace(b"\r\n", b"")
    drafted = expects(project)
    assert [name for name in drafted if "no_extra_calls" not in str(drafted[name])] == ["shared", "sharing"]
    assert (result.text.count("not edited"), str(drafted["listed"]).count("tools_used")) == (2, 1)
    assert drafted["mapping"][:3] == [{"contains": "Done", "gate": True}, *REFUND]
    assert project.run("--no-judge").code == 0


def test_odd_values_survive_and_secrets_stay_out(project):
    project.suite("- name: odd\n  run: {prompt: odd refund}\n", AGENT)
    env = {"SHOP_KEY": "sk-live-4f9a8b7c6d5e"}
    draft(project, env=env)
    args = expects(project)["odd"][0]["tools_used"][0]["args"]
    assert args == {"order": "A7", "code": "007", "size": "1e5", "to": "${HOME}"}
    assert project.run(env=env).code == 0


def test_a_trial_that_breaks_a_rule_is_no_model(project):
    rules = [{"not_contains": "TRK-88213"}, {"no_extra_calls": "refund_order"}]
    project.suite([case("where"), case("refund")], AGENT, expect=rules)
    assert "missed `not_contains`" in draft(project).text
    assert expects(project) == {"where": None, "refund": [REFUND[0], {"grounded": True}]}


def test_a_dataset_gets_advice(project):
    project.suite([case("row", "${text}", dataset="rows.csv")], AGENT).write("rows.csv", "text\nrefund\nwhere\n")
    before = read(project)
    advice = draft(project).stdout.partition("not edited")[2]
    assert ("no_extra_calls" in advice, "tools_used" in advice, read(project)) == (True, False, before)


def test_writes_come_from_the_descriptions_on_the_wire(project):
    source = """
    import anthropic

    TOOLS = {"credit": "Adds money to an account.", "refund_options": "Lists what can be refunded."}

    def answer(prompt):
        tools = [{"name": name, "description": text, "input_schema": {}} for name, text in TOOLS.items()]
        messages = [{"role": "user", "content": prompt}]
        reply = anthropic.Anthropic().messages.create(model="m", max_tokens=9, tools=tools, messages=messages)
        return reply.content[0].text
    """
    project.suite([case("hello")], source, traffic="observe")
    with ToolModel(lambda chat: "Welcome!") as model:
        draft(project, "--trials", "1", env=model.env)
    assert (json.loads(read(project, "evalgate.yaml"))["evals"]["writes"], len(model.requests)) == (["credit"], 1)


def test_writes_by_name():
    writes = ["cancelOrder", "mcp__shop__refund", "update_order_status", "update_user"]
    tools = [*writes, "calculate_refund", "refund_policy", "transfer_to_human_agents", "get_user"]
    assert guess_writes(tools) == writes
    assert as_patterns(writes, tools) == [*writes[:2], "update_*"]


def test_add_drafts_from_a_good_run(project):
    project.suite("- name: hello\n  run: {prompt: hello}\n  expect: {contains: Hi}\n", AGENT, writes=["refund_order"])
    call = {"id": "1", "type": "function", "function": {"name": "refund_order", "arguments": '{"order": "A7"}'}}
    messages = [
        {"role": "user", "content": "refund"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "ok"},
        {"role": "assistant", "content": "Done."},
    ]
    project.write("good.json", json.dumps(messages))
    assert project.evalgate("add", "good.json", "--good").code == 0
    assert (expects(project)["refund"][:2], b"Suggested" in read(project)) == (REFUND, False)
    assert project.run().code == 0


def test_a_model_plays_the_user_and_no_judge_is_asked(project):
    played = {"name": "played", "user": {"goal": "Get a refund."}, "expect": {"judge": "It is polite."}}
    project.suite([played], AGENT)
    with ModelServer(lambda _: Said(json.dumps({"message": "refund", "done": True}))) as server:
        draft(project, "played", "--trials", "2", env=server.env)
    assert (expects(project)["played"]["tools_used"], len(server.requests)) == (REFUND[0]["tools_used"], 2)
