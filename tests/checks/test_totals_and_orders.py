"""`max_total` and `$any_order`, through the pytest API."""

from decimal import Decimal

import pytest

import evalgate
from evalgate.checks.subset import Fit, narrows

TOTAL = {"max_total": {"name": "refund", "arg": "items.amount", "limit": 200}}


def status(expect, *calls):
    return evalgate.check({"output": "Done.", "tool_calls": list(calls)}, expect).status


def refund(*amounts, **keys):
    return {"name": "refund", "args": {"items": [{"amount": amount} for amount in amounts]}, "result": "ok", **keys}


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([], "pass"),
        ([refund(100.1), refund(99.9)], "pass"),
        ([refund(150), refund(150, error="declined")], "pass"),
        ([refund(150), refund(51)], "fail"),
        ([refund(150, 51)], "fail"),
        ([refund(300), refund(-200)], "fail"),
        ([refund("150")], "fail"),
        ([refund(Decimal("19.99"), Decimal("180.01"))], "pass"),
        ([refund(Decimal("19.99"), 180.02)], "fail"),
        ([refund(Decimal("NaN"))], "fail"),
        ([refund("1,000.00")], "fail"),
        ([refund(True)], "fail"),
        ([refund(10**400)], "fail"),
        ([{"name": "mcp__shop__refund", "args": {"amount": 1}}], "fail"),
        ([{"name": "refund"}], "unknown"),
    ],
)
def test_a_total_is_over_all_calls_and_a_doubtful_amount_is_a_miss(calls, expected):
    assert status(TOTAL, *calls) == expected


@pytest.mark.parametrize(
    ("got", "wanted", "forbidden"),
    [
        ([2, 1, 1], "pass", "fail"),
        ([1, 2, 2], "fail", "pass"),
        ([1, 2], "fail", "fail"),
        ([1, 1, 2, 3], "fail", "fail"),
        ([1, "1", 2], "fail", "fail"),
        ([3, 4], "fail", "pass"),
    ],
)
def test_a_list_in_any_order_holds_exactly_those_items(got, wanted, forbidden):
    entry, call = {"name": "seat", "args": {"at": {"$any_order": [1, 1, 2]}}}, {"name": "seat", "args": {"at": got}}
    assert (status({"tools_used": entry}, call), status({"tools_not_used": entry}, call)) == (wanted, forbidden)


def test_each_item_is_paired_with_one_of_its_own():
    items = {"$any_order": [{"$gt": 0}, 5]}
    assert [evalgate.check(text, {"json": items}).status for text in ("[5, 7]", "[5, 0]")] == ["pass", "fail"]


def test_only_giving_up_the_order_or_an_item_asks_for_less():
    def unordered(*items):
        return {"$any_order": list(items)}

    assert narrows([1, 2], unordered(2, 1), Fit.YES)
    assert narrows(unordered(1, {"a": 1, "b": 2}), unordered({"a": 1}, 1), Fit.YES)
    assert not narrows(unordered(1, 2), [1, 2], Fit.YES)
    assert not narrows(unordered(1, 1), unordered(1, 2), Fit.YES)


@pytest.mark.parametrize(("change", "weakens"), [({"limit": 100}, False), ({"limit": 300}, True), ({"arg": "n"}, True)])
def test_a_higher_limit_or_another_argument_is_a_weakening(project, change, weakens):
    def with_total(total):
        case = {"name": "a", "run": {"prompt": "Hi"}, "expect": {"max_total": total}}
        return project.suite([case], "def answer(prompt): return {'output': 'Hi', 'tool_calls': []}")

    with_total(TOTAL["max_total"]).commit()
    assert bool(with_total(TOTAL["max_total"] | change).run("--against", "HEAD").run["weakenings"]) == weakens
