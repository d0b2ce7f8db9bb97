"""A child process and all that it starts, on Linux, macOS and Windows."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

from evalgate.errors import CallError
from evalgate.workers.environment import child_environment
from evalgate.workers.log import utf8_decoder

_DRAIN_SECONDS = 0.5


class Process(asyncio.SubprocessProtocol):
    """Leads a process group of its own, which ends when it does. Without `on_stdout`, all it prints is log."""

    def __init__(self, on_log: Callable[[str], None], on_stdout: Callable[[bytes], None] | None = None) -> None:
        self._on_log, self._on_stdout = on_log, on_stdout
        self._decoder = utf8_decoder()
        self._loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[int] = self._loop.create_future()  # its exit code, once its output has been read

    async def start(self, argv: Sequence[str], cwd: Path, environ: Mapping[str, str]) -> None:
        """`environ` is evalgate's own. Raises `CallError` if the system refuses."""
        self._lifeline = _Lifeline()
        try:
            await self._loop.subprocess_exec(
                lambda: self,
                *argv,
                cwd=cwd,
                env=child_environment(environ),
                stderr=subprocess.PIPE if self._on_stdout else subprocess.STDOUT,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                pass_fds=self._lifeline.inherited,
            )
        except (OSError, ValueError) as error:
            self._lifeline.close()
            raise CallError(f"the system would not run it ({getattr(error, 'strerror', error)})") from None

    def write(self, data: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(data)

    def close_stdin(self) -> None:
        self._stdin.close()

    def terminate(self) -> None:
        self._signal(force=False)

    def kill(self) -> None:
        self._signal(force=True)

    async def end(self, patience: float = 0) -> None:
        """Give it this long to exit by itself, then kill it."""
        try:
            if patience:
                await asyncio.wait([self.ended], timeout=patience)
        finally:
            self.kill()
        await asyncio.shield(self.ended)

    def _signal(self, *, force: bool) -> None:
        if self._transport.get_returncode() is None:
            _signal_group(self._transport.get_pid(), force=force)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        self._lifeline.attach(self._transport.get_pid())

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1 and self._on_stdout:
            self._on_stdout(data)
        else:
            self._on_log(self._decoder.decode(data))

    def process_exited(self) -> None:
        _signal_group(self._transport.get_pid(), force=True)
        if self._stdin.get_write_buffer_size():
            self._stdin.abort()
        # An orphan that left the group could hold the pipes open for ever.
        self._loop.call_later(_DRAIN_SECONDS, self._transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport.close()
        self._lifeline.close()
        self.ended.set_result(cast(int, self._transport.get_returncode()))


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    return f"was ended by signal {-code} ({signal.strsignal(-code)})"


def _signal_group(pid: int, *, force: bool) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(pid)], capture_output=True, check=False)
    else:
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses to signal a group of zombies
            os.killpg(pid, signal.SIGKILL if force else signal.SIGTERM)


class _Lifeline:
    """A pipe on whose closing Linux kills a process group, so that not even SIGKILL to evalgate leaves it running."""

    def __init__(self) -> None:
        self._ends = os.pipe() if sys.platform == "linux" else ()
        self.inherited = self._ends[:1]

    def attach(self, group: int) -> None:
        if sys.platform == "linux":
            import fcntl

            for end in self.inherited:
                with suppress(ProcessLookupError):
                    fcntl.fcntl(end, fcntl.F_SETOWN, -group)
                fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
                fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)

    def close(self) -> None:
        for end in self._ends:
            os.close(end)
        self._ends = self.inherited = ()
