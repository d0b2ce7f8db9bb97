import asyncio
from base64 import b64encode
from types import SimpleNamespace

import pytest

from evalgate.checks import CHECKS
from evalgate.checks.base import Modifiers, Subject
from evalgate.common.errors import Location, MissingEvidence
from evalgate.judge.question import build_prompt
from evalgate.record.reply import Message, Reply, ToolCall, Turn
from evalgate.transcripts import read_reply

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


def test_evidence_names_tools_as_other_checks_do():
    calls = [ToolCall("mcp__shop__find", {}, "found"), PAY]
    assert asked("judge", turn(tool_calls=calls), evidence=["fi*"]).tool_calls == (calls[0],)


def test_an_image_that_a_tool_returned_is_sent_as_an_image():
    png = b64encode(b"\x89PNG\r\n\x1a\n" + bytes(300_000)).decode()
    result = [{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": png}}]
    reply = read_reply({"output": "Sales rose.", "tool_calls": [{"name": "chart", "result": result}]})
    [message] = build_prompt("model", asked("faithful", Turn(user("ask"), reply))).messages
    assert [image.data for image in message.attachments] == [png]
    assert "[image]" in message.text and len(message.text) < 2000


def test_an_answer_is_not_called_unfaithful_to_results_that_the_provider_hides():
    def evaluate(score):
        async def ask_judge(_question):
            return SimpleNamespace(error=None, score=score, verdict="a verdict", explanation="")

        subject = Subject([turn(tool_calls=[ToolCall("web_search", result_hidden=True), FIND])])
        check = CHECKS["faithful"](value=True, modifiers=Modifiers(), where=Location("cases.yaml"))
        return asyncio.run(check.evaluate(SimpleNamespace(subject=subject, masked=subject, ask_judge=ask_judge)))

    assert evaluate(1).score == 1
    with pytest.raises(MissingEvidence, match="the provider hides what `web_search` returned"):
        evaluate(0)
