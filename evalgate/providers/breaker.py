"""A circuit breaker: stops the run when every call to a server meets the same fault."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from evalgate.common.errors import CallError, RunError

# Once a server has answered, a few faults in a row more likely come from the cases than from the settings.
FAULTS_AT_FIRST, FAULTS_AFTER_AN_ANSWER = 5, 20
_VARYING = re.compile(r"\b\w*\d\w*")  # counts and request ids


class Breaker:
    def __init__(self) -> None:
        self._numbers = count()
        self._under_way: set[int] = set()
        self._limit = FAULTS_AT_FIRST
        self._fault, self._repeats = "", 0

    @contextmanager
    def guarding(self) -> Iterator[None]:
        """Wrap one call, retries included.

        Its `CallError` becomes a `RunError` if the same fault has come too often.
        """
        self._under_way.add(number := next(self._numbers))
        try:
            yield
        except CallError as error:
            fault = _VARYING.sub("", str(error))
            self._fault, self._repeats = fault, self._repeats + 1 if fault == self._fault else 1
            # A refusal comes back sooner than an answer, so an earlier call may yet succeed.
            if self._repeats >= self._limit and number == min(self._under_way):
                raise RunError(f"{self._repeats} requests in a row met the same fault: {error}") from None
            raise
        else:
            self._limit, self._repeats = FAULTS_AFTER_AN_ANSWER, 0
        finally:
            self._under_way.remove(number)
