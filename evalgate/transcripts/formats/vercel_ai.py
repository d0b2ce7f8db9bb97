"""The Vercel AI SDK: model messages, UI messages, and a `generateText` result or its steps."""

from collections.abc import Iterator

from evalgate.transcripts.content import ROLES, read_content, refuse_unread_calls, result_of
from evalgate.transcripts.events import UNFINISHED_STREAM, Called, CutOff, Event, Returned, Spent, read_ending
from evalgate.transcripts.usage import hosted_uses, read_spent
from evalgate.transcripts.values import Item, first, has_part, mappings, optional, parsed, required, tag

_APPROVALS = ("tool-approval-request", "tool-approval-response")
_TOOL_PARTS = ("tool-call", "tool-result", *_APPROVALS)


def fits(item: Item) -> bool:
    match item:
        case {"steps": [{"finishReason": _, "content": list()}, *_]} | {"finishReason": _, "content": list()}:
            return True
    return item.get("role") in ROLES and (
        isinstance(item.get("parts"), list) or has_part(item, "content", *_TOOL_PARTS)
    )


def read(items: list[Item]) -> Iterator[Event]:
    for item in items:
        if item.get("role") in ROLES:
            yield from _message(item)
            continue
        for message in mappings(item, "initialResponseMessages"):  # calls that ran once they were approved
            yield from _message(message)
        for step in mappings(item, "steps") or [item]:
            yield from _step(step)


def _message(message: Item) -> Iterator[Event]:
    role = tag(message, "role")
    refuse_unread_calls(message)
    if message.get("parts") is None:
        yield from read_content(role, message.get("content"), _model_part)
    else:
        for parts in _split_steps(mappings(message, "parts")):
            events = read_content(role, parts, _ui_part)
            yield from sorted(events, key=lambda event: isinstance(event, Returned))  # a step's calls are one batch
    if role == "assistant":
        yield Spent()
        yield from read_ending(message)
        if any(part.get("state") == "streaming" for part in mappings(message, "parts")):
            yield CutOff(UNFINISHED_STREAM)


def _step(step: Item) -> Iterator[Event]:
    # `JSON.stringify` turns an Error into `{}`; its text survives in the last message for the model.
    told = [event for last in mappings(optional(step, "response", dict), "messages")[-1:] for event in _message(last)]
    errors = {event.id: event.result for event in told if isinstance(event, Returned) and event.failed}

    def read_part(part: Item) -> list[Event] | None:
        call_id, name = tag(part, "toolCallId"), tag(part, "toolName")
        if part.get("type") == "tool-result":
            return [Returned(call_id, part.get("output"), name=name)]
        if part.get("type") == "tool-error":
            return [Returned(call_id, errors.get(call_id, part.get("error")), True, name)]
        return _model_part(part)

    yield from read_content("assistant", step.get("content"), read_part)
    calls = (
        part for part in optional(step, "content", list) if isinstance(part, dict) and part.get("type") == "tool-call"
    )
    hosted = hosted_uses(tag(call, "toolName") for call in calls if call.get("providerExecuted"))
    yield read_spent(step, tag(optional(step, "response", dict), "modelId"), tools=hosted)
    yield from read_ending(step)


def _model_part(part: Item) -> list[Event] | None:
    kind, call_id = tag(part, "type"), tag(part, "toolCallId")
    if kind == "tool-call":
        return [Called(call_id, required(part, "toolName", str), parsed(part.get("input")))]
    if kind == "tool-result":
        output = required(part, "output", dict)
        failed = tag(output, "type") in ("error-text", "error-json", "execution-denied")
        return [Returned(call_id, result_of(first(output, "value", "reason")), failed, tag(part, "toolName"))]
    return [] if kind in _APPROVALS else None


def _split_steps(parts: list[Item]) -> list[list[Item]]:
    """One UI message holds every step of an answer."""
    steps: list[list[Item]] = [[]]
    for part in parts:
        if part.get("type") == "step-start":
            steps.append([])
        else:
            steps[-1].append(part)
    return [step for step in steps if step]


def _ui_part(part: Item) -> list[Event] | None:
    kind, call_id, state = tag(part, "type"), tag(part, "toolCallId"), tag(part, "state")
    if kind.startswith("data-"):
        return []
    if not (state and call_id):
        return None
    call = Called(call_id, tag(part, "toolName") or kind.removeprefix("tool-"), first(part, "input", "rawInput"))
    if not state.startswith("output-") or part.get("preliminary"):
        return [call]
    return [call, Returned(call_id, first(part, "output", "errorText", "approval.reason"), state != "output-available")]
