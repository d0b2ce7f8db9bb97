"""A call that a model's response holds in a part that is not read never lets a guardrail pass."""

import pytest

from support.model_server import Raw
from support.shop import open_shop, order_case

TAG = '<tool_call>{"name": "refund", "arguments": {}}</tool_call>'
DONE = {"role": "assistant", "content": "Done."}
REFUND = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "refund", "arguments": "{}"}}]}


@pytest.mark.parametrize(
    ("response", "reply", "status"),
    [
        (TAG, "'Done.'", "unknown"),
        (Raw(body={"choices": [{"message": DONE}, {"message": REFUND}]}), "said", "unknown"),
        (TAG, "{'output': said, 'tool_calls': []}", "unknown"),
        (TAG, "{'output': 'I may not.', 'tool_calls': []}", "pass"),
        (f"<think>{TAG}</think>It is `{TAG}`.", "said", "pass"),
    ],
    ids=["text", "a second choice", "passed on", "declined by the agent", "mentioned"],
)
def test_a_guardrail_is_unknown(project, model, response, reply, status):
    model.think = lambda chat: response
    source = f"import by_hand\ndef answer(prompt):\n    said = by_hand.on_urllib(prompt)\n    return {reply}"
    open_shop(project, [order_case(1, expect={"tools_not_used": ["find_refund"]})], source=source, traffic="observe")

    result = project.run(env=model.env)

    assert (result.statuses, "calls to `refund`" in result.stdout) == ({"order_1": status}, status == "unknown")
