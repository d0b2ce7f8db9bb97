"""A child process: what it starts with, what it prints, and all that it starts, on Linux, macOS and Windows."""

import asyncio
import codecs
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

from evalgate.common.errors import CallError, UsageError

_RUNNER_PREFIXES = ("INPUT_", "ACTIONS_")
_RUNNER_NAMES = {"GITHUB_TOKEN", "GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY"}
_PYTHONS = ("Scripts/python.exe", "python.exe") if sys.platform == "win32" else ("bin/python",)


def child_environment(environ: Mapping[str, str]) -> dict[str, str]:
    """evalgate's variables, less the action's inputs, tokens and command files."""
    kept = {
        name: value
        for name, value in environ.items()
        if name not in _RUNNER_NAMES and not name.startswith(_RUNNER_PREFIXES)
    }
    return {**kept, "EVALGATE_PURPOSE": "eval"}


def default_interpreter(root: Path, environ: Mapping[str, str]) -> str:
    """The project's own Python."""
    if chosen := environ.get("EVALGATE_PYTHON"):
        return chosen
    # Conda activates `base` in every shell, so that says nothing about this project.
    conda = environ.get("CONDA_PREFIX") if environ.get("CONDA_DEFAULT_ENV") != "base" else None
    folders = filter(None, (environ.get("VIRTUAL_ENV"), conda, str(root / ".venv"), ".venv"))
    pythons = (Path(folder, name).absolute() for folder in folders for name in _PYTHONS)
    return next((str(python) for python in pythons if python.is_file()), _python_on_path())


def _python_on_path() -> str:
    return "python" if sys.platform == "win32" else "python3"


def find_program(name: str, root: Path, environ: Mapping[str, str]) -> str:
    """A bare name is looked up on PATH; a path is relative to the config's folder."""
    bare = Path(name).name == name
    if found := shutil.which(name if bare else root.absolute() / name, path=environ.get("PATH")):
        return str(Path(found).absolute())
    if not (root / name).is_file():
        why = "it is not on PATH" if bare else "there is no such file (paths are relative to the config)"
    else:
        why = f"it is not on PATH; write `./{name}`" if bare else "it is not executable; run `chmod +x` on it"
    raise cannot_start(name, why, environ)


def cannot_start(program: str, why: str, environ: Mapping[str, str]) -> UsageError:
    message = f"cannot start `{program}`: {why}"
    if environ.get("EVALGATE_CONTAINER") == "1":
        message += (
            "\nThe Docker action has only its own Python. To run in the job's environment, "
            "use `your-org/evalgate-action/host@v1`."
        )
    return UsageError(message)


MAX_LOG_CHARACTERS = 64 * 2**10
_CUT = "[earlier lines left out]\n"


class Log:
    """Keeps the last whole lines. A line is never cut, since half a secret could no longer be masked."""

    def __init__(self, text: str = "") -> None:
        self._parts, self._size = [text], len(text)
        self._cut = False
        self._in_dropped_line = False

    def write(self, text: str) -> None:
        if self._in_dropped_line:
            _, newline, text = text.partition("\n")
            self._in_dropped_line = not newline
        if text:
            self._parts.append(text)
            self._size += len(text)
        if self._size > 2 * MAX_LOG_CHARACTERS:
            self._trim()

    def _trim(self) -> None:
        _, newline, kept = "".join(self._parts)[-MAX_LOG_CHARACTERS - 1 :].partition("\n")
        self._parts, self._size = [kept], len(kept)
        self._cut, self._in_dropped_line = True, not newline

    def __str__(self) -> str:
        if self._size > MAX_LOG_CHARACTERS:
            self._trim()
        return _CUT * self._cut + "".join(self._parts)

    def ending(self, lines: int = 20, *, subject: str = "; it") -> str:
        """The last lines, to follow an error message."""
        last = str(self).strip().splitlines()[-lines:]
        return f"{subject} printed:\n" + "\n".join(last) if last else ""


_DRAIN_SECONDS = 0.5


