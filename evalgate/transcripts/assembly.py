"""Builds a reply from events: pairs each result with its call, picks the output and adds up the spending."""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise

from evalgate.common.errors import CallError
from evalgate.common.text import quote
from evalgate.record.reply import Message, Reply, ToolCall, Usage
from evalgate.transcripts.events import Abridged, Aside, Called, Event, Failed, Returned, Spent


def assemble(events: Sequence[Event], before: Sequence[Event] = ()) -> Reply:
    """`before` is the earlier part of the thread, where a call that waited for approval was made."""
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
            case Failed(cause):
                raise CallError(f"the agent's run did not finish: {cause}")
    # Without the agent's side of the run its calls are unknown, which is not the same as none.
    abridged = any(isinstance(event, Abridged) for event in events) or all(message.role == "user" for message in said)
    reply = Reply(_output(events), said, calls.made or (None if abridged else []))
    _add_up([event for event in events if isinstance(event, Spent)], reply)
    return reply


def _output(events: Sequence[Event]) -> str:
    """The last thing that the assistant said. A blank message counts, unless it only carries calls."""
    for upcoming, event in pairwise([None, *reversed(events)]):
        match event:
            case Message("assistant", text) if text.strip() or not isinstance(upcoming, Called):
                return text
    return ""


class _Calls:
    """Real runs reuse ids, so a result belongs to the latest calls with its id, in the order that they were made."""

    def __init__(self, before: Sequence[Event]) -> None:
        self.made: list[ToolCall] = []
        self._earlier = {event.id: event for event in before if isinstance(event, Called)}
        self._waiting: dict[str, deque[ToolCall]] = {}
        self._batch: set[str] = set()

    def open(self, event: Called, after: int, *, parallel: bool = False) -> None:
        if not parallel:
            self._batch = set()
        if event.id not in self._batch:
            self._batch.add(event.id)
            self._waiting[event.id] = deque()
        self.made.append(ToolCall(event.name, event.args, status="unanswered", after=after))
        self._waiting[event.id].append(self.made[-1])

    def answer(self, event: Returned, after: int) -> None:
        if event.id not in self._waiting:
            if event.id not in self._earlier and not event.name:
                raise CallError(f"the reply has a result for the tool call {quote(event.id)}, but not that call")
            self.open(self._earlier.get(event.id) or Called(event.id, event.name, None), after)
        waiting = self._waiting[event.id]
        call = waiting.popleft() if len(waiting) > 1 else waiting[0]  # the last one stays, for a corrected result
        call.result, call.status = event.result, "error" if event.failed else "ok"


def _add_up(spent: list[Spent], reply: Reply) -> None:
    usages = [item.usage for item in spent if item.usage is not None]
    costs = [item.cost_usd for item in spent if item.cost_usd is not None]
    reply.usage = sum(usages, Usage(0, 0)) if spent and len(usages) == len(spent) else None
    reply.cost_usd = sum(costs) if spent and len(costs) == len(spent) else None
    reply.model = next((item.model for item in reversed(spent) if item.model), None)
