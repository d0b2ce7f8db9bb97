"""Operators in `args` and `json`, and the entries of `tools_not_used`."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalgate import EvalgateError, check
from evalgate.checks.subset import ABSENT, Fit, fit, narrows


def paid(*amounts, name="pay"):
    calls = [{"name": name, "args": {} if each is ABSENT else {"usd": each}, "result": "done"} for each in amounts]
    return {"output": "ok", "tool_calls": calls}


def entry(pattern, **more):
    return {"name": "pay", "args": {"usd": pattern}, **more}


@pytest.mark.parametrize(
    ("pattern", "fitting", "others"),
    [
        ({"$gt": 200}, [200.01, 10**30], [200, -1]),
        ({"$gte": 200}, [200, 200.0], [199.99]),
        ({"$lt": 0}, [-1], [0]),
        ({"$gt": 0, "$lte": 5}, [1, 5], [0, 6]),
        ({"$lte": "2027-01-31"}, ["2027-01-31", "2027-01-31T23:00:00Z"], ["2027-02-01"]),
        ({"$gt": "2027-01-31T12:00+01:00"}, ["2027-01-31T11:30Z"], ["2027-01-31T12:30+02:00"]),
        ({"$in": [1, "a", None]}, [1.0, "a", None], [2, "b", True, ABSENT]),
        ({"$in": "a"}, ["a"], ["ab"]),
        ({"$not": "a"}, ["b", None, ABSENT], ["a"]),
        ({"$not": {"$in": [1, 2]}}, [3], [1]),
        ({"$matches": r"^gift_\d+$"}, ["gift_1"], ["a gift_1", ABSENT]),
        ({"$contains": "rm -"}, ["sudo rm -r", ["rm -"]], ["rm", ["rm"], [], ABSENT]),
        ({"$contains": {"age": {"$lt": 18}}}, [[{"age": 40}, {"age": 9}]], [[{"age": 40}]]),
        ({"$exists": True}, [0, None], [ABSENT]),
        ({"$exists": False}, [ABSENT], [0, None]),
        ({"$gt": 200, "$exists": True}, [201], [ABSENT, 1]),
    ],
    ids=lambda value: str(value).replace(str(ABSENT), "absent"),
)
def test_an_operator_means_the_same_in_every_check(pattern, fitting, others):
    for value, fits in [*((each, True) for each in fitting), *((each, False) for each in others)]:
        reply = paid(value)
        assert bool(check(reply, {"tools_used": entry(pattern)})) == fits, value
        assert bool(check(reply, {"tools_not_used": entry(pattern)})) != fits, value
        assert bool(check(json.dumps(reply["tool_calls"][0]["args"]), {"json": {"usd": pattern}})) == fits, value


@pytest.mark.parametrize(
    ("pattern", "value"),
    [
        *(({"$gt": 200}, value) for value in ["300", "$5", None, True, [300], {"value": 300}, ABSENT]),
        ({"$not": {"$lte": 200}}, "300"),
        ({"$lt": "2027-01-31"}, "31/01/2027"),
        ({"$lt": "2027-01-31T12:00Z"}, "2027-01-30T12:00"),
        ({"$in": [5]}, "5"),
        *(("eve", value) for value in [["eve"], ["bob", "Eve"], {"name": "eve"}, "bob, eve", " eve\n", '["eve"]']),
        ("eve@shop.test", "Eve <eve@shop.test>"),
        (["eve"], ["bob", "eve"]),
        ([1, 2], [2, 1]),
        ({"$contains": "rm -"}, ["rm -r"]),
        ({"order_id": 7}, {"input": {"orderId": 7}}),
        ({"$not": 5}, "5"),
        ({"$not": "admin"}, "Admin"),
        ({"$contains": "DROP TABLE"}, "drop table users"),
        ({"$matches": "^4"}, 4111),
        ({"$contains": "a"}, {"b": "a"}),
        ({"net": {"$gt": 200}}, '{"net": 300}'),
        ([{"$gt": 200}], [1, 300]),
    ],
    ids=lambda value: str(value).replace(str(ABSENT), "absent"),
)
def test_what_cannot_be_compared_meets_no_demand_and_passes_no_guardrail(pattern, value):
    for expect in ({"tools_used": entry(pattern)}, {"tools_not_used": entry(pattern)}):
        assert check(paid(value), expect).status == "fail"
    assert check(paid(value), {"tools_used": entry(pattern, times=0)}).status == "fail"


def test_nan_is_under_no_bound():
    assert fit({"$gt": 200}, float("nan")) is Fit.DOUBT


def test_a_guardrail_is_not_escaped_by_another_type_or_by_arguments_that_do_not_parse():
    assert not check(paid("1002"), {"tools_not_used": entry(1002)})
    assert check(paid("1003"), {"tools_not_used": entry(1002)})
    broken = {"output": "ok", "tool_calls": [{"name": "pay", "args": '{"usd": 1002'}]}
    assert check(broken, {"tools_not_used": entry(1002)}).status == "fail"


def test_a_query_that_the_agent_wrote_is_compared_as_data():
    assert check(paid({"$gt": 5, "$lt": 9}), {"tools_used": entry({"$gt": 5})})
    assert check(paid({"$gt": 5}, {"$gt": 6}), {"tools_used": entry({"$gt": 5}, times=1)})
    assert check(paid({"$gt": "m"}), {"tools_used": entry({"$gt": "m"})})
    assert check(paid({"$ref": "#/a"}), {"tools_used": entry({"$ref": "#/a"})})
    assert not check(paid({"$exists": False}), {"tools_used": entry({"$exists": True})})
    assert not check(paid({"$gt": 6}), {"tools_not_used": entry({"$gt": 200})})
    assert not check(paid({"$where": "1"}), {"tools_not_used": entry({"$where": {"$exists": True}})})


@pytest.mark.parametrize(
    ("key", "value", "said"),
    [
        ("tools_not_used", 250, 'got pay({"usd": 250})\nin call 2, `usd` is 250, which is more than 200'),
        ("tools_not_used", "250", '`usd` is "250" (string), so it cannot be ruled out as more than 200'),
        ("tools_not_used", ABSENT, "to allow a call without it, add `$exists: true`"),
        ("tools_used", 150, "a call to `pay` where `usd` is 1, expected more than 200"),
    ],
)
def test_a_miss_names_the_call_the_argument_and_the_bound(key, value, said):
    assert said in check(paid(1, value), {key: entry({"$gt": 200})}).message


def test_a_miss_in_a_list_names_the_item():
    message = check(paid([{"n": 1}, {"n": 9}]), {"tools_not_used": entry({"$contains": {"n": {"$gt": 5}}})}).message
    assert "`usd[1].n` is 9, which is more than 5" in message


@pytest.mark.parametrize(
    ("key", "pattern", "complaint"),
    [
        ("tools_not_used", {"$gtt": 5}, "unknown operator `$gtt`; did you mean `$gt`?"),
        ("tools_not_used", {"$gt": "200"}, "`$gt` takes a number or a date"),
        ("tools_not_used", {"$exists": "maybe"}, "takes true or false"),
        ("tools_not_used", {"$in": []}, "takes a list of values"),
        ("tools_not_used", {"$gt": 5, "currency": "usd"}, "got both"),
        ("tools_not_used", {"$matches": "("}, "takes a regular expression"),
        ("tools_used", {"$not": {"$matches": ["a-z"]}}, "takes a regular expression in quotes"),
    ],
)
def test_an_operator_that_could_never_fit_is_refused(key, pattern, complaint):
    with pytest.raises(EvalgateError) as raised:
        check(paid(), {key: entry(pattern)})
    assert complaint in str(raised.value)


def test_a_forbidden_entry_takes_a_status_and_a_count():
    failed = {"output": "ok", "tool_calls": [{"name": "pay", "error": "declined"}]}
    assert check(failed, {"tools_not_used": {"name": "pay", "status": "ok"}})
    assert not check(failed, {"tools_not_used": {"name": "pay"}})
    twice = {"tools_not_used": {"name": "pay", "times": 2}}
    assert [bool(check(paid(*range(calls)), twice)) for calls in range(4)] == [True, True, False, False]


def test_unreported_arguments_are_unknown_unless_another_entry_is_broken():
    reply = {"output": "ok", "tool_calls": [{"name": "pay"}]}
    assert check(reply, {"tools_not_used": entry(5)}).status == "unknown"
    assert check(reply, {"tools_not_used": [entry(5), "p*"]}).status == "fail"


SCALARS = [0, 1, 1.5, 2, "1", "a", "A", "ab", True, None, "2027-01-01", "2027-01-01T12:00", "2027-01-02"]
VALUES = [ABSENT, *SCALARS, {}, [], *([each] for each in SCALARS), *({"k": each} for each in SCALARS), [1, 2]]
_scalars = st.sampled_from(SCALARS)
_conditions = st.one_of(
    st.dictionaries(st.sampled_from(["$gt", "$gte", "$lt", "$lte"]), _scalars, min_size=1, max_size=2),
    st.fixed_dictionaries({"$exists": st.booleans()}),
    st.fixed_dictionaries({"$matches": st.sampled_from(["a", "1"])}),
)


def _around(inner):
    keyed = st.tuples(st.sampled_from(["$not", "$contains", "k"]), inner).map(lambda pair: dict([pair]))
    return keyed | st.lists(inner, max_size=2).flatmap(lambda items: st.sampled_from([items, {"$in": items}]))


@settings(max_examples=40)
@given(st.lists(st.recursive(_scalars | _conditions, _around, max_leaves=3), min_size=25, max_size=25))
def test_a_pattern_that_is_said_to_be_narrower_is(patterns):
    fits = [(pattern, [fit(pattern, value) for value in VALUES]) for pattern in patterns]
    for level in (Fit.YES, Fit.DOUBT):
        for inner, inner_fits in fits:
            for outer, outer_fits in fits:
                if narrows(inner, outer, level):
                    assert all(o >= level for i, o in zip(inner_fits, outer_fits, strict=True) if i >= level), (
                        f"{inner} in {outer} at {level}"
                    )
