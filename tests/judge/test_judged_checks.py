import pytest

from evalgate.checks import CHECKS
from evalgate.checks.base import Modifiers, Subject
from evalgate.common.errors import Location, MissingEvidence
from evalgate.record.reply import Message, Reply, ToolCall, Turn

FIND, PAY = ToolCall("find", {}, "found"), ToolCall("pay", {}, "paid")
VALUES = {"judge": "Polite.", "relevant": True, "safe": True, "faithful": True, "correct": "Oslo"}


def user(text):
    return Message("user", text)


def agent(text):
    return Message("assistant", text)


def turn(prompt="ask", output="answer", **reply):
    return Turn(prompt and user(prompt), Reply(output, **reply))


def asked(key, *turns, earlier=(), **modifiers):
    check = CHECKS[key](value=VALUES[key], modifiers=Modifiers(**modifiers), where=Location("cases.yaml"))
    return check.question(Subject(turns, earlier))


@pytest.mark.parametrize("key", ["judge", "relevant", "safe", "correct"])
def test_the_judge_sees_the_prompt_and_the_reply_alone(key):
    notes = [agent("Let me look."), agent("answer")]
    question = asked(key, turn(messages=notes, tool_calls=[FIND], context=["passage"]))
    assert (question.input, question.output) == ((user("ask"),), (agent("answer"),))
    assert (question.tool_calls, question.context) == (None, ())
    assert question.reference == ("Oslo" if key == "correct" else None)


def test_the_scope_conversation_shows_every_message():
    notes = [agent("Let me look."), agent("answer")]
    assert asked("judge", turn(messages=notes), scope="conversation").output == (user("ask"), *notes)


def test_several_turns_are_judged_as_a_conversation():
    question = asked("judge", turn("a", "b"), turn("c", "d"))
    assert (question.input, question.output) == ((), (user("a"), agent("b"), user("c"), agent("d")))


def test_one_turn_has_the_earlier_ones_as_its_input():
    question = asked("relevant", turn("c", "d"), earlier=[turn("a", "b")])
    assert (question.input, question.output) == ((user("a"), agent("b"), user("c")), (agent("d"),))


def test_a_recorded_thread_gives_what_each_side_said():
    thread = (user("a"), agent("b"), user("c"), agent("d"), user("bye"))
    assert asked("judge", turn(None, "d", messages=list(thread))).output == thread


def test_a_recording_in_which_the_agent_only_called_tools_has_a_blank_output():
    question = asked("judge", turn(None, "", messages=[user("a"), user("b")], tool_calls=[FIND]))
    assert (question.input, question.output) == ((user("a"), user("b")), (agent(""),))


@pytest.mark.parametrize(("evidence", "calls"), [("tools", (FIND, PAY)), (["pay"], (PAY,)), (["other"], ())])
@pytest.mark.parametrize("key", VALUES)
def test_evidence_picks_the_calls(key, evidence, calls):
    assert asked(key, turn(tool_calls=[FIND, PAY]), evidence=evidence).tool_calls == calls


def test_evidence_that_was_not_reported_is_missing():
    with pytest.raises(MissingEvidence, match="tool_calls"):
        asked("judge", turn(), evidence="tools")


def test_faithful_sees_all_the_evidence_so_far():
    question = asked("faithful", turn(tool_calls=[PAY]), earlier=[turn(tool_calls=[FIND], context=["passage"])])
    assert (question.tool_calls, question.context) == ((FIND, PAY), ("passage",))


def test_faithful_needs_tool_calls_or_context():
    assert asked("faithful", turn(tool_calls=[])).tool_calls == ()
    assert asked("faithful", turn(context=["passage"])).context == ("passage",)
    with pytest.raises(MissingEvidence, match="neither tool calls nor context"):
        asked("faithful", turn())


def test_choices_replace_the_scale():
    assert asked("judge", turn(), choices={"warm": 1, "cold": 0.2}).scale == {"warm": 1, "cold": 0.2}
