"""Text, the reply object, structured output, and values that are none of them."""

import json
from contextlib import suppress
from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate.agents.base import parse_json
from evalgate.common.errors import CallError
from evalgate.record.reply import Reply, ToolCall, Usage
from evalgate.rows.json_rows import json_rows
from evalgate.transcripts import read_reply

DONE = {"role": "assistant", "content": "Done."}


def test_text_reports_nothing_else():
    assert read_reply('{"output": "x"}', prompt="hi") == Reply('{"output": "x"}')


@pytest.mark.parametrize(
    "value",
    [
        None,
        "",
        " \n",
        [],
        {},
        {"output": None},
        {"output": "", "ms": 5},
        {"output": "", "error": None},
        {"output": "", "tool_calls": []},
        {"messages": []},
    ],
)
def test_silence_is_an_error(value):
    with pytest.raises(CallError, match="blank"):
        read_reply(value, structured=True)


def test_the_whole_reply_object():
    calls = [
        {"name": "a", "args": '{"n": 1}', "result": "r", "error": None},
        {"name": "b"},
        {"name": "c", "args": {}, "error": "boom"},
        {"name": "d", "result": "boom", "error": True},
        {"name": "e", "result": {"status": "failed"}},
        {"name": "f", "result": "boom", "status": "error"},
    ]
    usage = {"input_tokens": 0, "output_tokens": 2.0}
    value = {"output": [1], "tool_calls": calls, "context": "c", "usage": usage, "cost_usd": 0, "model": "m"}

    assert read_reply(value, tool_error='"failed"') == Reply(
        "[1]",
        [],
        [
            ToolCall("a", {"n": 1}, "r"),
            ToolCall("b", None),
            ToolCall("c", {}, "boom", "error"),
            ToolCall("d", None, "boom", "error"),
            ToolCall("e", None, {"status": "failed"}, "error"),
            ToolCall("f", None, "boom", "error"),
        ],
        ["c"],
        Usage(0, 2),
        0.0,
        "m",
    )


def test_what_is_not_reported_is_unknown():
    assert read_reply({"output": "x", "usage": {"input_tokens": 5}, "case": "a", "reward": 1}) == Reply("x")
    assert read_reply({"output": "x", "tool_calls": [], "context": []}) == Reply("x", tool_calls=[], context=[])
    assert read_reply({"output": "x", "messages": []}).tool_calls is None
    assert read_reply({"output": "x", "messages": [{"role": "user", "content": "hi"}]}).tool_calls is None


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("tool_calls", "add"),
        ("tool_calls", ["add"]),
        ("tool_calls", [{"args": {}}]),
        ("model", 4),
        ("usage", 12),
        *(("usage", {"input_tokens": bad, "output_tokens": 1}) for bad in (-1, 1.5, "1", True, float("nan"), 10**400)),
        *(("cost_usd", bad) for bad in (-0.1, "0.1", False, float("inf"), float("nan"))),
    ],
)
def test_a_wrong_field_is_named(key, value):
    with pytest.raises(CallError, match=f"for `({key}|name|input_tokens)` in the reply"):
        read_reply({"output": "x", key: value})


def test_fields_beside_messages():
    usage = {"input_tokens": 1, "output_tokens": 2}
    row = {"case": "a", "messages": [DONE], "output": "Shown", "usage": usage, "cost_usd": 1, "context": [{"a": 1}]}

    reply = read_reply(row)

    assert (reply.output, reply.usage, reply.cost_usd, reply.context) == ("Shown", Usage(1, 2), 1, ['{"a": 1}'])
    assert [message.text for message in reply.messages] == ["Done.", "Shown"]


def test_calls_beside_messages_are_never_lost():
    listed = [{"name": "refund"}]

    assert read_reply({"messages": [DONE], "tool_calls": listed}).tool_calls == [ToolCall("refund")]
    with pytest.raises(CallError, match="one place"):
        read_reply({"messages": [{**DONE, "tool_calls": [{"function": {"name": "find"}}]}], "tool_calls": listed})


@pytest.mark.parametrize(
    "value",
    [
        {"valid": False, "errors": ["no name"]},
        {"model": "Civic", "context": "cars"},
        {"output": "yes", "confidence": 0.9},
        {"answer": "yes", "tool_calls": []},
        {"messages": ["one", "two"]},
        {"role": "assistant", "name": "Ada"},
        {"posts": [{"role": "engineer", "content": "Builds things"}, {"author": "Ada", "actions": ["merge"]}]},
        {"type": "tool", "name": "hammer"},
        {"type": "phone_call", "id": 7},
        {"type": "reasoning", "summary": "a puzzle", "id": 7},
        {"type": "system", "content": "The disk is full."},
        {"choices": ["a", "b"], "steps": [{"content": []}]},
    ],
)
def test_any_other_mapping_from_python_is_structured_output(value):
    assert read_reply(value, structured=True) == Reply(json.dumps(value))
    if "output" not in value:
        with pytest.raises(CallError):
            read_reply(value)


def test_a_reply_object_from_python_may_have_more_keys_once_it_reports_something():
    assert read_reply({"output": "x", "tool_calls": [], "trace": 1}, structured=True) == Reply("x", tool_calls=[])


def test_nesting_has_a_limit():
    def nested(depth):
        return "[" * depth + "]" * depth

    assert read_reply({"output": json.loads(nested(99))}).output == nested(99)
    for deep in (json.loads(nested(100)), nested(101), nested(100_000)):
        with pytest.raises(CallError, match="limit of 100 levels"):
            read_reply({"tool_calls": [{"name": "a", "args": deep}]})


