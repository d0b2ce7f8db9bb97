"""Gemini contents and responses, and the events of ADK, from the REST API or any SDK."""

from collections.abc import Iterator

from evalgate.common.text import as_text
from evalgate.record.reply import Json
from evalgate.transcripts.content import read_content, refuse_unread_calls
from evalgate.transcripts.events import (
    UNFINISHED_STREAM,
    Abridged,
    Called,
    Cited,
    CutOff,
    Delegated,
    Event,
    Returned,
    Spent,
    read_ending,
)
from evalgate.transcripts.normalize import without_calls_to
from evalgate.transcripts.usage import read_spent
from evalgate.transcripts.values import Item, first, mappings, optional, required, snake_case, tag

_ROLES = {"model": "assistant", "user": "user", "": "user", "function": "tool", "tool": "tool", "system": "system"}
_RESPONSE_KEYS = {
    *("candidates", "prompt_feedback", "usage_metadata", "model_version", "response_id", "create_time"),
    *("sdk_http_response", "automatic_function_calling_history"),
}
_GOOD_ENDINGS = ("", "STOP", "FINISH_REASON_UNSPECIFIED")


def fits(item: Item) -> bool:
    return is_response(item) or _is_event(item) or _is_content(item)


def is_response(item: Item) -> bool:
    match item:
        case {"candidates": [{"content": {"parts": _} | {"role": _}} | {"finishReason": _} | {"finish_reason": _}, *_]}:
            return True
    if item.keys().isdisjoint({"promptFeedback", "prompt_feedback", "usageMetadata"}):
        return False
    return snake_case(item).keys() <= _RESPONSE_KEYS  # a blocked prompt, or a stream's last chunk, has no candidate


def read(items: list[Item]) -> Iterator[Event]:
    return without_calls_to({"set_model_response"}, list(_items(items)))  # ADK repeats that answer as text


def _items(items: list[Item]) -> Iterator[Event]:
    for item in items:
        if is_response(item):
            yield from _response(snake_case(item))
            if item.get("automatic_function_calling_history", []) is None:
                yield Abridged()  # a chat of the Python SDK runs tools, and returns its last response alone
        elif _is_event(item):
            yield from _event(snake_case(item))
        else:
            yield from _history([item])


def _is_event(item: Item) -> bool:
    return "author" in item and ("invocation_id" in item or "invocationId" in item or type(item.get("actions")) is dict)


def _is_content(item: Item) -> bool:
    """Other formats have `parts` too, and give each a type."""
    parts = item.get("parts")
    if not isinstance(parts, list) or "role" not in item or tag(item, "role") not in _ROLES:
        return False
    return not any(isinstance(part, dict) and "type" in part for part in parts)


def _history(contents: list[Item]) -> Iterator[Event]:
    for content in contents:
        yield from _content(content, tag(content, "role"))
        if content.get("role") == "model":
            yield Spent()


def _response(response: Item) -> Iterator[Event]:
    yield from _history(mappings(response, "automatic_function_calling_history"))
    candidate = snake_case(next(iter(mappings(response, "candidates")), {}))
    yield from _grounding(candidate)
    yield from _content(optional(candidate, "content", dict), "model")
    yield _spent(response, candidate)
    yield from _ending(candidate)
    if reason := snake_case(optional(response, "prompt_feedback", dict)).get("block_reason"):
        yield CutOff(f"the provider's filter blocked the prompt ({as_text(reason)})")


def _event(event: Item) -> Iterator[Event]:
    if event.get("partial"):  # a later event repeats the parts as a whole
        yield CutOff(UNFINISHED_STREAM)
        return
    content = optional(event, "content", dict)
    role = "user" if event.get("author") == "user" else tag(content, "role") or "model"
    yield from _grounding(event)
    for each in _content(content, role) if content.get("parts") else ():
        yield each
        if isinstance(each, Called) and isinstance(each.args, dict) and each.args.keys() == {"request"}:
            yield Delegated(each.name)  # the one parameter of an `AgentTool`, whose run has a session of its own
    if "usage_metadata" in event:
        yield _spent(event, event)
    elif content.get("role") == "model":
        yield Spent()
    yield from _ending(event)
    if error := first(event, "error_message", "error_code"):
        yield CutOff(as_text(error))


