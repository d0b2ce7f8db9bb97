"""`any_of` and `raises`."""

import json

import pytest

from evalgate import EvalgateError, check


def called(*names, output="ok"):
    return {"output": output, "tool_calls": [{"name": name, "args": {}, "result": "done"} for name in names]}


MOVE_OR_HAND_OVER = {"any_of": [{"tools_used": "move", "contains": "moved"}, {"tools_used": "transfer"}]}


def test_every_check_of_one_alternative_has_to_pass():
    assert check(called("move", output="Moved."), MOVE_OR_HAND_OVER)
    assert check(called("transfer"), MOVE_OR_HAND_OVER)
    assert check(called("move"), MOVE_OR_HAND_OVER).message == (
        "any_of:\nexpected one of 2 alternatives to hold, got none:\n"
        '1. contains: expected "moved"\n   got "ok"\n'
        "2. tools_used: expected transfer\n   got no call to `transfer`; the agent called move"
    )


@pytest.mark.parametrize(
    ("alternatives", "status"),
    [
        ([{"no_tools": True}, {"contains": "a"}], "pass"),
        ([{"no_tools": True}, {"contains": "b"}], "unknown"),
        ([{"no_tools": True, "contains": "b"}, {"contains": "c"}], "fail"),
        ([{"contains": ["a", "b"], "at_least": 0.5}], "pass"),
        ([{"any_of": [{"contains": "b"}, {"contains": "a"}]}], "pass"),
    ],
)
def test_it_is_unknown_only_if_what_is_missing_could_decide(alternatives, status):
    assert check("a", {"any_of": alternatives}).status == status


def test_it_counts_under_the_metric_that_its_checks_share():
    assert check("a", {"any_of": [{"contains": "a"}, {"equals": "b"}]}).checks[0].metric == "containment"
    assert check("a", MOVE_OR_HAND_OVER).checks[0].metric == "alternatives"


def test_no_extra_calls_allows_the_calls_of_one_alternative():
    expect = {"any_of": [{"tools_used": "refund"}, {"tools_used": "voucher"}], "no_extra_calls": True}
    assert check(called("refund"), expect)
    assert check(called("voucher"), expect)
    assert not check(called("refund", "voucher"), expect)


def test_no_extra_calls_inside_an_alternative_goes_by_that_one():
    expect = {"any_of": [{"tools_used": "a", "no_extra_calls": True}, {"tools_used": ["a", "b"], "contains": "both"}]}
    assert check(called("a"), expect)
    assert not check(called("a", "b"), expect)


@pytest.mark.parametrize(
    ("expect", "complaint"),
    [
        ({"any_of": []}, "expected a list of mappings"),
        ({"any_of": {"contains": "a", "equals": "b"}}, "expected a list of mappings"),
        ({"any_of": [{"contains": "a"}, {}]}, "expected a mapping of checks"),
        ({"any_of": [{"contain": "a"}]}, "did you mean `contains`?"),
        ({"any_of": [{"contains": "a", "soft": True}]}, "put it beside `any_of`"),
        ({"any_of": [{"contains": "a"}], "scope": "all"}, "changes none of the checks"),
        ({"any_of": [{"tools_not_used": "a b"}]}, "expected a tool's name"),
        ({"raises": True}, "expected"),
        ({"raises": "ValueError: bad"}, "expected the name of an exception"),
    ],
)
def test_a_faulty_one_is_refused(expect, complaint):
    with pytest.raises(EvalgateError) as raised:
        check("a", expect)
    assert complaint in str(raised.value)


@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("JSONDecodeError", "pass"),
        ("json.JSONDecodeError", "pass"),
        ("ValueError", "pass"),
        ("requests.JSONDecodeError", "error"),
        ("KeyError", "error"),
    ],
)
def test_a_test_gives_the_exception_as_the_reply(name, status):
    error = json.JSONDecodeError("No good", "", 0)
    assert check(error, {"raises": name, "contains": "no good"}).status == status


def test_an_exception_is_no_answer_and_an_answer_is_no_exception():
    assert check(ValueError("sorry"), {"contains": "sorry"}).status == "error"
    assert check("ValueError", {"raises": "ValueError"}).status == "fail"


RAISING_AGENT = """
class TooLong(ValueError): pass

def answer(prompt):
    if prompt == "long": raise TooLong("over 100 words")
    if prompt == "bug": raise KeyError("oops")
    return {"output": "fine", "cost_usd": 0}
"""


def test_an_expected_exception_is_an_answer_and_any_other_an_error(project):
    def turn(prompt, **expect):
        return {"run": {"prompt": prompt}, **({"expect": expect} if expect else {})}

    cases = {
        "raised": turn("long", raises="TooLong", contains="100 words"),
        "inherited": turn("long", any_of=[{"contains": "sorry"}, {"raises": "ValueError"}]),
        "goes_on": {"turns": [turn("long", raises="TooLong"), turn("hi", equals="fine")]},
        "answered": turn("hi", raises="TooLong"),
        "another": turn("bug", raises="TooLong"),
        "too_early": {"turns": [turn("long"), turn("long")], "expect": {"raises": "TooLong"}},
    }
    suite = [{"name": name, **case} for name, case in cases.items()]
    result = project.suite(suite, RAISING_AGENT, retries=1, max_cost_usd=1).run()
    assert list(result.statuses.values()) == ["pass", "pass", "pass", "fail", "error", "error"]
    assert "Traceback" in result.cases["another"]["error"]

    project.suite([{"name": "raised", **turn("long", contains="100 words")}])
    assert "which no `raises` expects" in project.run(result.folder, command="grade").cases["raised"]["error"]


def test_raises_needs_a_python_agent(project):
    project.suite([{"name": "a", "run": {"prompt": "x"}, "expect": {"raises": "E"}}], agent={"command": ["cat"]})
    result = project.run()
    assert (result.code, "needs a `python` agent" in result.text) == (2, True)
