"""The tool calls of one trial, from the model's responses, and their results, from the agent's next requests."""

import json
from bisect import insort
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import TYPE_CHECKING

from evalgate.common.errors import CallError
from evalgate.common.text import as_text
from evalgate.record.reply import Json
from evalgate.traffic.apis import Item, Results
from evalgate.transcripts.events import Called, Cited, Event, Returned, Unread
from evalgate.transcripts.formats import read_events

if TYPE_CHECKING:
    from evalgate.traffic.sent import Sent


@dataclass
class Result:
    returned: Returned
    call: Called | None  # None if the provider holds the earlier messages
    place: Item  # the part of the request that holds it
    identity: tuple[object, ...]  # the same in each request that repeats it
    is_last: bool = True  # only results follow it

    def answers(self, call: Called) -> bool:
        if self.call is None:
            return self.returned.id == call.id
        if _has_id(call) and _has_id(self.call):
            return (self.call.id, self.call.name) == (call.id, call.name)
        return (self.call.name, self.call.args) == (call.name, call.args)


def results_in(thread: list[Item], form: Results) -> list[Result]:
    results: list[Result] = []
    waiting: list[Called] = []
    seen: Counter[tuple[str, ...]] = Counter()
    last_run = 0
    for item in thread:
        places = list(_places(item, form))
        if not places:
            waiting += [event for event in events_of(item) if isinstance(event, Called)]
            last_run = len(results)
        for place, alone in places:
            if returned := next((event for event in events_of(alone) if isinstance(event, Returned)), None):
                call = _take(waiting, returned)
                key = (returned.id, call.name, json.dumps(call.args)) if call else (returned.id,)
                seen[key] += 1
                results.append(Result(returned, call, place, (*key, seen[key])))
    for result in results[:last_run]:
        result.is_last = False
    return results


def events_of(item: Item) -> list[Event]:
    """A message's events, or none if its form is unknown. Only tool results matter here, so that loses nothing."""
    with suppress(CallError):
        return read_events([item])
    return []


def _places(item: Item, form: Results) -> Iterator[tuple[Item, Item]]:
    """Each result, and a message that holds it alone."""
    if form.within is None:
        if form.is_one(item):
            yield item, item
    elif isinstance(parts := item.get(form.within), list):
        results = (part for part in parts if isinstance(part, dict) and form.is_one(part))
        yield from ((part, {"role": "user", form.within: [part]}) for part in results)


def _take(waiting: list[Called], returned: Returned) -> Called | None:
    by_id = (call for call in waiting if call.id == returned.id)
    by_name = (call for call in waiting if call.name == returned.name)
    if call := next(by_id, None) or next(by_name, None):
        waiting.remove(call)
    return call


def _has_id(call: Called) -> bool:
    return call.id not in ("", call.name)


@dataclass(frozen=True, eq=False, kw_only=True)
class StandIn:
    """What the model is to be told in place of a tool's real result."""

    label: str
    fits: Callable[[str, Json], bool]  # given a call's name and arguments
    told: Json
    failed: bool
    times: int | None


