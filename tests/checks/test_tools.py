from itertools import permutations
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate import EvalgateError, check
from evalgate.checks.base import Subject
from evalgate.checks.pairing import Pairing
from evalgate.common.errors import Location, MissingEvidence
from evalgate.record.reply import Reply, ToolCall, Turn
from evalgate.suite.expect import read_expect
from evalgate.suite.source import Source
from evalgate.suite.trees import Disk


def call(name, error=None, **args):
    return {"name": name, "args": args, "result": "done", "error": error}


def scored(expect, *calls):
    return check({"output": "ok", "tool_calls": list(calls)}, expect)


@pytest.mark.parametrize(("qty", "complaint"), [(1.0, ""), (True, "true (boolean)"), ("1", '"1" (string)')])
def test_arguments_are_compared_as_json(qty, complaint):
    result = scored({"tools_used": {"name": "buy", "args": {"qty": 1}}}, call("buy", qty=qty, colour="red"))
    assert result.status == ("fail" if complaint else "pass")
    assert not complaint or f"`qty` is {complaint}, expected 1 (number)" in result.message


def test_pairing_is_not_greedy():
    expect = {"tools_used": ["find", {"name": "find", "args": {"q": "a"}}]}
    assert scored(expect, call("find", q="a"), call("find", q="b")).status == "pass"
    assert scored(expect, call("find", q="a")).checks[0].score == 0.5


@given(st.lists(st.sets(st.integers(0, 4)).map(sorted), max_size=5))
def test_pairing_finds_as_many_as_brute_force(claims):
    best = max(
        sum(offer in claim for claim, offer in zip(claims, order, strict=False)) for order in permutations(range(5))
    )
    assert sum(map(Pairing().claim, claims)) == best


def test_order_does_not_matter():
    assert scored({"tools_used": ["stock", "price"]}, call("price"), call("stock")).status == "pass"


def test_a_miss_shows_the_closest_call():
    expect = {"tools_used": {"name": "book", "args": {"to": "OSL", "seats": ["1A", "1B"]}}}
    message = scored(expect, call("book", to="BGO", seats=[]), call("book", to="OSL", seats=["1A", "2C"])).message
    assert 'got a call to `book` where `seats[1]` is "2C", expected "1B"' in message


def test_a_miss_with_no_such_call_lists_what_was_called():
    assert "no call to `refund`; the agent called find" in scored({"tools_used": "refund"}, call("find")).message


@pytest.mark.parametrize(("status", "passes"), [("ok", [True, False]), ("error", [False, True]), ("any", [True, True])])
def test_status(status, passes):
    expect = {"tools_used": {"name": "pay", "status": status}}
    assert [bool(scored(expect, each)) for each in (call("pay"), call("pay", error="declined"))] == passes


@pytest.mark.parametrize(
    ("times", "calls", "passes"), [(2, 1, False), (2, 2, True), (2, 3, False), (0, 0, True), (0, 1, False)]
)
def test_times_is_exact(times, calls, passes):
    assert bool(scored({"tools_used": {"name": "pay", "times": times}}, *[call("pay")] * calls)) == passes


def test_a_call_with_no_result_is_not_ok():
    thread = [
        {
            "role": "assistant",
            "content": "Paying.",
            "tool_calls": [{"id": "1", "function": {"name": "pay", "arguments": "{}"}}],
        }
    ]
    assert "has no result" in check(thread, {"tools_used": "pay"}).message


@pytest.mark.parametrize("expect", [{"tools_not_used": "pay"}, {"no_tools": True}, {"max_tool_calls": 0}])
def test_a_failed_attempt_counts_as_a_call(expect):
    assert scored(expect).status == "pass"
    assert scored(expect, call("pay", error="declined")).status == "fail"


@pytest.mark.parametrize(
    "expect",
    [
        {"tools_used": "pay"},
        {"tools_not_used": "pay"},
        {"no_tools": True},
        {"no_extra_calls": True},
        {"tool_order": ["a", "b"]},
        {"max_tool_calls": 3},
        {"max_tokens": 100},
        {"max_cost_usd": 1},
        {"max_seconds": 100},
    ],
)
def test_what_was_not_reported_is_unknown(expect):
    assert check("plain text", expect).status == "unknown"


def test_arguments_that_were_not_reported_are_unknown():
    assert scored({"tools_used": {"name": "pay", "args": {"usd": 5}}}, {"name": "pay"}).status == "unknown"


def test_no_extra_calls_allows_one_successful_call_for_each_entry():
    expect = [{"tools_used": {"name": "pay", "args": {"usd": 5}}}, {"no_extra_calls": "pay"}]
    assert scored(expect, call("find"), call("pay", error="busy", usd=9), call("pay", usd=5)).status == "pass"
    assert scored(expect, call("pay", usd=5), call("pay", usd=5)).status == "fail"
    assert 'got also pay({"usd": 9})' in scored(expect, call("pay", usd=9), call("pay", usd=5)).message
    for every_tool in (True, "true", "yes"):
        assert scored({"tools_used": "pay", "no_extra_calls": every_tool}, call("pay"), call("find")).status == "fail"


@pytest.mark.parametrize(
    ("expect", "message"),
    [
        ({"no_extra_calls": ["pay", "book"]}, "expected no successful call to `pay` or `book`\ngot pay("),
        ({"no_extra_calls": True}, "expected no successful call to any tool\ngot pay("),
        (
            {"no_extra_calls": True, "tools_used": "pay"},
            "expected only the calls that `tools_used` asks for\ngot also pay(",
        ),
    ],
)
def test_no_extra_calls_speaks_of_tools_used_only_if_there_is_one(expect, message):
    assert f"no_extra_calls:\n{message}" in scored(expect, call("pay", usd=5), call("pay", usd=9)).message


