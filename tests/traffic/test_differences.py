"""What changed between two tapes."""

import json

import pytest

from evalgate.common.diffs import make_diff
from evalgate.traffic.differences import Side, find_differences
from evalgate.traffic.sent import Sent
from evalgate.traffic.tape import Response, Tape, ToolOutcome

URL = "https://models.example/v1/messages"
FIND = {"name": "find", "description": "Finds an order.", "input_schema": {"type": "object"}}
BODY = {
    "model": "small",
    "max_tokens": 9,
    "system": "Be kind to all who ask.",
    "tools": [FIND],
    "messages": [{"role": "user", "content": "hi"}],
}


def side(*bodies, url=URL, headers=None):
    tape = Tape(case="case", trial=1, session_id="s")
    for body in bodies:
        sent = Sent(url, headers or {}, json.dumps({**BODY, **body}).encode())
        tape.add_request(sent, {}).response = Response(status=200)
    return Side(tape, {**tape.parts, **tape.large_parts}.get)


def summaries(then, now, comparable=1, said=""):
    return [each.summary for each in find_differences(then, now, comparable, said)]


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        (side({"prompt_cache_key": "new"}, url=f"{URL}?key=secret", headers={"user-agent": "new"}), []),
        (side({"system": "Be curt."}), ["The system prompt changed"]),
        (side({"model": "large", "temperature": 0}), ["The model changed", "The setting `temperature` was added"]),
        (side({"max_tokens": 10}), ["The setting `max_tokens` changed"]),
        (side({"tools": [{**FIND, "description": "Finds it."}]}), ["The tool `find` changed"]),
        (side({"tools": [{**FIND, "name": "seek"}]}), ["The tool `find` was renamed to `seek`"]),
        (
            side({"tools": [{**FIND, "name": "seek", "input_schema": {}}]}),
            ["The tool `find` was renamed to `seek` and changed"],
        ),
        (
            side({"tools": [{**FIND, "name": "pay", "description": "Pays a bill."}]}),
            ["The tool `pay` was added", "The tool `find` was removed"],
        ),
        (side({"messages": [{"role": "user", "content": "Question: hi"}]}), ["A message to the model changed"]),
        (side({}, url=URL.replace("models", "other")), ["The provider's address changed"]),
        (side({}, headers={"anthropic-beta": "new"}), ["The header `anthropic-beta` was added"]),
        (side({"system": "Is this safe?"}, {}), ["The agent made a further model call"]),
    ],
)
def test_each_part_of_a_request_is_named(now, expected):
    assert summaries(side({}), now) == expected
    assert (now.requests[0].digest == side({}).requests[0].digest) == (not expected)


def test_a_loopback_port_that_the_system_picked_is_no_change():
    def at(port):
        return side({}, url=f"http://127.0.0.1:{port}/v1/messages")

    assert at(40001).requests[0].address == at(50002).requests[0].address
    assert summaries(at(8000), at(8001)) == ["The provider's address changed"]


def test_two_prompts_that_were_each_edited_are_two_changes():
    then = side({}, {"system": "You check the bills of a shop with care."})
    now = side({"system": "Be curt to all who ask."}, {"system": "You check the bills of a shop with haste."})
    assert [each.diff.split()[-1] for each in find_differences(then, now, 1, "")] == ["ask.", "haste."]


def test_a_call_that_is_dropped_is_named():
    assert summaries(side({}, {"system": "Check the answer."}), side({})) == ["The agent made fewer model calls"]


def test_after_a_live_answer_only_what_chance_does_not_explain_is_named():
    def with_subagent(system):
        return side({}, {"system": system, "tools": []})

    billing = with_subagent("You answer questions on bills. The plan is: look first.")
    assert summaries(billing, with_subagent("You answer questions on bills. The plan is: ask first.")) == [
        "The system prompt changed"
    ]
    assert (
        summaries(billing, with_subagent("You answer questions on bills. The plan is: ask first."), said="ask first")
        == []
    )
    assert summaries(billing, with_subagent("Track parcels for our customers.")) == []


def test_a_diff_shows_the_change_however_long_the_text():
    filler = "word " * 40_000
    diff = make_diff(f"{filler}never refund {filler}", f"{filler}always refund {filler}")
    assert len(diff) < 700
    assert [("never" in line, "always" in line) for line in diff.splitlines()] == [(True, False), (False, True)]


def test_a_rename_does_not_hide_that_the_tool_s_result_changed():
    then, now = side({}), side({"tools": [{**FIND, "name": "seek"}]})
    for each, tool, result in ((then, "find", "overdue"), (now, "seek", "on time")):
        each.tape.outcomes = [ToolOutcome(tool, *(each.tape.add_part(part, {}) for part in ({}, result)), 1)]
        each.part = each.tape.part
    assert summaries(then, now) == ["The tool `find` was renamed to `seek`", "The result of `seek` changed"]


def test_each_edited_message_is_a_change_and_a_later_result_hides_none():
    def asked(*texts, result):
        made = side({"messages": [{"role": "user", "content": text} for text in texts]})
        made.tape.outcomes = [ToolOutcome("find", "", made.tape.add_part(result, {}), sent_in=1)]
        return Side(made.tape, made.tape.part)

    then = asked("an example", "the same", "a template", result="shipped")
    now = asked("a greeting", "an example", "the same", "a template, edited", result="sent")
    assert [each.diff for each in find_differences(then, now, 1, "")] == [
        make_diff("", "a greeting"),
        make_diff("a template", "a template, edited"),
        make_diff("shipped", "sent"),
    ]
