"""LangChain and LangGraph messages, from `model_dump()`, `messages_to_dict` or `dumpd`."""

import re
from collections.abc import Iterator

from evalgate.transcripts.content import read_content, result_of
from evalgate.transcripts.events import Called, Delegated, Event, Returned, read_ending
from evalgate.transcripts.formats import anthropic, openai_chat, openai_responses
from evalgate.transcripts.normalize import as_answers
from evalgate.transcripts.usage import read_spent
from evalgate.transcripts.values import Item, mappings, optional, parsed, required, tag

_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool", "function": "tool"}
_RECEIPT = "Returning structured response:"  # how `ToolStrategy` answers the call that carries the output
_TWICE = re.compile(r"\A(.{1,100})\1\Z")


def fits(item: Item) -> bool:
    kind, message = unwrap(item)
    return kind in _ROLES and "content" in message and "role" not in message


def read(items: list[Item]) -> Iterator[Event]:
    events = list(_messages(items))
    receipts = {event.id for event in events if isinstance(event, Returned) and str(event.result).startswith(_RECEIPT)}
    return as_answers({event.name for event in events if isinstance(event, Called) and event.id in receipts}, events)


def _messages(items: list[Item]) -> Iterator[Event]:
    for kind, message in map(unwrap, items):
        if _ROLES[kind] == "tool":
            failed = message.get("status") == "error"
            yield Returned(tag(message, "tool_call_id"), result_of(message["content"]), failed, tag(message, "name"))
        elif kind == "ai":
            yield from _response(message)
        else:
            yield from read_content(_ROLES[kind], message["content"], anthropic.read_block)


def unwrap(item: Item) -> tuple[str, Item]:
    match item:
        case {"lc": 1, "id": [*_, str(name)], "kwargs": dict(message)} | {"type": str(name), "data": dict(message)}:
            pass
        case _:
            name, message = tag(item, "type"), item
    return name.removesuffix("Chunk").removesuffix("Message").lower(), message


def _response(message: Item) -> Iterator[Event]:
    listed = [*mappings(message, "tool_calls"), *mappings(message, "invalid_tool_calls")]
    calls = [Called(tag(call, "id"), tag(call, "name"), parsed(call.get("args"))) for call in listed]
    calls = calls or list(openai_chat.read_calls(optional(message, "additional_kwargs", dict)))
    ids = {call.id for call in calls}

    def read_block(block: Item) -> list[Event] | None:
        kind = tag(block, "type")
        if (tag(block, "call_id") or tag(block, "id")) in ids and kind.endswith(("_use", "_call", "_chunk")):
            return []  # the same call again, in the provider's form
        if kind in ("tool_call", "server_tool_call"):
            return [Called(tag(block, "id"), required(block, "name", str), block.get("args"))]
        if kind == "server_tool_result":
            return [Returned(tag(block, "tool_call_id"), block.get("output"), block.get("status") == "error")]
        return list(openai_responses.read_item(block)) if kind.endswith("_call") else anthropic.read_block(block)

    yield from read_content("assistant", message["content"], read_block)
    yield from calls
    yield from (Delegated(call.name) for call in calls if isinstance(call.args, dict) and "subagent_type" in call.args)
    # Adding up chunks joins their labels too, so a provider that sends one twice gives `lengthlength`.
    metadata = optional(message, "response_metadata", dict)
    about = {key: _TWICE.sub(r"\1", tag(metadata, key)) for key in metadata}
    blocks = [each for each in message["content"] if isinstance(each, dict)] if message["content"] else []
    model = tag(about, "model_name") or tag(about, "model")
    bill = {**message, "service_tier": about.get("service_tier")}
    yield read_spent(bill, model, "usage_metadata", openai_responses.hosted_tools(blocks))
    yield from read_ending(about)
