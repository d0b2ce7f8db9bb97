"""A run's recording, and the playback of one trial's tape from the baseline's.

So a tape can be added or read alone, recordings join end to end, and `zcat` shows the whole.
"""

import gzip
import json
import threading
import zlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import BinaryIO

from pydantic import TypeAdapter

from evalgate.common.errors import RunError
from evalgate.common.files import display, replacing
from evalgate.record.reply import Json
from evalgate.traffic.responses import error_in
from evalgate.traffic.sent import Found, without_credentials
from evalgate.traffic.tape import Request, Response, Tape

MAX_TAPE_BYTES = 256 * 2**20
_BLOCK = 2**16


class Damaged(Exception):
    pass


@cache
def _tapes() -> TypeAdapter[Tape]:
    return TypeAdapter(Tape)


class Recording:
    """An index of a recording's tapes. Opening it reads the whole file, and may raise `Damaged` or `OSError`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._of_trials: dict[tuple[str, int], int] = {}  # a later tape of the same trial replaces an earlier
        self._of_parts: dict[str, int] = {}
        self._holder = lru_cache(4)(self._tape_at)
        with path.open("rb") as file:
            for offset, tape in _read_tapes(file):
                self._of_trials[tape.case, tape.trial] = offset
                self._of_parts |= dict.fromkeys(tape.large_parts, offset)
        if not self._of_trials:
            raise Damaged

    def tape(self, case: str, trial: int) -> Tape | None:
        offset = self._of_trials.get((case, trial))
        return None if offset is None else self._tape_at(offset)

    def part(self, tape: Tape, digest: str) -> Json:
        for parts in (tape.parts, tape.large_parts):
            if digest in parts:
                return parts[digest]
        return self._holder(self._of_parts[digest]).large_parts[digest] if digest in self._of_parts else None

    def whole(self, tape: Tape) -> Tape:
        """The tape with the large parts that it leaves to others, so that it can go into another recording."""
        requests = [exchange.request for exchange in tape.exchanges]
        digests = {part for each in requests for part in (*each.system, *each.fields.values(), *each.thread)}
        digests.update(part for each in tape.outcomes for part in (each.args, each.result))
        return replace(
            tape, large_parts={each: self.part(tape, each) for each in sorted(digests & self._of_parts.keys())}
        )

    def _tape_at(self, offset: int) -> Tape:
        try:
            with self._path.open("rb") as file:
                file.seek(offset)
                return _read_tape(file)
        except (OSError, Damaged):
            raise RunError(f"{display(self._path)} changed while this run was reading it") from None


class RecordingWriter:
    """Adds tapes to a recording, from any thread."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._written: set[str] = set()
        self._lock = threading.Lock()

    def unwritten(self, tape: Tape) -> Tape:
        """The tape without the large parts that the recording has."""
        return replace(
            tape, large_parts={key: part for key, part in tape.large_parts.items() if key not in self._written}
        )

    def add(self, tape: Tape) -> None:
        with self._lock:
            line = _line(self.unwritten(tape))
            if len(line) > MAX_TAPE_BYTES:
                return
            try:
                with self._path.open("ab") as file:
                    file.write(_member(line))
            except OSError as error:
                raise RunError(f"cannot write {display(self._path)}: {error.strerror}") from None
            self._written.update(tape.large_parts)


def join_recordings(sources: Iterable[Path], target: Path) -> None:
    """Join the recordings into one. Each is copied up to any damage, since a killed run may leave half a tape."""
    with replacing(target) as joined:
        for source in sources:
            with suppress(FileNotFoundError, Damaged), source.open("rb") as file:
                for offset, _ in _read_tapes(file):
                    size = file.tell() - offset
                    file.seek(offset)
                    joined.write(file.read(size))


def rewrite_recording(path: Path, change: Callable[[Tape], Tape]) -> None:
    with replacing(path) as rewritten, suppress(Damaged), path.open("rb") as file:
        rewritten.writelines(_member(_line(change(tape))) for _, tape in _read_tapes(file))


def _line(tape: Tape) -> bytes:
    return _tapes().dump_json(tape) + b"\n"


def _member(line: bytes) -> bytes:
    return gzip.compress(line, compresslevel=4, mtime=0)


def _read_tapes(file: BinaryIO) -> Iterator[tuple[int, Tape]]:
    size = file.seek(0, 2)
    file.seek(0)
    while (offset := file.tell()) < size:
        yield offset, _read_tape(file)


def _read_tape(file: BinaryIO) -> Tape:
    """Read one tape, and leave the file positioned at the next."""
    member, line = zlib.decompressobj(zlib.MAX_WBITS | 16), bytearray()
    try:
        while not member.eof:
            if not (block := file.read(_BLOCK)) or len(line) > MAX_TAPE_BYTES:
                raise Damaged
            line += member.decompress(block)
        file.seek(-len(member.unused_data), 1)
        return _tapes().validate_json(line)
    except (zlib.error, ValueError):
        raise Damaged from None


@dataclass
class Playback:
    """Gives each recorded answer once, in any order. Replay ends at the first request that has no answer."""

    recording: Recording
    tape: Tape
    replays: bool  # otherwise the tape is only there to be compared with
    why_missed: str = field(default="", init=False)  # if no difference in the request shows it
    _answers: dict[str, deque[Response]] = field(default_factory=lambda: defaultdict(deque))
    _failures: dict[str, deque[Response]] = field(default_factory=lambda: defaultdict(deque))
    _has_missed: bool = False
    _keyed_by_a_credential: dict[str, list[Request]] = field(default_factory=dict)  # by `_contents`

    def __post_init__(self) -> None:
        for exchange in self.tape.exchanges:
            if exchange.response and not error_in(exchange.response):  # an earlier release recorded some
                self._answers[exchange.request.digest].append(exchange.response)
            elif exchange.failure:
                self._failures[exchange.request.digest].append(exchange.failure)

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

    def recognise(self, request: Request, routing: Iterable[str]) -> None:
        """Give this request's digest to those that an older evalgate keyed by a credential, or without `routing`."""
        alike = []
        if headers := {name: request.headers[name] for name in routing}:
            for old in (each.request for each in self.tape.exchanges if not each.request.has_routing):
                old.headers = old.headers | headers  # or they would be reported as added
                alike += [old] if old.digest == request.digest_without_routing else []
        if self._keyed_by_a_credential:
            bare = {name: value for name, value in request.headers.items() if name not in headers}
            alike += self._keyed_by_a_credential.pop(_contents(replace(request, headers=bare)), ())
        for old in alike:
            self._answers[request.digest] += self._answers.pop(old.digest, ())
            old.digest = request.digest

    def answer(self, digest: str, timeout: float | None = None) -> Response | None:
        answers = self._answers[digest]
        if answers and not self._has_missed and answers[0].is_too_slow_for(timeout):
            self.why_missed = f"The client's timeout of {timeout:g} s is shorter than the recorded wait."
        self._has_missed |= bool(self.why_missed or not answers)
        return answers.popleft() if self.replays and not self._has_missed else None

    def failure(self, digest: str) -> Response | None:
        """How the request failed, if the baseline never got an answer to it."""
        failures = self._failures[digest]
        is_due = self.replays and not (self._has_missed or self._answers[digest])
        return failures.popleft() if failures and is_due else None

    def part(self, digest: str) -> Json:
        return self.recording.part(self.tape, digest)


def _contents(request: Request) -> str:
    return json.dumps([request.url, request.headers, request.system, request.fields, request.thread])
