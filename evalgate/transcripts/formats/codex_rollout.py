"""The rollouts that Codex keeps under `~/.codex/sessions`, which wrap the items of OpenAI Responses."""

import re
from collections.abc import Iterator
from dataclasses import replace

from evalgate.common.text import as_text
from evalgate.record.reply import Json
from evalgate.transcripts.content import read_content
from evalgate.transcripts.events import Called, CutOff, Delegated, Event, Returned
from evalgate.transcripts.formats.openai_responses import hosted_tools, read_item
from evalgate.transcripts.usage import read_spent
from evalgate.transcripts.values import Item, first, mappings, optional, parsed, tag

_ADDED_CONTEXT = re.compile(
    r"# AGENTS\.md instructions|</?image\b[^>]*>\Z"
    r"|<(environment_context|user_instructions|user_shell_command|turn_aborted|subagent_notification|skill)>"
)
_EXIT_CODE = re.compile(r"(?:Chunk ID: .*\n)?(?:Wall time: .*\n)?(?:Exit code:|Process exited with code) (-?\d+)")
_REFUSALS = (
    "aborted",
    "exec command rejected",
    "patch rejected",
    "apply_patch verification failed",
    "unsupported call",
)
_RUN_OTHER_TOOLS = ("spawn_agent", "exec")  # `exec` takes a script that calls tools


def fits(item: Item) -> bool:
    return item.get("type") in ("session_meta", "response_item", "event_msg", "turn_context") and "payload" in item


def read(items: list[Item]) -> Iterator[Event]:
    model, total, running = "", None, False
    unbilled: list[Item] = []
    for item in items:
        payload = optional(item, "payload", dict)
        kind = tag(payload, "type") if item["type"] == "event_msg" else ""
        if item["type"] == "turn_context":
            model = tag(payload, "model")
        elif item["type"] == "response_item":
            yield from _item(payload)
            unbilled.append(payload)
        elif kind == "token_count" and first(payload, "info.total_token_usage") not in (None, total):
            total = payload["info"]["total_token_usage"]  # the same counts are sent again with each rate limit
            yield read_spent(payload["info"], model, "last_token_usage", hosted_tools(unbilled))
            unbilled = []
        elif kind in ("turn_aborted", "error") or (kind == "task_complete" and payload.get("error")):
            yield CutOff(as_text(first(payload, "error.message", "message", "reason", "type")))
        running = {"task_started": True, "task_complete": False}.get(kind, running)
    if running:
        yield CutOff("the rollout ends before its turn does")


def _item(item: Item) -> Iterator[Event]:
    if item.get("type") == "message" and item.get("role") != "assistant":
        typed = [part for part in mappings(item, "content") if not _ADDED_CONTEXT.match(tag(part, "text").strip())]
        yield from read_content(tag(item, "role"), typed)
    elif item.get("type") == "message" or tag(item, "type").endswith(("_call", "_output")):
        for event in read_item(item):
            yield replace(event, failed=True) if isinstance(event, Returned) and _failed(event.result) else event
            if isinstance(event, Called) and event.name in _RUN_OTHER_TOOLS:
                yield Delegated(event.name)


def _failed(result: Json) -> bool:
    """A rollout keeps no flag, so this goes by what Codex told the model."""
    if isinstance(result, str) and (found := _EXIT_CODE.match(result)):
        return found[1] != "0"
    if isinstance(data := parsed(result), dict):
        return bool(first(data, "metadata.exit_code"))
    return isinstance(result, str) and result.startswith(_REFUSALS)