class Activity:
    """The timeline of a trial's tool calls. Each call gets a new id, since agents reuse theirs."""

    def __init__(self, stand_ins: Sequence[StandIn] = ()) -> None:
        self.requests = 0  # how many have been seen; events are ordered by this count
        self.withheld: list[str] = []  # the real results that stand-ins replaced
        self._timeline: list[tuple[int, Event]] = []
        self._turn_began = 0
        self._pending: dict[str, tuple[Called, bool]] = {}  # by new id; the flag says if it is of this turn
        self._hosted: set[str] = set()
        self._stand_ins = stand_ins
        self._uses: Counter[StandIn] = Counter()
        self._chosen: dict[tuple[object, ...], StandIn | None] = {}

    @property
    def events(self) -> list[Event]:
        return [event for _, event in self._timeline]

    @property
    def unused(self) -> list[StandIn]:
        return [stand_in for stand_in in self._stand_ins if not self._uses[stand_in]]

    @property
    def calls(self) -> list[Called]:
        return [event for event in self.events if isinstance(event, Called)]

    def outcomes(self) -> list[tuple[Called, Returned, int, int]]:
        """Each call that the agent ran, its result, and the numbers of the requests that led to it and that held that.

        They are in order of return, so a subagent's come before its caller's.
        """
        made = ((event, request) for request, event in self._timeline if isinstance(event, Called))
        calls = {call.id: (call, request) for call, request in made if call.id not in self._hosted}
        returned = ((event, request) for request, event in self._timeline if isinstance(event, Returned))
        return [(calls[each.id][0], each, calls[each.id][1], at) for each, at in returned if each.id in calls]

    def begin_turn(self) -> None:
        self._turn_began = self.requests
        self._pending = {key: (call, False) for key, (call, _) in self._pending.items()}

    def hear_response(self, events: Sequence[Event], request: int) -> None:
        """Add the events of a response as of its request, as some libraries run a tool before the stream ends."""
        moment = max(request, self._turn_began)
        for event in events:
            if isinstance(event, Called):
                key = str(len(self._timeline))
                self._pending[key] = (event, True)
                self._note(moment, replace(event, id=key, batch=""))
            elif isinstance(event, Returned):  # of a tool that the provider ran
                keys = (key for key, (call, _) in reversed(self._pending.items()) if call.id == event.id)
                if key := next(keys, ""):
                    self._answer(moment, key, event)
                    self._hosted.add(key)
            elif isinstance(event, Cited | Unread):
                self._note(moment, event)

    def hear_request(self, sent: "Sent") -> bool:
        """Record the request's new tool results and apply the stand-ins to it. Returns whether its body was changed."""
        self.requests += 1
        form = sent.api.results if sent.api else None
        if form is None or not (self._pending or self._uses):
            return False
        results = results_in(sent.thread, form)
        answered = self._pair(results)
        rewrote = False
        for at, result in enumerate(results):
            key = answered.get(at)
            if key:
                self._chosen[result.identity] = self._choose(self._pending[key][0])
            returned = result.returned
            # A provider that held the thread may have lost it, and then gets the result again, now with its call.
            if stand_in := self._chosen.get(result.identity, self._chosen.get((returned.id, 1))):
                returned, rewrote = _tell(result, form, stand_in), True
            if key:
                self._answer(self.requests, key, returned)
                self.withheld += [as_text(result.returned.result)] if stand_in else []
        return rewrote

    def _pair(self, results: Sequence[Result]) -> dict[int, str]:
        """Match results to pending calls, starting from the end, since a request repeats the earlier results."""
        pairs, pending = {}, dict(reversed(self._pending.items()))
        for at, result in reversed(list(enumerate(results))):
            # A call from an earlier turn is answered only by a result at the very end of the thread.
            keys = [
                key for key, (call, is_new) in pending.items() if result.answers(call) and (is_new or result.is_last)
            ]
            exact = (key for key in keys if result.call and pending[key][0].args == result.call.args)
            if keys:
                pairs[at] = key = next(exact, keys[0])
                del pending[key]
        return pairs

    def _choose(self, call: Called) -> StandIn | None:
        for stand_in in self._stand_ins:
            if self._uses[stand_in] != stand_in.times and stand_in.fits(call.name, call.args):
                self._uses[stand_in] += 1
                return stand_in
        return None

    def _answer(self, moment: int, key: str, returned: Returned) -> None:
        call, _ = self._pending.pop(key)
        self._note(moment, replace(returned, id=key, name=call.name))

    def _note(self, moment: int, event: Event) -> None:
        insort(self._timeline, (moment, event), key=itemgetter(0))


def _tell(result: Result, form: Results, stand_in: StandIn) -> Returned:
    result.place.update(form.told(result.place, stand_in.told, stand_in.failed))
    return Returned(result.returned.id, stand_in.told, stand_in.failed, stood_in=True)
