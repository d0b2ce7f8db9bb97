"""A conversation as every report draws it: turns of steps, alone or set beside the baseline's."""

import json
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Literal

from evalgate.common.text import as_text, count, quote
from evalgate.record.reply import Attachment, Message, ToolCall, Turn
from evalgate.record.turns import split_turn


@dataclass(slots=True, unsafe_hash=True)  # never changed, but a frozen one is slow to make
class ShownStep:
    """One thing that was said, done or read."""

    kind: Literal["user", "agent", "tool", "context"]
    text: str  # for a tool, its arguments
    tool: str = ""
    result: str | None = None
    status: Literal["ok", "error", "unanswered"] = "ok"
    attachments: tuple[Attachment, ...] = ()
    stood_in: bool = False  # the model was told the case's `tool_results`, and not what the tool returned
    change: Literal["added", "removed", "changed"] | None = None  # against the baseline, which alone has a removed step
    before: "ShownStep | None" = None  # the baseline's, if it changed

    @property
    def line(self) -> str:
        if self.kind != "tool":
            return self.text + "".join(f"\n(attached: {file.name})" for file in self.attachments)
        marks: list[str] = [] if self.status == "ok" else [self.status]
        if self.stood_in:
            marks.append("tool_results")
        return f"{self.tool}({self.text})" + "".join(f" [{mark}]" for mark in marks)

    @property
    def in_baseline(self) -> "ShownStep | None":
        return None if self.change == "added" else self.before or self

    @property
    def in_trial(self) -> "ShownStep | None":
        return None if self.change == "removed" else self


@dataclass(slots=True)
class ShownTurn:
    """One turn: what the user said, and all that the agent did about it."""

    number: int
    steps: list[ShownStep]
    about: str = ""  # its model, time and tokens

    @property
    def differs(self) -> bool:
        return any(step.change for step in self.steps)


def lay_out(
    turns: Sequence[Turn], unanswered: str | None = None, files: tuple[Attachment, ...] = ()
) -> list[ShownTurn]:
    """`unanswered` is the prompt that the agent failed on, and `files` were attached to it."""
    groups: list[tuple[list[ShownStep], str]] = []
    for turn in turns:
        *earlier, last = _steps_by_turn(turn)
        groups += [*((steps, "") for steps in earlier), (last, _about(turn))]
    if unanswered:
        groups.append(([ShownStep("user", unanswered, attachments=files)], "no reply"))
    return [ShownTurn(number, steps, about) for number, (steps, about) in enumerate(groups, start=1)]


def beside(now: Sequence[ShownTurn], baseline: Sequence[ShownTurn]) -> list[ShownTurn]:
    """`now`, turn by turn and call by call, with each step that differs from the baseline's marked."""
    nothing = ShownTurn(0, [])
    return [
        ShownTurn(number, list(_aligned(before.steps, own.steps)), own.about)
        for number, (own, before) in enumerate(zip_longest(now, baseline, fillvalue=nothing), start=1)
    ]


def _steps_by_turn(turn: Turn) -> list[list[ShownStep]]:
    reply, messages = turn.reply, turn.conversation
    # `after` counts the reply's own messages, which may not include the prompt.
    shift = len(messages) - (len(reply.messages) or 1)
    calls: dict[int, list[ShownStep]] = {}
    for call in reply.tool_calls or ():
        calls.setdefault(min(call.after + shift, len(messages)), []).append(_called(call))
    groups = []
    for span in split_turn(turn):
        steps = [] if span.start else calls.get(0, [])
        for index in span:
            if index == len(messages) - 1:
                steps += [ShownStep("context", passage) for passage in reply.context or ()]
            steps += [said(messages[index]), *calls.get(index + 1, ())]
        groups.append(steps)
    return groups


def said(message: Message) -> ShownStep:
    return ShownStep("user" if message.role == "user" else "agent", message.text, attachments=message.attachments)


def _called(call: ToolCall) -> ShownStep:
    arguments = "" if call.args is None else quote(call.args)
    result = None if call.result is None else as_text(call.result)
    return ShownStep("tool", arguments, call.name, result, call.status, call.images, call.stood_in)


def _about(turn: Turn) -> str:
    reply, seconds = turn.reply, turn.seconds
    facts = [
        reply.model,
        None if seconds is None else f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s",
        count(reply.usage.total, "token") if reply.usage else None,
        "tool calls not reported" if reply.tool_calls is None else None,
    ]
    return " · ".join(filter(None, facts))


def _aligned(before: list[ShownStep], now: list[ShownStep]) -> Iterator[ShownStep]:
    """Align two turns' steps: equal ones first, and between those, calls to one tool or messages from one side."""
    if before == now:
        yield from now
        return
    for same, old, new in _blocks(before, now, _content):
        if same:
            yield from new
            continue
        for alike, was, is_now in _blocks(old, new, lambda step: (step.kind, step.tool)):
            if alike:
                yield from (
                    replace(own, change="changed", before=other) for other, own in zip(was, is_now, strict=True)
                )
            else:
                yield from (replace(step, change="removed") for step in was)
                yield from (replace(step, change="added") for step in is_now)


def _blocks(
    before: list[ShownStep], now: list[ShownStep], key: Callable[[ShownStep], Hashable]
) -> Iterator[tuple[bool, list[ShownStep], list[ShownStep]]]:
    matcher = SequenceMatcher(None, [key(step) for step in before], [key(step) for step in now])
    return ((tag == "equal", before[a:b], now[c:d]) for tag, a, b, c, d in matcher.get_opcodes())


def _content(step: ShownStep) -> ShownStep:
    """A call is the same in whatever order its JSON has the keys."""
    if step.kind != "tool":
        return step
    return replace(step, text=_keys_sorted(step.text), result=step.result and _keys_sorted(step.result))


def _keys_sorted(text: str) -> str:
    try:
        return json.dumps(json.loads(text), sort_keys=True)
    except (ValueError, RecursionError):
        return text
