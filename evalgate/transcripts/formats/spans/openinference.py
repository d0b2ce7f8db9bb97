"""Translates the attributes of an OpenInference span into those of the GenAI conventions."""

import re
from collections.abc import Iterator

from evalgate.record.reply import Json
from evalgate.transcripts.formats.spans.exports import Span
from evalgate.transcripts.values import Item, first, parsed, tag

_OPERATIONS = {"LLM": "chat", "TOOL": "execute_tool", "RETRIEVER": "retrieval"}
_RENAMED = {
    "llm.model_name": "response.model",
    "llm.token_count.prompt": "usage.input_tokens",
    "llm.token_count.completion": "usage.output_tokens",
    "llm.token_count.total": "usage.total_tokens",
    "llm.token_count.prompt_details.cache_read": "usage.cache_read.input_tokens",
    "llm.token_count.prompt_details.cache_write": "usage.cache_creation.input_tokens",
    "llm.finish_reason": "response.finish_reasons",
    "tool.id": "tool.call.id",
    "input.value": "tool.call.arguments",
}
_ROLES = {"model": "assistant", "ai": "assistant", "human": "user", "function": "tool"}


def as_genai(span: Span) -> Item:
    """The span's GenAI attributes, named without `gen_ai.`. Empty if it is not an OpenInference span."""
    flat = dict(_flattened(span.attributes))
    if not (operation := _OPERATIONS.get(tag(flat, "openinference.span.kind").upper())):
        return {}
    documents = _numbered(flat, "retrieval.documents")
    return {
        "operation.name": operation,
        "input.messages": [_message(message) for message in _numbered(flat, "llm.input_messages")],
        "output.messages": _one_response([_message(message) for message in _numbered(flat, "llm.output_messages")]),
        "retrieval.documents": [{"content": document.get("document.content")} for document in documents],
        "tool.name": flat.get("tool.name", span.name),
        **_result(flat.get("output.value") if operation == "execute_tool" else None),
        **{new: flat[old] for old, new in _RENAMED.items() if old in flat},
    }


def _flattened(value: Json, path: str = "") -> Iterator[tuple[str, Json]]:
    """Phoenix nests the attributes that instrumentors write with dots."""
    if isinstance(value, dict) or (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(item, f"{path}.{key}" if path else str(key))
    else:
        yield path, value


def _numbered(flat: Item, prefix: str) -> list[Item]:
    """The list that `prefix.0.key`, `prefix.1.key` and so on spell out."""
    pattern = re.compile(rf"{re.escape(prefix)}\.(\d{{1,9}})\.(.+)")
    items: dict[int, Item] = {}
    for key, value in flat.items():
        if found := pattern.fullmatch(key):
            items.setdefault(int(found[1]), {})[found[2]] = value
    return [items[at] for at in sorted(items)]


def _message(message: Item) -> Item:
    role, content = tag(message, "message.role"), message.get("message.content")
    role = _ROLES.get(role, role)
    parts = [_part(part) for part in _numbered(message, "message.contents")]
    if role == "tool" or message.get("message.tool_call_id"):
        about = {"id": message.get("message.tool_call_id"), "name": message.get("message.name")}
        response = "\n".join(tag(part, "content") for part in parts) if content is None else content
        return {"role": "tool", "parts": [{"type": "tool_call_response", "response": response, **about}]}
    if content is not None and not any(part["type"] == "text" for part in parts):
        parts.append({"type": "text", "content": content})
    calls = [
        (call.get("tool_call.id"), call.get("tool_call.function.name"), call.get("tool_call.function.arguments"))
        for call in _numbered(message, "message.tool_calls")
    ]
    if name := message.get("message.function_call_name"):
        calls.append((None, name, message.get("message.function_call_arguments_json")))
    parts += [{"type": "tool_call", "id": call_id, "name": name, "arguments": args} for call_id, name, args in calls]
    return {"role": role, "parts": parts}


def _part(part: Item) -> Item:
    if part.get("message_content.type", "text") == "text":
        return {"type": "text", "content": part.get("message_content.text", "")}
    return {"type": "blob", "content": part.get("message_content.image.image.url")}


def _one_response(messages: list[Item]) -> list[Item]:
    """Join the messages into one, since OpenInference writes each item of an OpenAI response as a message."""
    return [{"role": "assistant", "parts": [part for each in messages for part in each["parts"]]}] if messages else []


def _result(output: Json) -> Item:
    """LangChain's tools are traced with the whole message that they return."""
    data = parsed(output)
    message = (first(data, "data", "kwargs") or data) if isinstance(data, dict) else None
    if not (isinstance(message, dict) and "tool_call_id" in message):
        return {"tool.call.result": output}
    failed = {"error.type": "tool_error"} if message.get("status") == "error" else {}
    return {"tool.call.id": message["tool_call_id"], "tool.call.result": message.get("content"), **failed}
