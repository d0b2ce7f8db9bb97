"""Tool calls where nothing reads them: in a trace's metadata, under an unknown key, or written into the text."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from evalgate.common.text import listing
from evalgate.record.reply import Json, Reply, ToolCall
from evalgate.transcripts.events import Called, Event, Unread
from evalgate.transcripts.values import Item, first, folded, parsed_or_text, tag

_CODE = re.compile(r"(```|~~~).*?(?:\1|\Z)|`[^`\n]*`", re.DOTALL)
# A tag that is quoted, indented or inside a sentence is only being mentioned.
_CALL = re.compile(
    r"""(?<!['"(\t])(?<![\w,> ] )<tool_call>\s*(?=\{|<function=|[\w.-]+\s*<arg_key>)"""
    r"(?P<body>.*?)(?:</tool_call>|\Z)(?P<sentence_goes_on>[ \t]*[^\s<])?",
    re.DOTALL,
)
_NAME = re.compile(r"""(?:\A<function=|\A|["']name["']\s*:\s*["'])([\w.-]+)""")


@dataclass(slots=True, frozen=True)
class Written(Unread):
    """The server or the agent may have parsed it too, and then the reply has a call with these arguments."""

    args: Json = None


def written_calls(text: str) -> Iterator[Written]:
    if "<tool_call>" not in text:
        return
    for found in _CALL.finditer(_CODE.sub("", text)):
        if not isinstance(call := parsed_or_text(found["body"]), dict):
            call = {"name": name[1]} if (name := _NAME.search(found["body"])) else {}
        if not found["sentence_goes_on"] and (tool := tag(call, "name")):
            yield Written(tool, "as `<tool_call>` text", call.get("arguments"))


_NOT_THE_AGENTS = ("expect", "reference")  # a recording may say what should have happened
_CALL_KEY = re.compile(r"(tool|function)s?(call(s|ed|chunks)?|use[sd]?|invocations?)(made)?|(called|used)tools")
_WRAPPERS = ("message", "data", "kwargs")
_EXTRAS = ("metadata", "Metadata", "provider_specific_fields")
_OUTPUT_TOOLS = ("StructuredOutput", "set_model_response")  # their calls are answers
_PARTIAL = "in a partial chunk"


class _Call(NamedTuple):
    """What tells one call from another. What is not known is empty, and matches anything."""

    tool: str
    id: str = ""
    args: str = ""


def unread_calls(envelope: Item, read: Json, made: Iterable[ToolCall], earlier_calls: Sequence[str]) -> str | None:
    """A message if the envelope has tool calls outside the part that was `read`. No guardrail on tools passes then."""
    known = None
    for key, part in envelope.items():
        if part is read or key in ("output", "tool_calls", "structured_response") or key.startswith(_NOT_THE_AGENTS):
            continue
        if not (found := set(_calls_in({key: part}))):
            continue
        if known is None:
            in_thread = list(_calls_in(read))
            named = {call.tool for call in in_thread}  # these have ids, which the reply's own calls lack
            known = _Known([*in_thread, *(_call(call.name, "", call.args) for call in made if call.name not in named)])
        if unread := Counter(call.tool for call in found if call not in known) - Counter(earlier_calls):
            return (
                f"the reply has calls to {listing([f'`{tool}`' for tool in sorted(unread)])} under `{key}`, which is "
                "not read; return the whole run as one list of `messages` or of `tool_calls`, or leave that key out"
            )
    return None


def unread_in_messages(items: list[Json], events: Sequence[Event]) -> list[Unread]:
    """The calls that messages or chunks hold on the side, and that the `events` read from them do not show."""
    parts = [part for item in items if isinstance(item, dict) for part in _parts(item)]
    found = [(where, call) for where, part in parts if where for call in _calls_in(part) if call.tool]
    if not found:
        return []
    made = [_call(event.name, event.id, event.args) for event in events if isinstance(event, Called)]
    in_the_open = _calls_in([part for where, part in parts if not where])  # an output tool's call is no event
    known = _Known([*map(_Call, _OUTPUT_TOOLS), *made, *in_the_open])
    return [
        Unread(call.tool, where)
        for where, call in found  # ADK gives a partial call an id of its own
        if (call._replace(id="") if where == _PARTIAL and call.args else call) not in known
    ]


def doubt(reply: Reply, unread: Iterable[Unread]) -> Reply:
    """Keep guardrails on tools from passing, unless these are calls in text that the reply has anyway."""
    if not reply.unseen_calls and (missing := _beyond(reply.tool_calls or (), list(unread))):
        tools = listing(sorted({f"`{each.tool}`" for each in missing if each.where == missing[0].where}))
        reply.unseen_calls = (
            f"the model's response has calls to {tools} {missing[0].where}, which may have run and are not read; "
            "return `output`, with every call under `tool_calls`"
        )
    return reply


def _beyond(made: Sequence[ToolCall], unread: list[Unread]) -> list[Unread]:
    if not unread:
        return []
    known = _Known(_call(call.name, "", call.args) for call in made)
    surplus = Counter(each.tool for each in unread) - Counter(call.name for call in made)
    return [
        each
        for each in unread
        if not isinstance(each, Written) or surplus[each.tool] or _call(each.tool, "", each.args) not in known
    ]


class _Known:
    """The calls that were read, to tell a copy of one from another call to the same tool."""

    def __init__(self, calls: Iterable[_Call]) -> None:
        self._keys = {key for call in calls for key in product([call.tool], (call.id, None), (call.args, None))}

    def __contains__(self, call: _Call) -> bool:
        ids, args = ((given, "") if given else (None,) for given in (call.id, call.args))
        return not self._keys.isdisjoint(product([call.tool], ids, args))


def _call(tool: str, call_id: Json, args: Json) -> _Call:
    whole = parsed_or_text(args)  # a chunk has a part of the text, or an empty mapping
    return _Call(tool, str(call_id or ""), json.dumps(whole, sort_keys=True) if whole and type(whole) is dict else "")


def _parts(item: Item) -> Iterator[tuple[str, Json]]:
    """Each part of a message or a chunk. One that formats skip comes with the words for where it is."""
    for key, part in item.items():
        if not (part and isinstance(part, dict | list)):
            continue
        if _is_partial(item, key):
            yield _PARTIAL, {key: part}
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


def _calls_in(value: Json, is_call: bool = False) -> Iterator[_Call]:
    if isinstance(value, list):
        for item in value:
            yield from [_Call(item)] if is_call and isinstance(item, str) else _calls_in(item, is_call)
    elif isinstance(value, dict):
        if call := _as_call(value, is_call or value.get("type") in ("function_call", "tool_use", "tool_call")):
            yield call
            return
        for key, item in value.items():
            if isinstance(item, dict | list):
                yield from _calls_in(item, _names_calls(key))


def _as_call(value: Item, is_call: bool) -> _Call | None:
    call_id = first(value, "call_id", "toolUseId", "toolCallId", "id")
    match value:
        case {"function": {"name": str(name), "arguments": args}} | {"tool": str(name), "tool_input": args}:
            return _call(name, call_id, args)
    if is_call and isinstance(name := first(value, "name", "toolName", "tool_name", "tool", "function.name"), str):
        return _call(name, call_id, first(value, "args", "arguments", "input"))
    return None


@lru_cache(maxsize=1024)
def _names_calls(key: str) -> bool:
    return bool(_CALL_KEY.fullmatch(folded(key)))
