"""Measures how long calls were kept from running, to tell a call that hung from one that was starved."""

from __future__ import annotations

import time

INTERVAL = 0.01
_SLACK = 0.003  # under the 5 ms for which a busy thread holds the interpreter


class Pulse:
    """To be beaten every `INTERVAL`, by a thread or an event loop."""

    def __init__(self) -> None:
        self._state = (0.0, time.monotonic())  # one value, as other threads read it

    def beat(self) -> None:
        self._state = (self.lost_seconds(), time.monotonic())

    def lost_seconds(self) -> float:
        lost, last_beat = self._state
        return lost + max(0.0, time.monotonic() - last_beat - INTERVAL - _SLACK)

    def silent_seconds(self) -> float:
        return time.monotonic() - self._state[1]

    def beat_for_ever(self) -> None:
        while True:
            time.sleep(INTERVAL)
            self.beat()
