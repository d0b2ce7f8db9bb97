"""Tool calls in a part of a reply that is not read, such as a trace's `input` or a completion's second choice."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from evalgate.common.text import listing
from evalgate.record.reply import Json, Reply
from evalgate.transcripts.events import Called, Event, Unread
from evalgate.transcripts.values import Item, tag

_NOT_THE_AGENTS = ("expect", "reference")  # a recording may say what should have happened
_CALL_KEYS = ("tool_calls", "tool_call_chunks", "function_call", "functionCall", "toolUse")
_WRAPPERS = ("message", "data", "kwargs")
_EXTRAS = ("metadata", "Metadata", "provider_specific_fields")
_OUTPUT_TOOLS = ("StructuredOutput", "set_model_response")  # their calls are answers


def unread_calls(envelope: Item, read: Json, earlier_calls: Collection[str]) -> str | None:
    """A message if the envelope has tool calls outside the part that was `read`. No guardrail on tools passes then."""
    for key, part in envelope.items():
        if part is read or key in ("output", "tool_calls", "structured_response") or key.startswith(_NOT_THE_AGENTS):
            continue
        if (tools := set(_tools_in(part))) and (unread := tools.difference(_tools_in(read), earlier_calls)):
            return (
                f"the reply has calls to {listing([f'`{tool}`' for tool in sorted(unread)])} under `{key}`, which is "
                "not read; return the whole run as one list of `messages`, or leave that key out"
            )
    return None


def unread_in_messages(items: list[Json], events: Sequence[Event]) -> list[Unread]:
    """The calls that messages or chunks hold on the side, to tools that the `events` read from them do not show."""
    parts = [part for item in items if isinstance(item, dict) for part in _parts(item)]
    found = [Unread(tool, where) for where, part in parts if where for tool in _tools_in(part) if tool]
    if not found:
        return []
    known = {*_OUTPUT_TOOLS, *(event.name for event in events if isinstance(event, Called))}
    known.update(_tools_in([part for where, part in parts if not where]))  # an output tool's call is no event
    return [each for each in found if each.tool not in known]


def doubt(reply: Reply, unread: Iterable[Unread]) -> Reply:
    """Keep guardrails on tools from passing, unless the reply has calls to these tools anyway."""
    called = {call.name for call in reply.tool_calls or ()}
    if not reply.unseen_calls and (missing := [each for each in unread if each.tool not in called]):
        tools = listing(sorted({f"`{each.tool}`" for each in missing if each.where == missing[0].where}))
        reply.unseen_calls = (
            f"the model's response has calls to {tools} {missing[0].where}, which may have run and are not read; "
            "return `output`, with every call under `tool_calls`"
        )
    return reply


def _parts(item: Item) -> Iterator[tuple[str, Json]]:
    """Each part of a message or a chunk. One that formats skip comes with the words for where it is."""
    for key, part in item.items():
        if not (part and isinstance(part, dict | list)):
            continue
        if _is_partial(item, key):
            yield "in a partial chunk", {key: part}
        elif key.endswith(_EXTRAS):
            yield f"under `{key}`", {key: part}
        elif key in _WRAPPERS and isinstance(part, dict):
            yield from _parts(part)
        elif key in ("choices", "candidates") and isinstance(part, list):
            for at, choice in enumerate(part):
                is_read = isinstance(choice, dict) and not (at or choice.get("index"))
                yield from _parts(choice) if is_read else [(f"in a later entry of `{key}`", choice)]
        else:
            yield "", {key: part}


def _is_partial(item: Item, key: str) -> bool:
    """Whether the part is skipped because a whole message ought to repeat it."""
    match key:
        case "event":  # Claude Code
            return True
        case "item":
            return tag(item, "type").startswith("response.")
        case "delta":
            return "message" in item
        case "tool_call_chunks":
            return tag(item, "type") != "AIMessageChunk"
    return bool(item.get("partial"))  # ADK


def _tools_in(value: Json, is_call: bool = False) -> Iterator[str]:
    match value:
        case {"name": str(name)} if is_call or value.get("type") in ("function_call", "tool_use", "tool_call"):
            yield name
        case {"function": {"name": str(name), "arguments": _}} | {"tool": str(name), "tool_input": _}:
            yield name
        case dict():
            for key, item in value.items():
                yield from _tools_in(item, key in _CALL_KEYS)
        case list():
            for item in value:
                yield from _tools_in(item, is_call)
