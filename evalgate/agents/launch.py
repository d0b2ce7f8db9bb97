"""The server that an HTTP agent's `start` launches."""

import asyncio
import shlex
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from evalgate.agents.base import Setting
from evalgate.common.errors import CallError, RunError
from evalgate.workers import Log, Process, cannot_start, describe_exit, find_program

START_SECONDS = 120
_POLL_SECONDS = 0.05
_EXIT_SECONDS = 1.0

Probe = Callable[[], Awaitable[int | None]]  # the status that the address answers with, if it does


class Server:
    def __init__(self, argv: list[str]) -> None:
        self.log = Log()
        self._argv, self._name = argv, f"the server `{shlex.join(argv)}`"
        self._process = Process(self.log.write)

    @asynccontextmanager
    async def running(self, setting: Setting, probe: Probe) -> AsyncIterator[None]:
        program = find_program(self._argv[0], setting.root, setting.environ)
        if await probe():
            raise RunError(
                f"something already answers at the agent's address, and would be checked in place of {self._name}; "
                "stop it, or remove `start`"
            )
        try:
            await self._process.start([program, *self._argv[1:]], setting.root, setting.environ)
        except CallError as error:
            raise cannot_start(self._argv[0], str(error), setting.environ) from None
        try:
            await self._wait_until_ready(probe)
            yield
        finally:
            self._process.terminate()
            await self._process.end(_EXIT_SECONDS)

    async def check_alive(self, patience: float) -> None:
        """Raises `RunError` if it has exited, or does within this time."""
        if (await asyncio.wait([self._process.ended], timeout=patience))[0]:
            code = self._process.ended.result()
            advice = "" if code else " (it has to stay in the foreground)"
            raise RunError(f"{self._name} {describe_exit(code)}{advice}{self.log.ending()}")

    async def _wait_until_ready(self, probe: Probe) -> None:
        deadline = time.monotonic() + START_SECONDS
        while await probe() in (None, 502, 503):
            await self.check_alive(_POLL_SECONDS)
            if time.monotonic() > deadline:
                raise RunError(f"{self._name} did not answer at the URL within {START_SECONDS} s{self.log.ending()}")
