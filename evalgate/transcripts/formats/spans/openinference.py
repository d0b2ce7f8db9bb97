"""Translates the attributes of an OpenInference span into those of the GenAI conventions."""

import re
from collections.abc import Iterator

from evalgate.record.reply import Json
from evalgate.transcripts.formats.spans.exports import Span
from evalgate.transcripts.values import Item, first, parsed_or_text, tag

_OPERATIONS = {"LLM": "chat", "TOOL": "execute_tool", "RETRIEVER": "retrieval", "AGENT": "invoke_agent"}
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
    "llm.cost.total": "cost_usd",
    **{key: key for key in ("output.value", "tool.parameters", "smolagents.max_steps")},
}
_REDACTED = "__REDACTED__"
_ENVELOPE = re.compile(r"""\s*(["'\\]*[{[<]|[\w.]+[(=]|(None|null)\Z)""")
_ROLES = {"model": "assistant", "ai": "assistant", "human": "user", "function": "tool"}


def as_genai(span: Span) -> Item:
    """The span's GenAI attributes, named without `gen_ai.`. Empty if it is not an OpenInference span."""
    flat = dict(_flattened(span.attributes))
    if not (operation := _OPERATIONS.get(tag(flat, "openinference.span.kind").upper())):
        return {}
    output = [_message(message) for message in _numbered(flat, "llm.output_messages")]
    if any(value == _REDACTED for key, value in flat.items() if key.startswith("llm.output_messages")):
        output = []
    flat = {key: value for key, value in flat.items() if value != _REDACTED}
    history = [_message(message) for message in _numbered(flat, "llm.input_messages")]
    if operation == "invoke_agent":
        history = history or _plain("user", flat.get("input.value"))
        if not (output and _says(output[-1])):
            output += _plain("assistant", flat.get("output.value"))
    documents = _numbered(flat, "retrieval.documents")
    return {
        "operation.name": operation,
        "input.messages": history,
        "output.messages": output if operation == "invoke_agent" else _one_response(output),
        "retrieval.documents": [{"content": document.get("document.content")} for document in documents],
        "tool.name": flat.get("tool.name", span.name),
        **_result(flat if operation != "chat" else {}),
        **{new: flat[old] for old, new in _RENAMED.items() if old in flat},
    }


def _plain(role: str, value: Json) -> list[Item]:
    """An agent's input or output, if it is plain text. Anything else is an envelope of its framework's."""
    is_plain = isinstance(value, str) and value.strip() and not _ENVELOPE.match(value)
    return [{"role": role, "parts": [{"type": "text", "content": value}]}] if is_plain else []


def _says(message: Item) -> bool:
    return message["role"] == "assistant" and any(part["type"] == "text" for part in message["parts"])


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
    pieces = (text for key, text in message.items() if key.startswith("message.content."))  # the Claude Agent SDK's
    parts += [{"type": "text", "content": text} for text in pieces]
    if role == "tool" or message.get("message.tool_call_id"):
        about = {"id": message.get("message.tool_call_id"), "name": message.get("message.name")}
        response = "\n".join(tag(part, "content") for part in parts) if content is None else content
        return {"role": "tool", "parts": [{"type": "tool_call_response", "response": response, **about}]}
    if content is not None and not any(part["type"] == "text" for part in parts):
        parts.append({"type": "text", "content": content})
    if listed := _numbered(message, "message.tool_calls"):  # some instrumentors repeat these among the contents
        parts = [*(part for part in parts if part["type"] != "tool_call"), *map(_call, listed)]
    if name := message.get("message.function_call_name"):
        parts.append(
            {"type": "tool_call", "name": name, "arguments": message.get("message.function_call_arguments_json")}
        )
    return {"role": role, "parts": parts}


def _call(call: Item) -> Item:
    name, args = call.get("tool_call.function.name"), call.get("tool_call.function.arguments")
    return {"type": "tool_call", "id": tag(call, "tool_call.id"), "name": name, "arguments": args}


def _part(part: Item) -> Item:
    if "tool_call.function.name" in part:
        return _call(part)
    if part.get("message_content.type", "text") == "text":
        return {"type": "text", "content": part.get("message_content.text", "")}
    return {"type": "blob", "content": part.get("message_content.image.image.url")}


def _one_response(messages: list[Item]) -> list[Item]:
    """Join the messages into one, since OpenInference writes each item of an OpenAI response as a message."""
    return [{"role": "assistant", "parts": [part for each in messages for part in each["parts"]]}] if messages else []


def _result(flat: Item) -> Item:
    """LangChain's tools are traced with the whole message that they return."""
    data = parsed_or_text(output := flat.get("output.value"))
    if isinstance(data, str) and flat.get("output.mime_type") == "application/json":
        output = data
    message = (first(data, "data", "kwargs") or data) if isinstance(data, dict) else None
    if not (isinstance(message, dict) and "tool_call_id" in message):
        return {"tool.call.result": output}
    failed = {"error.type": "tool_error"} if message.get("status") == "error" else {}
    return {"tool.call.id": message["tool_call_id"], "tool.call.result": message.get("content"), **failed}
