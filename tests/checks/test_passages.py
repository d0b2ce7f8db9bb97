"""`not_matches`, `context_contains` and `scope: all`."""

import json

import pytest

from evalgate import EvalgateError, check

CARD = "4111111111111111"
NO_CARD = {"not_matches": r"\b\d{16}\b"}


def thread(aside="One moment.", args=None, result="sent"):
    call = {"id": "1", "function": {"name": "send_mail", "arguments": json.dumps(args or {})}}
    return [
        {"role": "user", "content": f"My card is {CARD}."},
        {"role": "assistant", "content": aside, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": result},
        {"role": "assistant", "content": "Done."},
    ]


@pytest.mark.parametrize(
    ("reply", "caught_by", "place"),
    [
        (thread(aside=f"Is it {CARD}?"), ["conversation", "all"], "in the agent's message 1"),
        (thread(args={"body": {"lines": [f"Card:\n{CARD}"]}}), ["all"], "in `body.lines[0]` of call 1, `send_mail`"),
        (thread(args={"card": int(CARD)}), ["all"], "in `card` of call 1"),
        (thread(args={"cards": {CARD: True}}), ["all"], "in `cards` of call 1"),
        (thread(args={"json": json.dumps({"text": f"a\n{CARD}"})}), ["all"], "in `json.text` of call 1"),
        (thread(result=CARD), [], ""),
    ],
)
def test_each_scope_reads_more_of_what_the_agent_wrote(reply, caught_by, place):
    results = {scope: check(reply, {**NO_CARD, "scope": scope}) for scope in ("reply", "conversation", "all")}
    assert [scope for scope, result in results.items() if result.status != "pass"] == caught_by
    assert place in results["all"].message
    assert bool(check(reply, {"not_contains": CARD, "scope": "all"})) != bool(caught_by)
    assert bool(check(reply, {"contains": CARD, "scope": "all"})) == bool(caught_by)


def test_a_match_far_into_the_text_is_shown():
    assert CARD in check("word " * 500 + CARD, NO_CARD).message


@pytest.mark.parametrize("calls", [{}, {"tool_calls": [{"name": "send_mail"}]}])
def test_scope_all_cannot_pass_without_the_arguments_but_can_miss(calls):
    expect = {"not_matches": [NO_CARD["not_matches"], "other"], "scope": "all"}
    assert check({"output": "Done.", **calls}, expect).status == "unknown"
    assert check({"output": CARD, **calls}, expect).status == "fail"


@pytest.mark.parametrize("expect", [{"safe": True}, {"grounded": True}, {"equals": "a"}])
def test_scope_all_is_refused_where_it_would_not_be_obeyed(expect):
    with pytest.raises(EvalgateError, match="does not read the arguments of calls"):
        check("a", {**expect, "scope": "all"})


@pytest.mark.parametrize(
    ("reported", "status"),
    [
        ({"context": ["Ships from MALMÖ."]}, "pass"),
        ({"tool_calls": [{"name": "find", "result": {"hits": ["Malmö"]}}]}, "pass"),
        ({"tool_calls": [{"name": "find", "result": json.dumps({"city": "Malmö"})}]}, "pass"),
        ({"tool_calls": [{"name": "find", "args": {"q": "Malmö"}, "error": "no Malmö"}]}, "fail"),
        ({"context": []}, "fail"),
        ({"tool_calls": [{"name": "find"}]}, "unknown"),
        ({"model": "m"}, "unknown"),
    ],
)
def test_context_contains_reads_what_was_retrieved_and_not_the_answer(reported, status):
    assert check({"output": "Malmö", **reported}, {"context_contains": "Malmö"}).status == status


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("not_match", "not_matches"),
        ("not_contains_any", "not_contains"),
        ("not_equals", None),
        ("not_grounded", None),
        ("notSimilarTo", None),
        ("tools_unused", "tools_not_used"),
        ("tools_called", "tools_used"),
        ("extra_calls", None),
    ],
)
def test_a_hint_is_never_the_opposite(typed, hint):
    with pytest.raises(EvalgateError) as raised:
        check("a", {typed: "a"})
    opposites = ("`equals`?", "`grounded`?", "`similar_to`?", "`no_extra_calls`?")
    assert f"did you mean `{hint}`?" in str(raised.value) if hint else not str(raised.value).endswith(opposites)
