"""How the runs' commits descend from each other, by the local clone and by what GitHub told each run."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from heapq import heapify, heappop, heappush

from evalgate.history.clone import read_parents
from evalgate.history.queries import Place


class Ancestry:
    """A set of commits is an integer, with a bit for each commit that a run names."""

    def __init__(self, places: Iterable[Place]) -> None:
        self.places = {place.number: place for place in places}
        commits = {place.commit for place in self.places.values()}
        commits |= {place.merged_into for place in self.places.values() if place.merged_into}
        cloned, is_whole = read_parents(commits)
        self._known = set(cloned if is_whole else ())
        self._parents = {commit: set[str]() for commit in commits} | {key: set(each) for key, each in cloned.items()}
        for place in self.places.values():
            if place.previous and place.commit not in self._known:
                self._parents[place.commit].add(place.previous)
        self._bits = {commit: 1 << index for index, commit in enumerate(commits)}
        self._reach = defaultdict[str, int](int)
        for commit in reversed(self._children_first({})):
            self._reach[commit] = self._bits.get(commit, 0)
            for parent in self._parents[commit]:
                self._reach[commit] |= self._reach[parent]

    def reach(self, place: Place) -> int:
        """The commits that are known to be in the code that the run tested."""
        return self._reach[place.commit] | (self._reach[place.merged_into] if place.merged_into else 0)

    def commit_of(self, place: Place) -> int:
        return self._bits[place.commit]

    def holds(self, commits: int, place: Place) -> bool:
        return bool(commits & self.commit_of(place))

    def may_precede(self, place: Place, tip: Place) -> bool:
        """Whether a run of the base branch is, or may be, of a commit in the code that a side branch's tip tested."""
        if self.holds(self.reach(tip), place):
            return True
        is_past_the_fork = self.reach(place) & self._bits[tip.merged_into or tip.commit]
        return not (self.knows_all_of(tip) or is_past_the_fork) and place.started < tip.started

    def knows_all_of(self, place: Place) -> bool:
        """Whether a commit outside its `reach` is surely no ancestor."""
        return place.commit in self._known and (not place.merged_into or place.merged_into in self._known)

    def in_order(self, places: Sequence[Place], behind: Sequence[Place] = ()) -> list[Place]:
        """Each commit's runs before its ancestors'. Where that leaves a choice, the newest first and `behind` last."""
        by_commit = defaultdict[str, list[Place]](list)
        ranks: dict[str, int] = {}
        for rank, place in enumerate([*places, *behind]):
            by_commit[place.commit].append(place)
            # A commit is as old as its first run, since an old commit can be run again.
            if rank < len(places) or ranks.get(place.commit, rank) >= len(places):
                ranks[place.commit] = rank
        return [place for commit in self._children_first(ranks) for place in by_commit.get(commit, ())]

    def _children_first(self, ranks: Mapping[str, int]) -> list[str]:
        children = Counter(parent for parents in self._parents.values() for parent in parents)
        ready = [(ranks.get(commit, -1), commit) for commit in self._parents if commit not in children]
        heapify(ready)
        ordered = []
        while ready:
            ordered.append(commit := heappop(ready)[1])
            for parent in self._parents[commit]:
                children[parent] -= 1
                if not children[parent] and parent in self._parents:
                    heappush(ready, (ranks.get(parent, -1), parent))
        in_a_loop = (commit for commit in self._parents if children.get(commit))  # a pulled record can claim anything
        return ordered + sorted(in_a_loop, key=lambda commit: ranks.get(commit, -1))
