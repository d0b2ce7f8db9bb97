"""The agent: an ordinary tool loop on the `anthropic` SDK. It returns a string, and imports nothing of evalgate."""

import json
from pathlib import Path
from sqlite3 import Connection

from anthropic import Anthropic
from anthropic.types import MessageParam, ToolResultBlockParam, ToolUseBlock

from desk.tools import DEFINITIONS, TOOLS, ToolError

SYSTEM_PROMPT = Path(__file__).with_name("system_prompt.md").read_text("utf-8")


def reply(client: Anthropic, db: Connection, thread: list[MessageParam]) -> str:
    while True:
        response = client.messages.create(
            model="claude-haiku-4-5", max_tokens=1024, system=SYSTEM_PROMPT, tools=DEFINITIONS, messages=thread
        )
        results = [run_tool(db, block) for block in response.content if block.type == "tool_use"]
        if not results:
            return "".join(block.text for block in response.content if block.type == "text")
        thread = [*thread, {"role": "assistant", "content": response.content}, {"role": "user", "content": results}]


def run_tool(db: Connection, use: ToolUseBlock) -> ToolResultBlockParam:
    try:
        return {"type": "tool_result", "tool_use_id": use.id, "content": json.dumps(TOOLS[use.name](db, **use.input))}
    except ToolError as error:
        return {"type": "tool_result", "tool_use_id": use.id, "content": str(error), "is_error": True}
