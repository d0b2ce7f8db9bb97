"""A branch's runs in the order of their commits, and which of them decide how it stands."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Self

from evalgate.history.ancestry import Ancestry
from evalgate.history.queries import Entry, History, IndexedRun, Lineage, Place, Scope


class Past:
    """Every list has the newest commit first."""

    def __init__(self, history: History, lineage: Lineage, ancestry: Ancestry) -> None:
        self.history, self.lineage, self.ancestry = history, lineage, ancestry
        self.own = ancestry.in_order(self._places(replace(lineage, before=None)))
        if lineage.before:
            numbers, last = [place.number for place in self.own], history.run(lineage.before).number
            earlier = set(numbers[numbers.index(last) + 1 :] if last in numbers else history.numbers(lineage))
            self.own = [place for place in self.own if place.number in earlier]

    @classmethod
    def of(cls, history: History, scope: Scope, ancestry: Ancestry | None = None) -> Self | None:
        """The defaults are the base branch and the suite that ran last."""
        ancestry = ancestry or Ancestry(history.places())
        for asked in dict.fromkeys([replace(scope, before=None), scope]):
            lineage = history.lineage(asked)
            if lineage and (past := cls(history, replace(lineage, before=scope.before), ancestry)).own:
                return past
        return None

    @cached_property
    def deciding(self) -> list[Place]:
        """The branch's own runs that say how it stands."""
        own = sorted(self.own, key=lambda place: place.started, reverse=True)
        return self.ancestry.in_order(_deciding(own, on_base=self.lineage.is_base))

    def since_the_root(self, own: list[Place]) -> list[Place]:
        """These runs and, for a side branch, the base branch's up to the fork, or from before it if that is unknown."""
        if self.lineage.is_base:
            return own
        base = self.lineage.base
        on_base = _deciding(self._places(Lineage(suite=self.lineage.suite, branch=base, base=base)), on_base=True)
        return self.ancestry.in_order(own, [place for place in on_base if self.ancestry.may_precede(place, own[0])])

    def runs(self, places: Iterable[Place]) -> Iterator[IndexedRun]:
        return (self.history.numbered(place.number) for place in places)

    def case(self, name: str, places: Iterable[Place]) -> Iterator[Entry]:
        return filter(None, (self.history.entry(name, place.number) for place in places))

    def page(self, limit: int) -> tuple[list[IndexedRun], str | None]:
        """The newest runs, and the `before` that gives the next page, if there is one."""
        runs = list(self.runs(self.own[:limit]))
        return runs, runs[-1].summary["id"] if len(self.own) > limit else None

    def _places(self, lineage: Lineage) -> list[Place]:
        return [self.ancestry.places[number] for number in self.history.numbers(lineage)]


def _deciding(places: list[Place], *, on_base: bool) -> list[Place]:
    """On the base branch, only base runs of committed code. Until it has any, the next best runs stand in."""
    finished = [place for place in places if not place.interrupted]
    if not on_base:
        return finished or places
    return (
        [place for place in finished if place.base and not place.edited]
        or [place for place in finished if place.base or not place.accepted]
        or places
    )
