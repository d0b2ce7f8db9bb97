"""Finds the tool results in a request, each with the call that it answers."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from evalgate.common.errors import CallError
from evalgate.traffic.apis import Item, Results
from evalgate.transcripts.events import Called, Event, Returned
from evalgate.transcripts.formats import read_events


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
