"""Gives the answers to calls that ran at once in the baseline's order, since an agent may act on whichever is first."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from evalgate.traffic.tape import Exchange

_LONGEST_GAP = 0.05  # seconds for the agent to take in one answer before the next


class Pace:
    def __init__(self, recorded: Sequence[Exchange]) -> None:
        self._recorded = recorded
        self._asked: dict[int, asyncio.Event] = defaultdict(asyncio.Event)  # both by the exchange's `id`
        self._given: dict[int, asyncio.Event] = defaultdict(asyncio.Event)
        self._is_lost = False  # the agent no longer makes its calls as it did

    def note_asked(self, old: Exchange) -> None:
        self._asked[id(old)].set()

    def note_given(self, old: Exchange) -> None:
        self._given[id(old)].set()

    def beside(self, old: Exchange) -> list[Exchange]:
        """The calls that were under way while this one was."""
        others = () if self._is_lost else (each for each in self._recorded if each is not old)
        return [each for each in others if each.began < old.ended and old.began < each.ended]

    async def wait(self, old: Exchange, patience: float) -> bool:
        """Wait for all that happened before this answer came. False if that takes longer than `patience`."""
        beside = self.beside(old)
        earlier = [each for each in beside if each.ended < old.ended and not each.was_cancelled]
        events = [*(self._asked[id(each)] for each in beside), *(self._given[id(each)] for each in earlier)]
        try:
            async with asyncio.timeout(patience):
                for event in events:
                    await event.wait()
        except TimeoutError:
            self._is_lost = True
            return False
        if earlier:
            await asyncio.sleep(min(_LONGEST_GAP, *(old.ended - each.ended for each in earlier)))
        return True
