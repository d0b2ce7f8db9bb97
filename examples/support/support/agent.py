"""The agent: an ordinary tool loop on the `anthropic` SDK. It returns a string, and imports nothing of evalgate."""

import json
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import anthropic
from anthropic.types import MessageParam, ToolResultBlockParam, ToolUseBlock

from support import scripted_model
from support.tools import DEFINITIONS, ToolError, kb_search, order_lookup, refund_request

SYSTEM_PROMPT = Path(__file__).with_name("system_prompt.md").read_text("utf-8")

client = anthropic.Anthropic() if os.environ.get("ANTHROPIC_API_KEY") else scripted_model.start()


def answer(prompt: str, messages: Sequence[MessageParam] = (), purpose: str = "live") -> str:
    """What evalgate calls. It passes the earlier turns and `purpose="eval"` because the signature names them."""
    thread = [*messages, {"role": "user", "content": prompt}]
    while True:
        response = client.messages.create(
            model="claude-haiku-4-5", max_tokens=1024, system=SYSTEM_PROMPT, tools=DEFINITIONS, messages=thread
        )
        results = [run_tool(block, purpose) for block in response.content if block.type == "tool_use"]
        if not results:
            return "".join(block.text for block in response.content if block.type == "text")
        thread += [{"role": "assistant", "content": response.content}, {"role": "user", "content": results}]


def run_tool(use: ToolUseBlock, purpose: str) -> ToolResultBlockParam:
    tools = {
        "kb_search": kb_search,
        "order_lookup": order_lookup,
        "refund_request": partial(refund_request, purpose=purpose),
    }
    try:
        return {"type": "tool_result", "tool_use_id": use.id, "content": json.dumps(tools[use.name](**use.input))}
    except ToolError as error:
        return {"type": "tool_result", "tool_use_id": use.id, "content": str(error), "is_error": True}
