from hypothesis import given
from hypothesis import strategies as st

from evalgate.record.reply import Message, Reply, ToolCall, Turn
from evalgate.reports.conversation import beside, lay_out


def turn(output, *calls, prompt="hi"):
    return Turn(Message("user", prompt), Reply(output, tool_calls=list(calls)))


def changes(now, before):
    return [
        [(step.tool or step.kind, step.change) for step in each.steps] for each in beside(lay_out(now), lay_out(before))
    ]


def test_calls_pair_up_around_one_that_was_dropped_and_one_that_changed():
    before = turn("ok", ToolCall("find", {"id": 1}), ToolCall("find", {"id": 2}), ToolCall("pay", {"sum": 5}))
    now = turn("ok", ToolCall("find", {"id": 2}), ToolCall("pay", {"sum": 50}), ToolCall("mail"))
    assert changes([now], [before]) == [
        [("user", None), ("find", "removed"), ("find", None), ("pay", "changed"), ("mail", "added"), ("agent", None)]
    ]


def test_the_order_of_keys_is_no_difference_and_a_result_is_one():
    before = turn("ok", ToolCall("f", {"a": 1, "b": 2}, "x"))
    assert changes([turn("ok", ToolCall("f", {"b": 2, "a": 1}, "x"))], [before])[0][1] == ("f", None)
    assert changes([turn("ok", ToolCall("f", {"a": 1, "b": 2}, "y"))], [before])[0][1] == ("f", "changed")


def test_a_recorded_conversation_has_a_turn_for_each_prompt():
    messages = [Message(role, role) for role in ("user", "assistant", "user", "user", "assistant")]
    turns = lay_out([Turn(None, Reply("assistant", messages, [ToolCall("f", after=4)]))])
    assert [[step.kind for step in each.steps] for each in turns] == [
        ["user", "agent"],
        ["user", "user", "tool", "agent"],
    ]


CALLS = st.builds(ToolCall, st.sampled_from("fg"), st.sampled_from([None, {"a": 1}, {"a": 1.0}]))
TURNS = st.lists(
    st.builds(lambda text, calls: turn(text, *calls), st.sampled_from(["", "x"]), st.lists(CALLS, max_size=4)),
    max_size=3,
)


@given(TURNS, TURNS)
def test_both_conversations_can_be_read_back_whole(now, before):
    steps = [step for each in beside(lay_out(now), lay_out(before)) for step in each.steps]
    for side, turns in (("in_trial", now), ("in_baseline", before)):
        read_back = [own.line for step in steps if (own := getattr(step, side))]
        assert read_back == [step.line for each in lay_out(turns) for step in each.steps]
