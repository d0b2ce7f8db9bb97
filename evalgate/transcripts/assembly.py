"""Builds a reply from events: pairs each result with its call, picks the output and adds up the spending."""

from collections import deque
from collections.abc import Sequence

from evalgate.errors import CallError
from evalgate.reply import Message, Reply, ToolCall, Usage
from evalgate.text import quote
from evalgate.transcripts.events import Abridged, Aside, Called, Event, Failed, Returned, Spent


def assemble(events: Sequence[Event], before: Sequence[Event] = ()) -> Reply:
    """`before` is the earlier part of the thread, where a call that waited for approval was made."""
    calls = _Calls(before)
    reply = Reply("", tool_calls=calls.made)
    previous: Event | None = None
    for event, upcoming in zip(events, [*events[1:], None], strict=False):
        match event:
            case Message(role, text, attachments):
                if text.strip() or attachments:
                    reply.messages.append(event)
                if role == "assistant" and (text.strip() or not isinstance(upcoming, Called)):
                    reply.output = text
            case Aside(text):
                reply.messages.append(Message("assistant", text))
            case Called():
                calls.open(event, len(reply.messages), parallel=isinstance(previous, Called))
            case Returned():
                calls.answer(event, len(reply.messages))
            case Abridged():
                reply.tool_calls = None
            case Failed(cause):
                raise CallError(f"the agent's run did not finish: {cause}")
        previous = event
    _add_up([event for event in events if isinstance(event, Spent)], reply)
    return reply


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
