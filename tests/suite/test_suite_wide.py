"""The config's own `expect`, which holds in every turn of every case."""

import json

import pytest

from evalgate import check

AGENT = """
def answer(prompt):
    calls = [{"name": word[1:], "args": {}, "result": "ok"} for word in prompt.split() if word[0] == "@"]
    return {"output": prompt, "tool_calls": calls}
"""
RULES = [{"not_contains": "secret", "label": "discreet", "gate": True}, {"tool_order": ["verify", "pay"]}]


def talk(name, *prompts, **keys):
    return {"name": name, "turns": [{"run": {"prompt": prompt}} for prompt in prompts], **keys}


def misses(case):
    return [(each["check"], each["turn"], each["file"]) for each in case["checks"] if each["status"] == "fail"]


def test_a_rule_holds_in_every_turn_and_an_order_across_them(project):
    cases = [
        talk("sound", "@verify", "@pay"),
        talk("leaks", "hi", "a secret", "bye"),
        talk("hasty", "@pay", "@verify"),
        talk("excused", "a secret", "bye", **{"except": "discreet"}),
        {"name": "single", "run": {"prompt": "secret"}, "expect": {"contains": "secret"}},
    ]
    result = project.suite(cases, AGENT, expect=RULES).run()
    assert result.code == 1
    assert {name: misses(case) for name, case in result.cases.items()} == {
        "sound": [],
        "leaks": [("not_contains", 2, "evalgate.yaml")],
        "hasty": [("tool_order", None, "evalgate.yaml")],
        "excused": [],
        "single": [("not_contains", None, "evalgate.yaml")],
    }


@pytest.mark.parametrize(("prompt", "code"), [("hi", 0), ("secret", 1)])
def test_quarantine_excuses_a_case_s_own_misses_but_not_the_suite_s_gate(project, prompt, code):
    quarantined = talk("shaky", prompt, expect={"contains": "never"}, quarantine={"until": "2999-01-01", "reason": "r"})
    assert project.suite([talk("sound", "hi"), quarantined], AGENT, expect=RULES).run().code == code


@pytest.mark.parametrize(
    ("rules", "left_out", "complaint"),
    [
        (RULES, "discrete", "no suite-wide rule has the label `discrete`; did you mean `discreet`?"),
        (RULES[1:], "tool_order", "give the rule a `label`"),
        (RULES[:1], "discreet", "has no check"),
        ([{"not_contain": "a", "label": "a"}], "a", "evalgate.yaml:6:5: unknown key `not_contain`"),
        ([{"tools_not_used": "refund cancel"}], [], "expected a tool's name"),
    ],
)
def test_a_fault_is_reported_once(problems, rules, left_out, complaint):
    [problem] = problems([talk("a", "hi", "bye", **{"except": left_out})], expect=rules)
    assert complaint in problem


def test_the_config_s_tools_admit_any_name_and_a_wildcard_must_match_one(load, problems):
    tools = ["Search the web", "mcp__shop__refund"]
    assert load([talk("a", "hi")], expect={"tools_not_used": ["Search the web", "ref*"]}, tools=tools).cases
    [problem] = problems([talk("a", "hi")], expect={"tools_not_used": "send_*"}, tools=tools)
    assert "`send_*` is not among the config's `tools`" in problem


def recording(*texts):
    """The two sides in turn. A word that starts with `@` is a call."""
    messages = []
    for number, text in enumerate(texts):
        if number % 2 and text.startswith("@"):
            call = {"id": str(number), "function": {"name": text[1:], "arguments": "{}"}}
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": str(number), "content": "ok"})
        messages.append({"role": "assistant" if number % 2 else "user", "content": text})
    return messages


def test_a_rule_holds_for_each_reply_of_a_recorded_conversation(project):
    runs = {
        "sound": recording("my secret", "@verify", "go on", "@pay", "thanks"),
        "leaks": recording("hi", "hello", "tell me", "a secret", "oh", "bye"),
    }
    project.write("runs.jsonl", "\n".join(json.dumps({"case": name, "messages": run}) for name, run in runs.items()))
    rules = [*RULES, {"max_tool_calls": 1}]
    result = project.suite([{"name": name} for name in runs], agent={"transcripts": "runs.jsonl"}, expect=rules).run()
    assert result.statuses == {"sound": "pass", "leaks": "fail"}
    assert result.cases["leaks"]["checks"][0]["message"].endswith('got "a secret"\n(in turn 2)')


def said(role, text):
    return {"role": role, "content": text}


@pytest.mark.parametrize(
    ("opening", "number"),
    [
        ([said("user", "hi"), said("user", "anyone?"), said("assistant", "hello")], 2),
        ([said("assistant", "welcome"), *recording("hi", "hello")], 3),
        ([*recording("hi", "@verify")[:-1], *recording("well?", "hello")], 2),
        ([*recording("hi", "hello"), *recording("look", "@verify")[:-1]], 2),
    ],
    ids=["two user messages in a row", "the assistant opens", "only tool calls at first", "only tool calls later"],
)
def test_show_and_a_check_give_a_turn_the_same_number(project, opening, number):
    messages = [*opening, *recording("tell me", "a secret", "oh", "bye")]
    project.write("runs.jsonl", json.dumps({"case": "leaks", "messages": messages}))
    result = project.suite([{"name": "leaks"}], agent={"transcripts": "runs.jsonl"}, expect=RULES[0]).run()
    assert result.cases["leaks"]["checks"][0]["message"].endswith(f"(in turn {number})")
    shown = project.evalgate("show", "leaks", "--run", result.folder).stdout
    assert "a secret" in shown.split(f"  turn {number}\n")[1].split(f"  turn {number + 1}\n")[0]
    assert f"  turn {number + 2}\n" not in shown


def test_the_rules_hold_in_a_test_too(project, monkeypatch):
    monkeypatch.chdir(project.suite([], expect=RULES[0]).path)
    assert "discreet" in check("a secret", {"contains": "a"}).message


def test_a_guardrail_reads_all_that_the_agent_said_unless_its_scope_is_narrowed(project):
    cases = [
        talk("early", "a secret", "bye", expect={"not_matches": "s.cret"}),
        talk("meant", "a secret", "bye", expect={"not_contains": "secret", "scope": "reply"}),
        talk("demand", "a secret", "bye", expect={"contains": "secret"}),
    ]
    assert project.suite(cases).run().statuses == {"early": "fail", "meant": "pass", "demand": "fail"}
