"""The session files that Claude Code keeps under `~/.claude/projects`."""

import re
from collections.abc import Iterator

from evalgate.record.reply import Message
from evalgate.transcripts.events import Called, CutOff, Delegated, Event, Returned, read_ending
from evalgate.transcripts.formats.claude_code import read_message, starts_a_subagent
from evalgate.transcripts.usage import read_spent
from evalgate.transcripts.values import Item, optional, tag

_NOT_TYPED = re.compile(r"\s*<(local-command-\w+|command-(name|message)|bash-\w+|task-notification)>")
_ADDED_CONTEXT = re.compile(r"<(system-reminder|ide_\w+)>.*?(</\1>\s*|\Z)", re.DOTALL)
_NO_MODEL = "<synthetic>"  # Claude Code wrote the message itself
_INTERRUPTED = "[Request interrupted by user"


def fits(item: Item) -> bool:
    return "type" in item and "sessionId" in item and ("parentUuid" in item or isinstance(item.get("message"), dict))


def read(items: list[Item]) -> Iterator[Event]:
    events = list(_events(items))
    yield from events
    acts = [
        event for event in events if isinstance(event, Called | Returned) or (isinstance(event, Message) and event.text)
    ]
    if acts and not isinstance(acts[-1], Message):
        yield CutOff("the session ends at a tool call, before any answer")


def _events(items: list[Item]) -> Iterator[Event]:
    # A resumed session repeats earlier lines, and a response is spread over several, of which the last has its usage.
    unique = {tag(item, "uuid") or at: item for at, item in enumerate(items)}.values()
    lines = [(item, optional(item, "message", dict)) for item in unique if item.get("type") in ("user", "assistant")]
    last_lines = {tag(message, "id"): item for item, message in lines}
    has_subagents = len({bool(item.get("isSidechain")) for item, _ in lines}) > 1  # false for a subagent's own file
    for item, message in lines:
        overheard = has_subagents and bool(item.get("isSidechain"))
        for event in _line(item, message):
            if not overheard or isinstance(event, Called | Returned):
                yield event
            if starts_a_subagent(event) and not has_subagents:
                yield Delegated(event.name)
        is_last = not tag(message, "id") or last_lines[message["id"]] is item
        if item["type"] == "assistant" and is_last and message.get("model") != _NO_MODEL:
            yield read_spent(message, tag(message, "model"))
            yield from () if overheard else read_ending(message)


def _line(item: Item, message: Item) -> Iterator[Event]:
    for event in read_message(item["type"], message):
        if not isinstance(event, Message):
            yield event
        elif item.get("isApiErrorMessage") or event.text.startswith(_INTERRUPTED):
            yield CutOff(event.text)
        elif event.role == "assistant":
            yield from () if message.get("model") == _NO_MODEL else [event]
        elif not (item.get("isMeta") or item.get("isCompactSummary") or _NOT_TYPED.match(event.text)):
            typed = _ADDED_CONTEXT.sub("", event.text).strip()
            yield from [Message("user", typed, event.attachments)] if typed or event.attachments else ()
