"""A branch's runs in the order of their commits, and which of them decide how it stands."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Self

from evalgate.history.ancestry import Ancestry
from evalgate.history.clone import taken_off
from evalgate.history.queries import CaseRecord, Entry, History, IndexedRun, Lineage, Place, Scope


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
        by_time = _deciding(own, on_base=self.lineage.is_base)
        ordered = self.ancestry.in_order(by_time)
        if not self.lineage.branch or ordered[:1] == by_time[:1]:
            return ordered
        # The newest run is of an older commit: either it came late, or the branch was reset to that commit.
        gone = taken_off(self.lineage.branch)
        return ordered if by_time[0].commit in gone else [place for place in ordered if place.commit not in gone]

    def since_the_root(self, own: list[Place]) -> list[Place]:
        """These runs, and those that other branches made of the commits that lead up to them.

        For a side branch that includes the base branch's up to the fork, or from before it if that is unknown.
        """
        base, reach = self.lineage.base, self.ancestry.reach(own[0])
        on_base = self._places(Lineage(suite=self.lineage.suite, branch=base, base=base))
        seen = {*self._places(replace(self.lineage, before=None)), *on_base}
        others = (place for place in self._places(Scope(suite=self.lineage.suite, trends=True)) if place not in seen)
        behind = [place for place in others if _is_sound_base(place) and self.ancestry.holds(reach, place)]
        if not self.lineage.is_base:
            behind += [place for place in _deciding(on_base, on_base=True) if self.ancestry.may_precede(place, own[0])]
        return self.ancestry.in_order(own, behind) if behind else own

    def runs(self, places: Iterable[Place]) -> Iterator[IndexedRun]:
        return (self.history.numbered(place.number) for place in places)

    def case(self, name: str, places: Iterable[Place]) -> Iterator[Entry]:
        return ((self.history.numbered(place.number), result) for place, result in self.results(name, places) if result)

    def results(self, name: str, places: Iterable[Place]) -> Iterator[tuple[Place, CaseRecord | None]]:
        """A case is followed back through its renames."""
        names = [name]
        for place in places:
            result = next(filter(None, (self.history.result(each, place.number) for each in names)), None)
            if result and result.former_name:
                names = list(dict.fromkeys([result.former_name, *names]))
            yield place, result

    def page(self, limit: int) -> tuple[list[IndexedRun], str | None]:
        """The newest runs, and the `before` that gives the next page, if there is one."""
        runs = list(self.runs(self.own[:limit]))
        return runs, runs[-1].summary["id"] if len(self.own) > limit else None

    def _places(self, scope: Scope | Lineage) -> list[Place]:
        return [self.ancestry.places[number] for number in self.history.numbers(scope)]


def _is_sound_base(place: Place) -> bool:
    return place.base and not (place.edited or place.interrupted)


def _deciding(places: list[Place], *, on_base: bool) -> list[Place]:
    """On the base branch, only base runs of committed code. Until it has any, the next best runs stand in."""
    finished = [place for place in places if not place.interrupted]
    if not on_base:
        return finished or places
    return (
        list(filter(_is_sound_base, places))
        or [place for place in finished if place.base or not place.accepted]
        or places
    )