def test_numbers_that_json_cannot_hold_become_text():
    reply = read_reply({"output": [float("nan")], "tool_calls": [{"name": "a", "args": "[1e999, -Infinity]"}]})

    assert (reply.output, reply.tool_calls[0].args) == ('["NaN"]', ["Infinity", "-Infinity"])


WORDS = st.sampled_from(
    ["role", "assistant", "user", "tool", "content", "type", "text", "tool_calls", "name", "output", "messages", "ai"]
)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=12,
)


@given(ANY_JSON, st.booleans())
def test_any_value_is_a_reply_or_a_call_error(value, structured):
    for candidate in (value, {"output": value}, [{**DONE, "content": value}], [{**DONE, "tool_calls": [value]}]):
        with suppress(CallError):
            reply = read_reply(candidate, prompt="text", structured=structured)
            assert json.dumps(asdict(reply), allow_nan=False)


def test_the_tools_that_groq_ran_itself_are_calls():
    ran = {"index": 0, "type": "search", "arguments": '{"query": "Oslo"}', "output": "It rains."}
    completion = {"choices": [{"message": {"role": "assistant", "content": "Rain.", "executed_tools": [ran]}}]}
    [call] = read_reply(completion).tool_calls
    assert (call.name, call.args, call.result, call.status) == ("search", {"query": "Oslo"}, "It rains.", "ok")


@pytest.mark.parametrize("error", ["timed out", {"message": "timed out", "code": 504}])
@pytest.mark.parametrize(
    ("value", "structured"),
    [
        ({"output": "Sorry."}, False),
        ({"output": None, "case": "a"}, False),
        ({"output": "Sorry.", "tool_calls": []}, True),
        ({"output": "Sorry.", "messages": [DONE]}, True),
        ({"outputs": {"messages": [DONE]}}, True),
        ({"choices": [{"message": DONE}]}, True),
    ],
)
def test_an_error_beside_the_output_is_a_fault(value, structured, error):
    assert "`error`: timed out" in read_reply({**value, "error": error}, structured=structured).fault


@pytest.mark.parametrize("error", [None, False, 0, "", " ", [], {}, {"code": 0, "message": ""}])
def test_an_empty_error_is_none(error):
    assert read_reply({"output": "x", "error": error}) == Reply("x")


def test_an_error_in_the_answer_is_left_to_the_checks():
    result = {"output": "", "error": "ZeroDivisionError"}

    assert read_reply({"output": result}, structured=True) == Reply(json.dumps(result))
    assert read_reply({"output": json.dumps(result)}) == Reply(json.dumps(result))


FAILURES = [
    {"error": "429"},
    {"output": "", "error": "429"},
    {"output": "Sorry.", "Error": "429"},
    {"output": "Sorry.", "tool_calls": [], "errors": ["429"]},
    {"errors": [{"message": "429"}], "data": None},
    {"errorMessage": "429", "errorType": "RateLimit"},
    {"status": "error", "message": "429"},
]


@pytest.mark.parametrize("write", [dict, json.dumps, str])
@pytest.mark.parametrize("value", FAILURES)
def test_a_failure_is_no_answer_as_data_or_as_text(value, write):
    assert "429" in read_reply(write(value), structured=True).fault


@pytest.mark.parametrize("value", [{"answer": "Sorry."}, {"messages": [DONE]}, DONE])
def test_nor_is_any_mapping_with_an_error(value):
    assert "429" in read_reply({**value, "error": "429"}, structured=True).fault


@pytest.mark.parametrize(
    ("value", "meant"),
    [
        ({"output": "x", "toolCalls": [{"name": "refund"}]}, "tool_calls"),
        ({"output": "x", "tool_calls": [], "toolCalls": ["refund"]}, "tool_calls"),
        ({"output": "x", "tool_cals": [{"name": "refund"}]}, "tool_calls"),
        ({"Output": "x", "tool_calls": []}, "output"),
        ({"output": "x", "Finish_Reason": "length"}, "finish_reason"),
    ],
)
def test_a_misspelt_key_is_refused(value, meant):
    with pytest.raises(CallError, match=f"did you mean `{meant}`"):
        read_reply(value, structured=True)


def test_but_not_a_key_of_the_agents_own():
    assert read_reply({"output": "x", "mode": "a", "contexts": ["b"], "tool_call_count": 2}) == Reply("x")


def test_a_key_given_twice_is_refused_where_a_value_would_be_lost():
    twice = '{"to": "eve", "to": "bob"}'
    search = '{"id": "item_0", "type": "web_search", "id": "ws_1"}'

    for text in (twice, f"{{}}\n{twice}"):
        with pytest.raises(CallError, match='"to" twice'):
            parse_json(text)
    with pytest.raises(CallError, match='"to" twice'):
        read_reply({"tool_calls": [{"name": "send", "args": twice}]})
    assert read_reply({"output": twice}).output == twice
    assert parse_json(search)["id"] == "ws_1"


@pytest.mark.parametrize("text", ['{"a": 1, "a": 2}', '{"a": 1}\n{"a": 1, "a": 2}'])
def test_so_is_one_in_a_row_of_a_dataset(text):
    assert '"a" twice' in str(list(json_rows(text, "rows.jsonl", {"a"}, ""))[-1])
