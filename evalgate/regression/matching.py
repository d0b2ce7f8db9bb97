"""Matches the cases of a suite with those of an earlier version. History and weakening share this, so they agree."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from itertools import islice
from typing import NamedTuple, Self
from zlib import crc32

from evalgate.suite.cases import Case
from evalgate.suite.source import digest

_NO_INPUT = digest([])
_CANDIDATES = 20  # keeps the search linear when thousands of cases share an input


class CaseKey(NamedTuple):
    """What a case is recognised by, all of which a baseline stores."""

    name: str
    input: str  # `Case.fingerprint()`
    demands: frozenset[int] = frozenset()  # a checksum of each thing that it checks; empty if that is not known

    @classmethod
    def of(cls, case: Case) -> Self:
        demands = [
            crc32(f"{check.key} {item!a}".encode())
            for _, check in case.checks
            for item in (check.value if check.itemwise else [check.value])
        ]
        return cls(case.name, case.fingerprint(), frozenset(demands))


def match_cases(old: Iterable[CaseKey], new: Iterable[CaseKey]) -> dict[str, CaseKey]:
    """Map each new case's name to the old case that it continues. Pass both in their suites' order.

    Cases are matched by input, because otherwise a rename would hide a break. Cases that share an input are told apart
    by their checks, then by their names, then by their order. The rest had their input edited, and are matched by name.
    """
    pairing = _Pairing(old, new)
    pairing.pair_equal(lambda case: case)
    # A recorded run with no input is looked up by its name, so there the name says more than the checks.
    pairing.pair_equal(lambda case: case.name if case.input == _NO_INPUT else None)
    pairing.pair_equal(lambda case: (case.input, case.demands) if case.demands else None)
    pairing.pair_equal(lambda case: (case.input, case.name))
    pairing.pair_most_alike()
    pairing.pair_equal(lambda case: None if case.input == _NO_INPUT else case.input)
    pairing.pair_equal(lambda case: case.name)
    return pairing.pairs


class _Pairing:
    def __init__(self, old: Iterable[CaseKey], new: Iterable[CaseKey]) -> None:
        self.pairs: dict[str, CaseKey] = {}
        self._old = {case.name: case for case in old}  # these two hold what is still unpaired
        self._new = {case.name: case for case in new}

    def pair_equal(self, key: Callable[[CaseKey], Hashable | None]) -> None:
        """Pair, in order, the cases whose keys are equal. A key of None pairs with nothing."""
        waiting = self._new_by(key)
        for old in list(self._old.values()):
            if (wanted := key(old)) is not None and waiting[wanted]:
                self._pair(old, waiting[wanted].popleft())

    def pair_most_alike(self) -> None:
        """Pair cases that have the same input and some checks in common."""
        waiting = self._new_by(lambda case: case.input)
        for old in list(self._old.values()):
            shared = {new: len(new.demands & old.demands) for new in islice(waiting[old.input], _CANDIDATES)}
            if any(shared.values()):
                closest = max(shared, key=shared.__getitem__)
                waiting[old.input].remove(closest)
                self._pair(old, closest)

    def _new_by(self, key: Callable[[CaseKey], Hashable]) -> defaultdict[Hashable, deque[CaseKey]]:
        groups: defaultdict[Hashable, deque[CaseKey]] = defaultdict(deque)
        for case in self._new.values():
            groups[key(case)].append(case)
        return groups

    def _pair(self, old: CaseKey, new: CaseKey) -> None:
        self.pairs[new.name] = self._old.pop(old.name)
        del self._new[new.name]
