"""One process of the server that `start` launches, and its port."""

import asyncio
import re
import shlex
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from evalgate.agents.base import Setting
from evalgate.agents.templates import PORT
from evalgate.common.errors import CallError, RunError
from evalgate.workers import Log, Process, cannot_start, describe_exit, find_program

START_SECONDS = 120
_POLL_SECONDS = 0.05
_EXIT_SECONDS = 1.0
_CONTAINER_SECONDS = 5.0
_IN_USE = re.compile(r"address already in use|EADDRINUSE|only one usage of each socket", re.IGNORECASE)

Probe = Callable[[int], Awaitable[int | None]]  # the status that the port answers with, if it does


class PortTaken(RunError):
    pass


def with_port(template: str, port: int) -> str:
    return PORT.sub(str(port), template)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class Server:
    def __init__(self, argv: list[str], fixed_port: int | None) -> None:
        self.port, self._chose_its_port = fixed_port or _free_port(), not fixed_port
        self.log = Log()
        self.listener: Callable[[str], None] | None = None  # is also told what the server prints
        self._argv, self._name = [with_port(word, self.port) for word in argv], f"the server `{shlex.join(argv)}`"
        self._process = Process(self.print)

    def print(self, text: str) -> None:
        self.log.write(text)
        if self.listener:
            self.listener(text)

    @asynccontextmanager
    async def running(self, setting: Setting, probe: Probe) -> AsyncIterator[None]:
        program = find_program(self._argv[0], setting.root, setting.environ)
        if await probe(self.port):
            raise PortTaken(
                f"something already answers at the agent's address, and would be checked in place of {self._name}; "
                "stop it, or remove `start`"
            )
        try:
            await self._process.start([program, *self._argv[1:]], setting.root, setting.environ)
        except CallError as error:
            raise cannot_start(self._argv[0], str(error), setting.environ) from None
        try:
            await self._wait_until_ready(probe, is_observed=setting.recorders is not None)
            yield
        finally:
            self._process.terminate()
            await self._process.end(_EXIT_SECONDS)

    @property
    def has_ended(self) -> bool:
        return self._process.ended.done()

    async def ending(self, patience: float) -> str | None:
        """How it ended, if it has, or does within this time."""
        if not (await asyncio.wait([self._process.ended], timeout=patience))[0]:
            return None
        code = self._process.ended.result()
        advice = "" if code else " (it has to stay in the foreground)"
        return f"{self._name} {describe_exit(code)}{advice}{self.log.ending()}"

    async def _wait_until_ready(self, probe: Probe, *, is_observed: bool) -> None:
        """An answer is not enough, since another program may have taken the port first."""
        deadline, first_answer = time.monotonic() + START_SECONDS, None
        while True:
            if await probe(self.port) not in (None, 502, 503):
                if not (is_observed or self._chose_its_port) or await asyncio.to_thread(self._listens):
                    return
                first_answer = first_answer or time.monotonic()
                # A container's port is held by its daemon. A server that lost its port would have ended by now.
                if not is_observed and time.monotonic() > first_answer + _CONTAINER_SECONDS:
                    return
            if ending := await self.ending(_POLL_SECONDS):
                raise (PortTaken if first_answer or _IN_USE.search(str(self.log)) else RunError)(ending)
            if time.monotonic() > deadline and first_answer:
                raise RunError(
                    f"what answers at the agent's address is not a process of {self._name}, so its model calls cannot "
                    "be seen; if it runs in a container, set `traffic: off`"
                )
            if time.monotonic() > deadline:
                raise RunError(f"{self._name} did not answer at the URL within {START_SECONDS} s{self.log.ending()}")

    def _listens(self) -> bool:
        """Whether the port is held by this process, or by one that it started."""
        import psutil

        family = []
        with suppress(psutil.Error):  # it has just exited
            family = [leader := psutil.Process(self._process.pid), *leader.children(recursive=True)]
        for process in family:
            with suppress(psutil.Error):
                sockets = process.net_connections("tcp")
                if any(each.status == psutil.CONN_LISTEN and each.laddr.port == self.port for each in sockets):
                    return True
        return False
