"""OpenAI Responses: a Response object, or its items, which are also the Agents SDK's `to_input_list()`."""

from collections import Counter
from collections.abc import Iterator

from evalgate.common.text import as_text
from evalgate.record.reply import Message
from evalgate.transcripts.content import read_content, result_of
from evalgate.transcripts.events import Aside, Called, CutOff, Event, Returned, Spent
from evalgate.transcripts.usage import hosted_uses, read_spent
from evalgate.transcripts.values import Item, first, mappings, parsed, required, tag

_RESULTS = ("_call_output", "tool_search_output")
_SEARCHES = ("web_search_call", "file_search_call")  # their results come only on request
_BOOKKEEPING = ("reasoning", "compaction", "item_reference", "mcp_list_tools", "mcp_approval_response")
_PROGRAMS = ("program", "program_output")  # code that calls tools; each of those calls is an item of its own
_SETTINGS = (
    "additional_tools",
    "configuration_update",
    "compaction_trigger",
    "reasoning_deadline",
    "current_time_reminder",
)
_SILENT = (*_BOOKKEEPING, *_PROGRAMS, *_SETTINGS)


def fits(item: Item) -> bool:
    """Ordinary messages are the same as chat's, and are read there."""
    kind = tag(item, "type")
    is_step = kind.endswith(("_call", *_RESULTS)) or kind in ("mcp_approval_request", *_SILENT)
    has_id = "id" in item or "call_id" in item or "summary" in item
    is_whole = item.get("object") == "response" or item.get("phase") == "commentary"
    return (is_step and has_id) or kind in _SETTINGS or is_whole


def read(items: list[Item]) -> Iterator[Event]:
    for item in items:
        if item.get("object") != "response":
            if tools := hosted_tools([item]):  # a total of tokens may be reported beside the items
                yield Spent(extras={**tools})
            yield from read_item(item)
            continue
        for part in mappings(item, "output"):
            yield from read_item(part)
        tools = hosted_tools(mappings(item, "output"))
        if type(billed := first(item, "tool_usage.web_search.num_requests")) is int:
            tools["web_searches"] = billed
        yield read_spent(item, tag(item, "model"), tools=tools)
        if tag(item, "status") not in ("completed", ""):
            cause = first(item, "error.message", "incomplete_details.reason") or "it gives no reason"
            yield CutOff(f"the response is {item['status']}: {as_text(cause)}")


def hosted_tools(items: list[Item]) -> Counter[str]:
    """The uses that are charged for beside the tokens."""
    billed = (item for item in items if item.get("type") != "web_search_call" or is_billed_search(item))
    return hosted_uses(kind.removesuffix("_call") for item in billed if (kind := tag(item, "type")).endswith("_call"))


def is_billed_search(item: Item, kind: str = "web_search_call") -> bool:
    return item.get("type") == kind and first(item, "action.type") not in ("open_page", "find_in_page")


def read_item(item: Item) -> Iterator[Event]:
    kind, call_id = tag(item, "type"), tag(item, "call_id") or tag(item, "id")
    if kind.endswith(_RESULTS):
        yield Returned(call_id, result_of(item.get("output")), item.get("status") in ("failed", "incomplete"))
    elif kind in ("function_call", "mcp_approval_request"):
        yield Called(call_id, _name(item), parsed(item.get("arguments")))
    elif kind == "custom_tool_call":
        yield Called(call_id, required(item, "name", str), item.get("input"))
    elif kind.endswith("_call"):
        yield from _built_in(item, call_id, tag(item, "name") or kind.removesuffix("_call"))
    elif kind not in _SILENT:
        for event in read_content("assistant", item.get("content")):
            yield Aside(event.text) if isinstance(event, Message) and item.get("phase") == "commentary" else event


def _name(call: Item) -> str:
    """Codex keeps an MCP server's prefix apart from its tool's name."""
    name, namespace = required(call, "name", str), tag(call, "namespace")
    return f"{namespace.removesuffix('__')}__{name}" if namespace.startswith("mcp__") else name


def _built_in(item: Item, call_id: str, name: str) -> Iterator[Event]:
    """A hosted tool holds its own result. One with a `call_id` is run by the caller, and answered later."""
    approved = tag(item, "approval_request_id")
    if not approved:
        args = parsed(first(item, "arguments", "action", "operation"))
        yield Called(call_id, name, args or {key: item[key] for key in ("queries", "code") if key in item} or args)
    failed = bool(item.get("error")) or item.get("status") == "failed"
    if failed or (not item.get("call_id") and tag(item, "status") in ("completed", "")):
        result = first(item, "error", "output", "results", "outputs")
        hidden = item["type"] in _SEARCHES and result is None and not failed
        yield Returned(approved or call_id, result, failed, name, hidden)
