"""Traces whose answer is not on a model's span, in the shapes that their instrumentors write."""

import json

import pytest

from evalgate.transcripts import read_reply

PROMPT = "Refund A7"


def trace(*spans):
    """Each span is its name, its parent's name, its OpenInference kind and its attributes."""
    return [
        {
            "name": name,
            "context": {"span_id": name},
            "parent_id": parent,
            "start_time": f"2026-01-31T12:00:{at:02}Z",
            "attributes": {"openinference.span.kind": kind, **attributes},
        }
        for at, (name, parent, kind, attributes) in enumerate(spans)
    ]


def read(spans):
    reply = read_reply(spans, prompt=PROMPT)
    return [message.text for message in reply.messages], [(c.name, c.args, c.result) for c in reply.tool_calls or ()]


CLAUDE = {
    "input.value": PROMPT,
    "llm.output_messages.0.message.role": "assistant",
    "llm.output_messages.0.message.contents.0.message_content.type": "reasoning",
    "llm.output_messages.0.message.contents.0.message_content.text": "Oslo?",
    "llm.output_messages.0.message.contents.1.message_content.text": "One moment.",
    "llm.output_messages.0.message.contents.2.message_content.type": "tool_use",
    "llm.output_messages.0.message.contents.2.tool_call.id": "t1",
    "llm.output_messages.0.message.contents.2.tool_call.function.name": "refund",
    "llm.output_messages.0.message.contents.2.tool_call.function.arguments": '{"order": "A7"}',
    "llm.output_messages.1.message.role": "assistant",
    "llm.output_messages.1.message.content.0": "Refunded.",
    "output.value": "Refunded.",
    "llm.cost.total": 0.01,
}
REFUND = ("refund", "run", "TOOL", {"tool.id": "t1", "input.value": '{"order": "A7"}', "output.value": "ok"})


def test_the_claude_agent_sdk_tells_the_run_on_the_agents_span():
    spans = trace(("run", None, "AGENT", CLAUDE), REFUND)

    assert read(spans) == (["One moment.", "Refunded."], [("refund", {"order": "A7"}, "ok")])
    assert (read_reply(spans).fault, read_reply(spans).cost_usd) == (None, 0.01)


def test_an_agents_span_that_failed_is_a_fault():
    [span] = trace(("run", None, "AGENT", CLAUDE))

    assert "max_turns" in read_reply([{**span, "status": {"status_code": "ERROR", "description": "max_turns"}}]).fault


@pytest.mark.parametrize("output", [None, "__REDACTED__", '{"chat_message": {}}', "Response(chat_message=None)"])
def test_a_trace_with_no_answer_is_a_fault_unless_the_answer_is_beside_it(output):
    spans = trace(("run", None, "AGENT", {"output.value": output}), REFUND)

    assert "no span holds the agent's answer" in read_reply(spans).fault
    assert read_reply({"messages": spans, "output": "Refunded."}).fault is None


def smol_run(name, parent=None):
    return name, parent, "AGENT", {"smolagents.max_steps": 20, "input.value": json.dumps({"task": PROMPT})}


def smol_tool(name, parent, result, *args, **kwargs):
    given = json.dumps({"args": args, "sanitize_inputs_outputs": False, "kwargs": kwargs})
    about = {"tool.name": name, "tool.parameters": '{"order": {}, "amount": {}}', "output.value": result}
    return f"{name} in {parent}", parent, "TOOL", {**about, "input.value": given}


THOUGHT = {"llm.output_messages.0.message.role": "assistant", "llm.output_messages.0.message.content": "Thought: Oslo?"}
SMOL = [smol_run("run"), ("model", "run", "LLM", THOUGHT), smol_tool("refund", "run", "ok", "A7", amount=5)]


def test_smolagents_answers_through_a_tool():
    spans = trace(*SMOL, smol_tool("final_answer", "run", "Refunded."))

    assert read(spans) == (["Refunded."], [("refund", {"order": "A7", "amount": 5}, "ok")])
    assert read_reply(spans).fault is None


def test_a_managed_agent_is_a_call_and_its_answer_is_not_the_runs():
    spans = trace(*SMOL, smol_run("billing.run", "run"), smol_tool("final_answer", "billing.run", "Paid."))

    reply = read_reply(spans, prompt=PROMPT)

    assert (reply.output, [call.name for call in reply.tool_calls]) == ("", ["refund", "billing"])
    assert "`final_answer`" in reply.fault
