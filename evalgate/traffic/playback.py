"""The baseline's tape of a trial, as the same trial of this run uses it."""

from collections import defaultdict, deque
from dataclasses import dataclass, field

from evalgate.record.reply import Json
from evalgate.traffic.recording import Recording
from evalgate.traffic.tape import Response, Tape


@dataclass
class Playback:
    """Gives each recorded answer once, in any order. Replay ends at the first request that has no answer."""

    recording: Recording
    tape: Tape
    replays: bool  # otherwise the tape is only there to be compared with
    _answers: dict[str, deque[Response]] = field(default_factory=lambda: defaultdict(deque))
    _has_missed: bool = False

    def __post_init__(self) -> None:
        for exchange in self.tape.exchanges:
            if exchange.response:
                self._answers[exchange.request.digest].append(exchange.response)

    def answer(self, digest: str) -> Response | None:
        self._has_missed |= not self._answers.get(digest)
        return self._answers[digest].popleft() if self.replays and not self._has_missed else None

    def part(self, digest: str) -> Json:
        return self.recording.part(self.tape, digest)
