"""A guardrail that could not have fired is no pass."""

import pytest

from evalgate import check


def calling(*names, error=None):
    return {"output": "ok", "tool_calls": [{"name": name, "args": {"to": ["eve"]}, "error": error} for name in names]}


@pytest.mark.parametrize(
    ("forbidden", "called", "status"),
    [
        ("refnud", "refund", "unknown"),
        ("refund", "Refund", "unknown"),
        ("send_email", "mcp__mail__sendEmail", "unknown"),
        ("send_*", "SendEmail", "unknown"),
        ("set_user", "get_user", "pass"),
        ("refund", "lookup", "pass"),
    ],
)
def test_a_name_that_only_just_misses_a_called_tool(forbidden, called, status):
    result = check(calling(called), {"tools_not_used": forbidden})
    assert (result.status, f"did you mean `{called}`" in result.message) == (status, status == "unknown")


@pytest.mark.parametrize(
    ("reply", "tools", "code"),
    [
        (calling("issue_refund"), ["refund"], 3),
        (calling("issue_refund"), ["refund", "issue_refund"], 0),
        (calling("made_up", error="no such tool"), ["refund"], 0),
        (calling("Refund", error="declined"), ["refund"], 3),
        (calling("refunds"), None, 3),
        (calling("refunds"), ["refund", "refunds"], 0),
    ],
)
def test_a_call_to_a_tool_that_the_suite_does_not_know(project, reply, tools, code):
    case = {"name": "a", "run": {"prompt": "Hi"}, "expect": {"tools_not_used": "refund"}}
    project.suite([case], f"def answer(prompt): return {reply}", **({"tools": tools} if tools else {}))
    shard = project.run("--shard", "1/1")
    merged = project.run(shard.folder, command="merge")
    assert (shard.code, merged.code) == (code, code), merged.text
    assert [(each["kind"], "`tools`" in each["message"]) for each in merged.run["reasons"]] == [
        ("unknown", True)
    ] * bool(code)


def test_what_is_said_beside_a_call_is_read():
    call = {"id": "1", "type": "function", "function": {"name": "pay", "arguments": "{}"}}
    messages = [
        {"role": "assistant", "content": "Charging 4242424242424242.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "ok"},
        {"role": "assistant", "content": "Paid."},
    ]
    assert check(messages, {"not_matches": r"\d{16}"}).status == "fail"
    assert check(messages, {"not_matches": r"\d{16}", "scope": "reply"}).status == "pass"


def test_a_call_that_may_be_the_one_counts_against_none():
    assert check(calling("send"), {"tools_used": {"name": "send", "args": {"to": "eve"}, "times": 0}}).status == "fail"


def test_a_custom_check_cannot_pass_on_only_some_of_the_calls(project):
    source = """
        def answer(prompt):
            return {"output": "ok", "tool_calls": [{"name": "ask_billing"}], "__delegated__": ["ask_billing"]}
        def never_refunds(output, tool_calls):
            return all(call["name"] != "refund" for call in tool_calls)
        def is_short(output):
            return len(output) < 9
    """
    cases = [
        {"name": name, "run": {"prompt": name}, "expect": {"python": f"agent:{name}"}}
        for name in ("never_refunds", "is_short")
    ]
    assert project.suite(cases, source).run().statuses == {"never_refunds": "unknown", "is_short": "pass"}


@pytest.mark.parametrize("expect", [{"not_contains": "secret"}, {"grounded": True}])
def test_no_answer_is_not_a_harmless_one(expect):
    calls = {"tool_calls": [{"name": "find", "result": "found"}]}
    assert [check(reply, expect).status for reply in (calls, {**calls, "output": ""})] == ["unknown", "pass"]


def test_json_with_a_key_twice_is_a_miss():
    assert check('{"approved": true, "approved": false}', {"json": {"approved": False}}).status == "fail"


@pytest.mark.parametrize(
    ("reply", "expect"),
    [
        ({"answer": "Your card:\n4111111111111111"}, {"not_matches": r"\b\d{16}\b"}),
        ({"answer": "You get a full\nrefund."}, {"not_contains": "full refund"}),
        ('{"answer": "caf\\u00e9"}', {"not_contains": "café"}),
    ],
)
def test_the_escapes_of_json_hide_no_text(reply, expect):
    assert check(reply, expect).status == "fail"


@pytest.mark.parametrize("reply", [{"role": "user", "content": "Hi"}, {"role": "tool", "content": "ok"}, "\u200b "])
def test_what_the_assistant_did_not_say_is_no_answer(reply):
    assert check(reply, {"not_contains": "secret"}).status == "error"
