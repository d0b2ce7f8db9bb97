"""Maximum matching between what was asked for and what is on offer."""

from collections import deque
from collections.abc import Sequence


class Pairing:
    """Gives each claim an offer of its own, moving earlier claims aside where that makes room."""

    def __init__(self) -> None:
        self._holders: dict[int, Sequence[int]] = {}  # a taken offer, and the offers that its holder would accept

    def __contains__(self, offer: int) -> bool:
        return offer in self._holders

    def claim(self, acceptable: Sequence[int], times: int = 1) -> bool:
        """Take `times` of the acceptable offers, or none."""
        before = dict(self._holders)
        if all(self._claim_one(acceptable) for _ in range(times)):
            return True
        self._holders = before
        return False

    def _claim_one(self, acceptable: Sequence[int]) -> bool:
        displaced_from: dict[int, int | None] = dict.fromkeys(acceptable)
        queue = deque(sorted(acceptable, key=self.__contains__))
        while queue:
            offer = queue.popleft()
            if offer not in self._holders:
                while (previous := displaced_from[offer]) is not None:
                    self._holders[offer], offer = self._holders[previous], previous
                self._holders[offer] = acceptable
                return True
            for other in self._holders[offer]:
                if other not in displaced_from:
                    displaced_from[other] = offer
                    queue.append(other)
        return False