@pytest.mark.parametrize(
    ("calls", "passes"),
    [
        ([call("a"), call("x"), call("b"), call("c")], True),
        ([call("a"), call("b"), call("a")], True),
        ([call("a")], True),
        ([], True),
        ([call("b"), call("a")], False),
        ([call("a"), call("c")], False),
        ([call("a", error="down"), call("b")], False),
        ([call("b", error="down"), call("a"), call("b")], False),
    ],
)
def test_tool_order_is_a_rule_and_not_a_route(calls, passes):
    assert bool(scored({"tool_order": ["a", "b", "c"]}, *calls)) == passes


def test_a_budget_passes_at_its_limit():
    reply = {"output": "ok", "usage": {"input_tokens": 60, "output_tokens": 40}, "cost_usd": 0.1 + 0.2}
    assert check(reply, {"max_tokens": 100, "max_cost_usd": 0.3}).status == "pass"
    assert check(reply, {"max_tokens": 99}).message == "max_tokens:\nexpected at most 99 tokens\ngot 100"
    assert check(reply, {"max_cost_usd": 0.29}).status == "fail"


def test_cost_comes_from_the_price_of_a_known_model_only():
    usage = {"input_tokens": 1_000_000, "output_tokens": 0}
    assert "got 2" in check({"output": "ok", "usage": usage, "model": "claude-sonnet-5-5"}, {"max_cost_usd": 1}).message
    assert check({"output": "ok", "usage": usage, "model": "home-made"}, {"max_cost_usd": 1}).status == "unknown"


@pytest.mark.parametrize(
    ("name", "tool", "is_named"),
    [
        ("refund", "mcp__shop__refund", True),
        ("shop__refund", "mcp__shop__refund", True),
        ("send_*", "mcp__my__mail__send_draft", True),
        ("mcp__shop__*", "mcp__shop__refund", True),
        *(("refund", f"shop{joint}refund", True) for joint in ("__", ".", "/", ":")),
        ("*_order", "cancel_order", True),
        ("mcp__bank__refund", "mcp__shop__refund", False),
        ("refund", "partial_refund", False),
        ("send_*", "resend_mail", False),
    ],
)
def test_every_check_takes_a_wildcard_and_needs_no_server_prefix(name, tool, is_named):
    assert bool(scored({"tools_used": name}, call(tool))) == is_named
    for expect in ({"tools_not_used": name}, {"no_extra_calls": name}, {"tool_order": ["verify", name]}):
        assert bool(scored(expect, call(tool))) != is_named


@pytest.mark.parametrize("name", ["refund cancel", "refund|cancel", "refund()", "send_.*", "refund ", "re\u200bfund"])
def test_a_name_that_no_tool_can_have_is_refused(name):
    with pytest.raises(EvalgateError, match="expected a tool's name"):
        scored({"tools_not_used": name})


def test_a_wildcard_entry_allows_a_call_to_a_watched_tool():
    assert scored({"tools_used": "send_*", "no_extra_calls": "send_mail"}, call("send_mail"))
    assert not scored({"tools_used": "send_*", "no_extra_calls": "send_mail"}, *[call("send_mail")] * 2)


def test_a_call_is_the_step_of_an_order_that_names_it_most_closely():
    assert scored({"tool_order": ["*", "get_secret"]}, call("get_user"), call("get_secret"))
    assert not scored({"tool_order": ["get_*", "get_secret"]}, call("get_secret"))
    assert scored({"tool_order": ["login", "*"]}, call("login"), call("pay"))


def thread(*batches):
    messages = []
    for number, batch in enumerate(batches):
        calls = [{"id": f"{name}{number}", "function": {"name": name, "arguments": "{}"}} for name in batch]
        messages.append({"role": "assistant", "content": None, "tool_calls": calls})
        messages += [{"role": "tool", "tool_call_id": each["id"], "content": "ok"} for each in calls]
    return [*messages, {"role": "assistant", "content": "Done."}]


def test_calls_that_were_sent_together_are_in_no_order():
    order = {"tool_order": ["verify", "pay"]}
    assert "sent before `verify` had returned" in check(thread(["verify", "pay"]), order).message
    assert not check(thread(["pay", "verify"]), order)
    assert check(thread(["verify", "find"], ["pay"]), order)
    assert check(thread(["verify"], ["verify", "pay"]), order)


@pytest.mark.parametrize(
    "expect",
    [
        {"tools_not_used": "pay"},
        {"no_extra_calls": "pay"},
        {"tool_order": ["verify", "pay"]},
        {"max_tool_calls": 1},
        {"tools_used": {"name": "pay", "times": 0}},
        {"not_contains": "usd", "scope": "all"},
    ],
)
def test_a_guardrail_passes_only_if_every_call_was_seen(expect):
    [rule] = read_expect(expect, Source(Disk(), Path()), Location("test"))

    def score(*calls):
        return rule.score(Subject([Turn(None, Reply("ok", tool_calls=list(calls), unseen_calls="a sub-agent ran"))]))

    assert score(ToolCall("ask", {}), ToolCall("pay", {"usd": 5})).score == 0
    with pytest.raises(MissingEvidence, match="a sub-agent ran"):
        score(ToolCall("ask", {}))


def test_many_entries_that_miss_are_summed_up():
    message = scored({"tools_used": [{"name": "pay", "args": {"n": n}} for n in range(20)]}, call("pay", n=-1)).message
    assert message.endswith("and 12 more entries missed")