class Process(asyncio.SubprocessProtocol):
    """Leads a process group of its own, which ends when it does. Without `on_stdout`, all it prints is log."""

    def __init__(self, on_log: Callable[[str], None], on_stdout: Callable[[bytes], None] | None = None) -> None:
        self._on_log, self._on_stdout = on_log, on_stdout
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._groups: set[int] = set()  # its own, and those that its descendants have moved to
        self._loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[int] = self._loop.create_future()  # its exit code, once its output has been read

    async def start(self, argv: Sequence[str], cwd: Path, environ: Mapping[str, str]) -> None:
        """`environ` is evalgate's own. Raises `CallError` if the system refuses."""
        self._lifeline = _Lifeline()
        starting = asyncio.ensure_future(
            self._loop.subprocess_exec(
                lambda: self,
                *argv,
                cwd=cwd,
                env=child_environment(environ),
                stderr=subprocess.PIPE if self._on_stdout else subprocess.STDOUT,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                pass_fds=self._lifeline.inherited,
            )
        )
        try:
            await asyncio.shield(starting)
        except asyncio.CancelledError:
            # asyncio would kill the leader alone, and then wait for ever on the pipes that its children hold.
            with suppress(OSError, ValueError):
                await starting
                await self.end()
            raise
        except (OSError, ValueError) as error:
            self._lifeline.close()
            raise CallError(f"the system would not run it ({getattr(error, 'strerror', error)})") from None

    @property
    def pid(self) -> int:
        return self._pid

    def write(self, data: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(data)

    def close_stdin(self) -> None:
        self._stdin.close()

    def terminate(self) -> None:
        """Ask it to exit, where the system has a way to ask."""
        if self._is_running() and sys.platform != "win32":
            self._find_groups()
            _signal_groups([self._pid], signal.SIGTERM)

    def kill(self) -> None:
        if not self._is_running():
            return
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(self._pid)], capture_output=True, check=False)
        else:
            stopped: set[int] = set()
            while running := self._groups - stopped:  # once stopped, they start nothing that the search would miss
                _signal_groups(running, signal.SIGSTOP)
                stopped |= running
                self._find_groups()
            _signal_groups(stopped, signal.SIGKILL)

    async def end(self, patience: float = 0, *, childless: bool = False) -> None:
        """Close its stdin, give it this long to exit by itself, then kill it."""
        try:
            if patience and self._is_running():
                if not childless:
                    self._find_groups()
                self.close_stdin()
                await asyncio.wait([self.ended], timeout=patience)
        finally:
            self.kill()
        await asyncio.shield(self.ended)

    def _is_running(self) -> bool:
        return self._transport.get_returncode() is None

    def _find_groups(self) -> None:
        """Browsers and MCP servers leave the group, and can be traced only while their parents live."""
        if sys.platform != "win32":
            self._groups.update(_groups_below(self._pid))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        self._pid = self._transport.get_pid()
        self._groups.add(self._pid)
        self._lifeline.attach(self._pid)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1 and self._on_stdout:
            self._on_stdout(data)
        else:
            self._on_log(self._decoder.decode(data))

    def process_exited(self) -> None:
        if sys.platform != "win32":
            _signal_groups(self._groups, signal.SIGKILL)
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


if sys.platform != "win32":

    def _signal_groups(groups: Iterable[int], number: int) -> None:
        for group in groups:
            with suppress(ProcessLookupError, PermissionError):  # macOS refuses to signal a group of zombies
                os.killpg(group, number)

    def _groups_below(pid: int) -> Iterator[int]:
        import psutil

        with suppress(psutil.Error):  # it has just exited
            for descendant in psutil.Process(pid).children(recursive=True):
                with suppress(OSError):
                    yield os.getpgid(descendant.pid)


class _Lifeline:
    """A pipe on whose closing Linux kills a process group, so that not even SIGKILL to evalgate leaves it running."""

    def __init__(self) -> None:
        self._ends = list(os.pipe()) if sys.platform == "linux" else []
        self.inherited = self._ends[:1]

    def attach(self, group: int) -> None:
        if sys.platform == "linux":
            import fcntl

            watched, held = self._ends
            with suppress(ProcessLookupError):
                fcntl.fcntl(watched, fcntl.F_SETOWN, -group)
            fcntl.fcntl(watched, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(watched, fcntl.F_SETFL, os.O_ASYNC)
            os.close(watched)
            self._ends = [held]

    def close(self) -> None:
        while self._ends:
            os.close(self._ends.pop())
