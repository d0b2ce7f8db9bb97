"""Builds a reply from events: pairs each result with its call, picks the output and adds up the spending."""

from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import pairwise

from evalgate.common.errors import CallError
from evalgate.common.text import listing, quote
from evalgate.record.reply import Message, Reply, ToolCall
from evalgate.transcripts.events import (
    Abridged,
    Aside,
    Called,
    Cited,
    CutOff,
    Delegated,
    Event,
    Failed,
    Returned,
    Spent,
)
from evalgate.transcripts.spend import add_up


def assemble(events: Sequence[Event], before: Sequence[Event] = ()) -> Reply:
    """Build a turn's reply. `before` is the earlier thread, which may hold a call that waited for approval."""
    calls = _Calls(before)
    said: list[Message] = []
    for previous, event in pairwise([None, *events]):
        match event:
            case Message(_, text, attachments) if text.strip() or attachments:
                said.append(event)
            case Aside(text):
                said.append(Message("assistant", text))
            case Called():
                calls.open(event, len(said), parallel=isinstance(previous, Called))
            case Returned():
                calls.answer(event, len(said))
    # Without the agent's side of the run its calls are unknown, which is not the same as none.
    abridged = any(isinstance(event, Abridged) for event in events) or all(message.role == "user" for message in said)
    reply = Reply(_output(events), said, calls.made() or (None if abridged else []), fault=fault_in(events))
    steps = [event for event in events if isinstance(event, Message | Called | Returned)]
    match steps[-2:]:
        case [Returned(), Message("assistant", text)]:
            reply.no_answer = not text.strip()
    reply.context = list(dict.fromkeys(event.text for event in events if isinstance(event, Cited))) or None
    reply.unseen_calls = unseen_calls([event.tool for event in events if isinstance(event, Delegated)])
    add_up([event for event in events if isinstance(event, Spent)], reply)
    return reply


def fault_in(events: Sequence[Event]) -> str | None:
    """Why the run is not whole, if it is not. A cut-off response does not count if the agent went on after it."""
    fault = None
    for event in events:
        match event:
            case Failed(cause):
                return f"the agent's run did not finish: {cause}"
            case CutOff(cause):
                fault = fault or f"the agent's reply is not whole: {cause}"
            case Message("assistant", text) if text.strip():
                fault = None
            case Called():
                fault = None
    return fault


def unseen_calls(tools: Sequence[str]) -> str | None:
    if not tools:
        return None
    names = listing([f"`{tool}`" for tool in dict.fromkeys(tools)], 3, " or ")
    return (
        f"an agent or a script ran inside {names}, and the reply does not show its tool calls; "
        "set `traffic: observe`, or return every call under `tool_calls`"
    )


def _output(events: Sequence[Event]) -> str:
    """The last thing that the assistant said. A blank message counts, unless it only carries calls."""
    for upcoming, event in pairwise([None, *reversed(events)]):
        match event:
            case Message("assistant", text) if text.strip() or not isinstance(upcoming, Called):
                return text
    return ""


class _Calls:
    """Pairs results with calls. Ids get reused, so a result goes to the latest calls with its id, oldest first."""

    def __init__(self, before: Sequence[Event]) -> None:
        self._made: list[ToolCall] = []
        self._earlier = {event.id: event for event in before if isinstance(event, Called)}
        self._by_id: dict[str, deque[int]] = {}
        self._by_name: dict[str, deque[int]] = defaultdict(deque)
        self._parallel_ids: set[str] = set()
        self._batches: dict[str, list[int]] = defaultdict(list)

    def made(self) -> list[ToolCall]:
        for batch in self._batches.values():
            for at in batch:
                self._made[at].overlaps = max(self._made[at].overlaps, batch[-1] - at)
        return self._made

    def open(self, event: Called, after: int, *, parallel: bool = False) -> None:
        if not parallel:
            self._parallel_ids = set()
        if event.id not in self._parallel_ids:
            self._parallel_ids.add(event.id)
            self._by_id[event.id] = deque()
        at = len(self._made)
        self._made.append(ToolCall(event.name, event.args, status="unanswered", after=after))
        self._by_id[event.id].append(at)
        self._by_name[event.name].append(at)
        if event.batch:
            self._batches[event.batch].append(at)

    def answer(self, event: Returned, after: int) -> None:
        at = self._answered_by(event, after)
        call = self._made[at]
        call.result, call.status, call.result_hidden = event.result, "error" if event.failed else "ok", event.hidden
        call.overlaps, call.stood_in = len(self._made) - 1 - at, event.stood_in

    def _answered_by(self, event: Returned, after: int) -> int:
        if event.id not in self._by_id:
            namesakes = self._by_name[event.name]
            while event.id not in self._earlier and namesakes:
                if self._made[at := namesakes.popleft()].status == "unanswered":
                    return at
            if event.id not in self._earlier and not event.name:
                if not event.id:
                    raise CallError("the reply has a tool's result that names no call; give it a `tool_call_id`")
                raise CallError(f"the reply has a result for the tool call {quote(event.id)}, but not that call")
            self.open(self._earlier.get(event.id) or Called(event.id, event.name, None), after)
        waiting = self._by_id[event.id]
        return waiting.popleft() if len(waiting) > 1 else waiting[0]  # the last one stays, for a corrected result
