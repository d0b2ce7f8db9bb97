"""The worker's private line to evalgate, and the standard streams that the user's code gets in its place."""

from __future__ import annotations

import io
import json
import os
import sys
import threading
from contextlib import suppress
from typing import Any

from .forks import is_fork
from .threads import current_session

_LOG_CHUNK = 2**16
_SET_PIPE_SIZE = 1031  # `fcntl` has a name for it from Python 3.10
_encoder = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"))


def encode(message: dict[str, Any]) -> bytes:
    return _encoder.encode(message).encode("utf-8", "surrogatepass") + b"\n"


class Channel:
    """JSON Lines over copies of stdin and stdout, which no `print`, `input` or subprocess can reach."""

    def __init__(self) -> None:
        self.requests = os.fdopen(os.dup(0), "rb")
        self._answers = os.fdopen(os.dup(1), "wb")
        self._lock = threading.Lock()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout, sys.stderr = (
            io.TextIOWrapper(_Output(self, fd), "utf-8", "backslashreplace", "\n", write_through=True) for fd in (1, 2)
        )
        self.write(b"\n")  # ends whatever was printed before the worker took over

    def widen(self) -> None:
        """Let a large message be written without waiting for evalgate to read it."""
        if sys.platform == "linux":
            import fcntl

            with suppress(OSError):
                fcntl.fcntl(self._answers, _SET_PIPE_SIZE, 2**20)

    def send(self, message: dict[str, Any]) -> None:
        self.write(encode(message))

    def write(self, line: bytes) -> None:
        with self._lock:
            self._answers.write(line)
            self._answers.flush()


class _Output(io.RawIOBase):
    """Sends what is printed to the log of the session that printed it."""

    def __init__(self, channel: Channel, fd: int) -> None:
        self.name = "<stdout>" if fd == 1 else "<stderr>"
        self._channel, self._fd = channel, fd

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._fd

    def close(self) -> None:
        """Other sessions still need it."""

    def write(self, data: Any) -> int:
        session = current_session()
        if session is None or is_fork():  # a fork must keep off the channel
            return os.write(self._fd, data)
        text = str(data, "utf-8", "replace")
        for start in range(0, len(text), _LOG_CHUNK):
            self._channel.send({"log": text[start : start + _LOG_CHUNK], "session": session})
        return len(data)
