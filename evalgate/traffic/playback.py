"""The baseline's tape of a trial, as the same trial of this run uses it."""

import json
from collections import defaultdict, deque
from dataclasses import dataclass, field

from evalgate.record.reply import Json
from evalgate.traffic.carried import Found, without_credentials
from evalgate.traffic.recording import Recording
from evalgate.traffic.tape import Request, Response, Tape


@dataclass
class Playback:
    """Gives each recorded answer once, in any order. Replay ends at the first request that has no answer."""

    recording: Recording
    tape: Tape
    replays: bool  # otherwise the tape is only there to be compared with
    _answers: dict[str, deque[Response]] = field(default_factory=lambda: defaultdict(deque))
    _has_missed: bool = False
    _keyed_by_a_credential: dict[str, list[Request]] = field(default_factory=dict)  # by `_contents`

    def __post_init__(self) -> None:
        for exchange in self.tape.exchanges:
            if exchange.response:
                self._answers[exchange.request.digest].append(exchange.response)

    def remove_credentials(self) -> Found:
        """Mask and return the credentials that an older evalgate left in the requests' fields, and in their digests."""
        found: Found = {}
        requests = [exchange.request for exchange in self.tape.exchanges]
        renamed = {}
        for name, digest in {pair for request in requests for pair in request.fields.items()}:
            held: Found = {}
            clean = without_credentials(name, self.part(digest), held)
            if held and (new := self.tape.add_part(clean, {})) != digest:
                renamed[digest] = new
            found |= held
        for request in (request for request in requests if not renamed.keys().isdisjoint(request.fields.values())):
            request.fields = {name: renamed.get(digest, digest) for name, digest in request.fields.items()}
            self._keyed_by_a_credential.setdefault(_contents(request), []).append(request)
        return found

    def recognise(self, request: Request) -> None:
        """Give this request's digest to the recorded ones that differ from it only in a credential."""
        for old in self._keyed_by_a_credential.pop(_contents(request), ()) if self._keyed_by_a_credential else ():
            self._answers[request.digest] += self._answers.pop(old.digest, ())
            old.digest = request.digest

    def answer(self, digest: str) -> Response | None:
        self._has_missed |= not self._answers.get(digest)
        return self._answers[digest].popleft() if self.replays and not self._has_missed else None

    def part(self, digest: str) -> Json:
        return self.recording.part(self.tape, digest)


def _contents(request: Request) -> str:
    return json.dumps([request.url, request.headers, request.system, request.fields, request.thread])