def _spent(response: Item, candidate: Item) -> Spent:
    model, grounding = tag(response, "model_version"), snake_case(optional(candidate, "grounding_metadata", dict))
    searches = len({as_text(query) for query in optional(grounding, "web_search_queries", list) if query})
    if "gemini-1." in model or "gemini-2." in model:  # these charge for a grounded prompt, and later ones for a query
        searches = min(searches, 1)
    on_maps = any(chunk.get("maps") for chunk in mappings(grounding, "grounding_chunks"))
    return read_spent(response, model, "usage_metadata", {"web_searches": searches, "maps_searches": int(on_maps)})


def _ending(response: Item) -> Iterator[Event]:
    if (reason := tag(response, "finish_reason")) not in _GOOD_ENDINGS:
        yield next(read_ending(response), CutOff(f"the model stopped early (`finish_reason` is `{reason}`)"))


def _content(content: Item, role: str) -> Iterator[Event]:
    refuse_unread_calls(content)
    parts = [snake_case(part) if isinstance(part, dict) else part for part in optional(content, "parts", list)]
    yield from read_content(_ROLES.get(role, role), [_typed(part) for part in parts], _read_part)


def _typed(part: Json) -> Json:
    is_speech = isinstance(part, dict) and "text" in part and not part.keys() & {"function_call", "function_response"}
    return {**part, "type": "text"} if is_speech else part


def _read_part(part: Item) -> list[Event] | None:
    if call := optional(part, "function_call", dict):
        name = required(call, "name", str)
        return [Called(tag(call, "id") or name, name, call.get("args") or {})]
    if answer := optional(part, "function_response", dict):
        return _function_response(answer)
    if code := optional(part, "executable_code", dict):
        return [Called("code_execution", "code_execution", {"code": code.get("code")})]
    if ran := optional(part, "code_execution_result", dict):
        return [Returned("code_execution", ran.get("output"), ran.get("outcome") != "OUTCOME_OK", "code_execution")]
    if hosted := snake_case(optional(part, "tool_call", dict)):
        return [Called(tag(hosted, "id"), _hosted_name(hosted), hosted.get("args"))]
    if hosted := snake_case(optional(part, "tool_response", dict)):
        return [Returned(tag(hosted, "id"), hosted.get("response"), name=_hosted_name(hosted), hidden=True)]
    return None


def _hosted_name(tool: Item) -> str:
    return tag(tool, "tool_name") or tag(tool, "tool_type").lower()


def _function_response(answer: Item) -> list[Event]:
    """Read a tool's result. Gemini requires a mapping, so the SDKs wrap any other value under a single key."""
    name, result = tag(answer, "name"), answer.get("response")
    failed = isinstance(result, dict) and bool(result.get("error") or result.get("status") == "error")
    if isinstance(result, dict) and len(result) == 1 and result.keys() <= {"output", "result", "return_value", "error"}:
        (result,) = result.values()
    if media := [snake_case(part) for part in mappings(answer, "parts")]:
        result = [{"type": "text", "text": as_text(result)}, *media]
    return [Returned(tag(answer, "id") or name, result, failed, name)]


def _grounding(response: Item) -> Iterator[Event]:
    about = snake_case(optional(response, "grounding_metadata", dict))
    if queries := about.get("web_search_queries"):
        yield Called("google_search", "google_search", {"queries": queries})
        yield Returned("google_search", None, hidden=True)
    passages = (first(snake_case(chunk), "retrieved_context.text") for chunk in mappings(about, "grounding_chunks"))
    yield from (Cited(text) for text in passages if isinstance(text, str))
