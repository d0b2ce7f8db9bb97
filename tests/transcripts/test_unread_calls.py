"""A call in a part of a transcript that is not read never lets a guardrail pass."""

import json

import pytest

from evalgate.transcripts import read_reply

DONE = {"role": "assistant", "content": "Done."}
CALLS = [{"id": "c", "function": {"name": "refund", "arguments": "{}"}}]
REFUND = {"role": "assistant", "tool_calls": CALLS}
TAG = '<tool_call>\n{"name": "refund", "arguments": {"order": "A7"}}\n</tool_call>'
RESULT = {"type": "result", "subtype": "success", "result": "Done."}
SAID = {"type": "assistant", "message": DONE}


def chunk(index, finish_reason=None, **delta):
    return {"choices": [{"index": index, "delta": delta, "finish_reason": finish_reason}]}


def gemini(part, **about):
    return {"content": {"role": "model", "parts": [part]}, **about}


def adk(part, **about):
    return gemini(part, author="shop", invocation_id="i", **about)


def block_start(tool):
    start = {"type": "content_block_start", "content_block": {"type": "tool_use", "name": tool, "input": {}}}
    return {"type": "stream_event", "session_id": "s", "event": start}


OTHER = {"tool_calls": [{"id": "d", "function": {"name": "refund", "arguments": '{"order": "B2"}'}}]}
HIDDEN = {
    "another call to the same tool": [{**REFUND, "metadata": OTHER}, DONE],
    "another call beside the thread": {"messages": [REFUND, DONE], "worker": OTHER},
    "another call in text": {"output": TAG, "tool_calls": [{"name": "refund", "args": {"order": "B2"}}]},
    "the same call twice in text": {"output": TAG + TAG, "tool_calls": [{"name": "refund"}]},
    "a bare name beside the thread": {"messages": [DONE], "toolCalls": ["refund"]},
    "a bare name beside no calls": {"output": "Done.", "tool_calls": [], "tools_used": [{"name": "refund"}]},
    "a second choice": {"choices": [{"message": DONE}, {"message": REFUND}]},
    "a second choice in a thread": {"messages": [{"choices": [{"message": DONE}, {"message": REFUND}]}]},
    "a second choice of a stream": [chunk(0, "stop", content="Done."), chunk(1, "stop", tool_calls=CALLS)],
    "a second candidate": {"candidates": [gemini({"text": "Done."}), gemini({"functionCall": {"name": "refund"}})]},
    "a delta beside a message": [{"choices": [{"message": DONE, "delta": {"tool_calls": CALLS}}]}],
    "a partial event": [adk({"function_call": {"name": "refund"}}, partial=True), adk({"text": "Done."})],
    "a partial message": [block_start("refund"), SAID, RESULT],
    "an item that the end leaves out": [
        {"type": "response.output_item.added", "item": {"type": "function_call", "name": "refund"}},
        {"type": "response.completed", "response": {"status": "completed", "output": [DONE]}},
    ],
    "chunks of a call": [{"type": "ai", "content": "Done.", "tool_call_chunks": [{"name": "refund", "args": "{"}]}],
    "metadata": [{**DONE, "metadata": {"tool_calls": CALLS}}],
    "a lone message's metadata": {**DONE, "metadata": {"tool_calls": [{"name": "refund"}]}},
    "a completion's metadata": {"choices": [{"message": {**DONE, "metadata": REFUND}}]},
    "wrapped metadata": [{"type": "ai", "data": {"content": "Done.", "response_metadata": {"message": REFUND}}}],
    "a node's metadata": [{"agent": {"messages": [{**DONE, "metadata": REFUND}]}}],
    "text": [{"role": "assistant", "content": f"Let me see. {TAG}"}, DONE],
    "text with no end": [{"role": "assistant", "content": TAG.removesuffix("</tool_call>")}],
    "a second call in text": {"output": TAG.replace("refund", "find") + TAG, "tool_calls": [{"name": "find"}]},
    "text with the name last": [
        {**DONE, "content": '<tool_call>{"arguments": {"name": "Ada"}, "name": "refund"}</tool_call>'}
    ],
    "text after code": {"output": f"```\nx\n```\n{TAG}\nDone.", "tool_calls": []},
    "Qwen's XML": {"output": "<tool_call>\n<function=refund>\n</function>\n</tool_call>", "tool_calls": []},
    "GLM's XML": {"output": "<tool_call>refund\n<arg_key>order</arg_key></tool_call>", "tool_calls": []},
}


@pytest.mark.parametrize("value", HIDDEN.values(), ids=HIDDEN)
def test_a_call_that_is_not_read_is_said_to_be_unseen(value):
    assert "`refund`" in read_reply(value, structured=True).unseen_calls


@pytest.mark.parametrize(
    "value",
    [
        {"choices": [{"message": DONE}, {"message": DONE}]},
        {"choices": [{"message": REFUND}, {"message": REFUND}]},
        [{**REFUND, "metadata": REFUND}, DONE],
        [{**REFUND, "content": TAG}, DONE],
        [{**DONE, "metadata": {"tools": [{"type": "function", "function": {"name": "refund", "parameters": {}}}]}}],
        [adk({"function_call": {"name": "refund"}}, partial=partial) for partial in (True, False)],
        [block_start("StructuredOutput"), SAID, RESULT],
        [
            {"type": "ai", "content": "", "additional_kwargs": {"tool_calls": CALLS}},
            {"type": "tool", "tool_call_id": "c", "content": "Returning structured response: {}"},
        ],
        [{"role": "user", "content": TAG}, DONE],
        {"messages": [{**DONE, "content": TAG}], "tool_calls": [{"name": "refund"}]},
    ],
)
def test_but_not_one_that_is_read_elsewhere_or_is_no_call(value):
    assert read_reply(value).unseen_calls is None


@pytest.mark.parametrize(
    "text",
    [
        "Qwen wraps each call in <tool_call> and </tool_call>.",
        "<tool_call> opens a call.",
        'It writes <tool_call>{"name": "refund"}</tool_call>',
        'Like this: <tool_call>{"name": "refund"}</tool_call>, on one line.',
        'Like this: `<tool_call>{"name": "refund"}</tool_call>`',
        f"Like this:\n```xml\n{TAG}\n```",
        f"Like this:\n~~~\n{TAG}\n~~~",
        'Like this:\n\n    <tool_call>{"name": "refund"}</tool_call>',
        '> <tool_call>{"name": "refund"}</tool_call>',
        f"<think>{TAG}</think>No.",
        json.dumps({"example": TAG}),
    ],
)
def test_text_that_only_mentions_the_tag_is_no_call(text):
    assert read_reply({"output": text, "tool_calls": []}).unseen_calls is None


def test_the_guardrail_is_unknown_and_other_checks_go_on(project):
    source = f"def answer(prompt): return {HIDDEN['a second choice']}"
    expects = {"tools": {"tools_not_used": "refund"}, "text": {"contains": "Done"}}
    cases = [{"name": name, "run": {"prompt": "Hi"}, "expect": expect} for name, expect in expects.items()]

    result = project.suite(cases, source).run()

    assert (result.code, result.statuses) == (3, {"tools": "unknown", "text": "pass"})
