"""Tool calls in a part of an envelope that is not read, such as a trace's `input` or a second channel of a state."""

from collections.abc import Collection, Iterator

from evalgate.common.text import listing
from evalgate.record.reply import Json
from evalgate.transcripts.values import Item

_NOT_THE_AGENTS = ("expect", "reference")  # a recording may say what should have happened
_CALL_KEYS = ("tool_calls", "function_call", "functionCall", "toolUse")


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
