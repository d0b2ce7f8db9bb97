"""A run's recording: one gzip member for each trial's tape.

So a tape can be added or read alone, recordings join end to end, and `zcat` shows the whole.
"""

import gzip
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import BinaryIO
from urllib.parse import urlsplit

from pydantic import TypeAdapter

from evalgate.common.errors import RunError
from evalgate.common.files import display, replacing
from evalgate.common.masking import Masker
from evalgate.record.reply import Json
from evalgate.traffic.apis import api_of
from evalgate.traffic.responses import read_response
from evalgate.traffic.tape import ServiceCall, Tape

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
        self._of_reads: dict[str, int] = {}
        self.deadlines: dict[str, float] = {}  # of all trials, since a library may start its timers in any
        self._holder = lru_cache(4)(self._tape_at)
        with path.open("rb") as file:
            for offset, tape in _read_tapes(file):
                self._of_trials[tape.case, tape.trial] = offset
                self._of_parts |= dict.fromkeys(tape.large_parts, offset)
                self._of_reads |= dict.fromkeys(_first_reads(tape), offset)
                self.deadlines |= {at: min(each, self.deadlines.get(at, each)) for at, each in tape.deadlines.items()}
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

    def read(self, digest: str) -> ServiceCall | None:
        """Any trial's equal call to a service, which came before that trial wrote there."""
        return _first_reads(self._holder(self._of_reads[digest]))[digest] if digest in self._of_reads else None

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


def mask_recording(path: Path, masker: Masker) -> None:
    with replacing(path) as rewritten, suppress(Damaged), path.open("rb") as file:
        rewritten.writelines(_member(_line(_masked_tape(masker, tape))) for _, tape in _read_tapes(file))


def _first_reads(tape: Tape) -> dict[str, ServiceCall]:
    reads, written = {}, set()
    for call in tape.services:
        written |= {call.host} if call.writes else set()
        if call.response and call.host not in written:
            reads[call.digest] = call
    return reads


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


def _masked_tape(masker: Masker, tape: Tape) -> Tape:
    said = []
    for exchange in tape.exchanges:
        keys = dict.fromkeys([*exchange.request.fields, "messages", "input", "contents"])
        if exchange.response and (api := api_of(urlsplit(exchange.request.url).path, keys)):
            said.append(read_response(api, exchange.response, "").text)
    # Other tapes may refer to its large parts, even if it is now blank.
    return replace(tape.masked(masker, said), large_parts=masker.data(tape.large_parts))
