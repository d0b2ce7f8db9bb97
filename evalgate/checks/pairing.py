"""Maximum matching between what was asked for and what is on offer."""

from collections import deque
from collections.abc import Sequence

from evalgate.common.time_limit import enforce_time_limit


class Pairing:
    """Bipartite matching: each claim gets an offer of its own, and earlier claims are moved if that makes room."""

    def __init__(self) -> None:
        self._holders: dict[int, Sequence[int]] = {}  # a taken offer, and the offers that its holder would accept

    def __contains__(self, offer: int) -> bool:
        return offer in self._holders

    def claim(self, acceptable: Sequence[int], times: int = 1) -> bool:
        """Take `times` of the acceptable offers, or none."""
        before = dict(self._holders)
        if self.claim_up_to(acceptable, times) == times:
            return True
        self._holders = before
        return False

    def claim_up_to(self, acceptable: Sequence[int], times: int) -> int:
        """Take as many of the acceptable offers as can be had, up to `times`. Returns how many."""
        enforce_time_limit()
        free = [offer for offer in acceptable if offer not in self._holders][:times]
        self._holders.update(dict.fromkeys(free, acceptable))
        taken = len(free)
        while taken < times and self._displace(acceptable):
            taken += 1
        return taken

    def _displace(self, acceptable: Sequence[int]) -> bool:
        enforce_time_limit()
        displaced_from: dict[int, int | None] = dict.fromkeys(acceptable)
        queue = deque(acceptable)
        explored = {id(acceptable)}  # a holder of many offers is asked to move only once
        while queue:
            offer = queue.popleft()
            if offer not in self._holders:
                while (previous := displaced_from[offer]) is not None:
                    self._holders[offer], offer = self._holders[previous], previous
                self._holders[offer] = acceptable
                return True
            if id(alternatives := self._holders[offer]) in explored:
                continue
            explored.add(id(alternatives))
            for other in alternatives:
                if other not in displaced_from:
                    displaced_from[other] = offer
                    queue.append(other)
        return False
