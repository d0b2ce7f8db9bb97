from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate import check
from evalgate.checks.pairing import Pairing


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
