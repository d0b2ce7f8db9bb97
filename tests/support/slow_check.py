"""A check that takes its time."""

import os
import re
import time
from contextlib import suppress

from evalgate.checks.base import DirectCheck, Outcome
from evalgate.common.errors import MissingEvidence


class SlowCheck(DirectCheck):
    def score(self, subject):
        if self.value == "swallows":
            with suppress(BaseException):  # as Python does with what a finaliser raises
                re.match(r"([a-z]+_?)+$", "a" * 23 + "!")
        end = time.thread_time() + (0 if self.value == "quick" else 0.2)
        while time.thread_time() < end:
            sum(range(10_000))
        if self.value == "endless":
            re.match(r"([a-z]+_?)+$", "a" * 60 + "!")
        if self.value == "unknown":
            raise MissingEvidence("it cannot tell")
        if self.value == "broken":
            raise KeyError(self.value)
        if self.value == "die":
            os._exit(7)
        return Outcome(1, str(os.getpid()))
