"""The order of tool calls when a response is heard late."""

import json

from evalgate.traffic.activity import Activity
from evalgate.traffic.sent import Sent
from evalgate.transcripts.events import Called


def ask(activity, *answered):
    """Returns the request's number."""
    messages = [{"role": "tool", "tool_call_id": tool, "content": "done"} for tool in answered]
    body = json.dumps({"messages": messages}).encode()
    activity.hear_request(Sent("http://127.0.0.1/v1/chat/completions", {}, body))
    return activity.requests


def call(tool):
    return [Called(id=tool, name=tool, args={})]


def test_a_subagent_that_runs_before_its_caller_s_stream_ends_is_called_later_and_returns_first():
    activity = Activity()
    streaming = ask(activity)
    activity.hear_response(call("refund"), ask(activity))
    ask(activity, "refund")
    activity.hear_response(call("delegate"), streaming)
    ask(activity, "delegate")

    assert [each.name for each in activity.calls] == ["delegate", "refund"]
    assert [each.name for each, *_ in activity.outcomes()] == ["refund", "delegate"]


def test_a_call_that_is_heard_after_its_turn_was_checked_falls_to_the_next():
    activity = Activity()
    in_background = ask(activity)
    activity.hear_response(call("find"), ask(activity))
    first_event = len(activity.events)
    activity.begin_turn()
    activity.hear_response(call("refund"), in_background)

    assert [each.name for each in activity.events[first_event:]] == ["refund"]
