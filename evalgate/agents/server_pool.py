"""The servers that `start` launches, each of which is lent to one try at a time."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

from evalgate.agents.base import Setting
from evalgate.agents.command import paths_in
from evalgate.agents.server import PortTaken, Probe, Server
from evalgate.agents.server_calls import ServerCalls, starting_again
from evalgate.common.errors import CallError, RunError
from evalgate.common.secrets import find_env_files
from evalgate.traffic.gateway import Gateway
from evalgate.traffic.trial_recorder import TrialRecorder
from evalgate.workers import Session

T = TypeVar("T")
_PORTS_TO_TRY = 4
_IDLE_SECONDS = 1.0  # for a server's background calls to show, where no trial can be taken to have made them


@dataclass(eq=False)
class Lease:
    server: Server
    calls: ServerCalls | None  # under `traffic`
    stack: AsyncExitStack  # closing it stops the server
    is_busy: bool = False  # a turn was cut short, and the server may still be working on it

    async def turn(self, send: Callable[[], Awaitable[T]]) -> T:
        self.is_busy = True
        response = await (self.calls.turn(send) if self.calls else send())
        if self.server.has_ended:  # then something else may have answered
            raise CallError(await self.server.ending(0) or "")
        self.is_busy = False
        return response

    @property
    def is_fit(self) -> bool:
        return not (self.is_busy or self.server.has_ended or (self.calls and self.calls.is_untidy))


class ServerPool:
    def __init__(self, argv: list[str], setting: Setting, probe: Probe, fixed_port: int | None) -> None:
        self._argv, self._setting, self._probe, self._fixed_port = argv, setting, probe, fixed_port
        self._limit = 1 if fixed_port else setting.concurrency
        self._slots = asyncio.Semaphore(self._limit)
        self._idle: list[Lease] = []
        self._lent = 0  # with those that are starting or stopping
        self._stacks: set[AsyncExitStack] = set()
        self._gateway: Gateway | None = None
        self._untidy = asyncio.Event()  # a server made a call that no trial could be given, so none is used twice
        self._may_warm_up = True  # unless the first server started without a call

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """The first server starts now, so that one that cannot stops the run before any trial."""
        setting = self._setting
        async with AsyncExitStack() as stack:
            if setting.recorders is not None:
                env_files = find_env_files(setting.root, paths_in(self._argv))
                self._gateway = await stack.enter_async_context(Gateway(setting.environ, env_files))
            stack.push_async_callback(self._stop_all)
            self._idle.append(await self._start(setting.importing))
            yield
            if any(lease.calls and lease.calls.has_had_a_trial for lease in self._idle):
                await asyncio.sleep(_IDLE_SECONDS)

    @asynccontextmanager
    async def lease(self, prompt: str, session: Session) -> AsyncIterator[Lease]:
        async with self._slots, AsyncExitStack() as stack:
            self._lent += 1
            stack.callback(self._count_as_returned)
            lease = await self._take(prompt)
            stack.push_async_callback(self._give_back, lease)
            lease.server.listener = session.write_log
            if lease.calls and self._setting.recorders is not None:
                stack.enter_context(lease.calls.lent_to(self._setting.recorders[session.id], prompt))
            yield lease

    def _count_as_returned(self) -> None:
        self._lent -= 1

    async def _take(self, prompt: str) -> Lease:
        for lease in self._idle:
            if lease.is_fit and (not lease.calls or lease.calls.can_take(prompt)):
                self._idle.remove(lease)
                return lease
        if self._idle and len(self._idle) + self._lent > self._limit:
            await self._stop(self._idle.pop(0).stack)
        first = self._setting.importing
        return await self._start(first and starting_again(first, self._setting.masker))

    async def _give_back(self, lease: Lease) -> None:
        lease.server.listener = None
        if lease.is_fit and not self._untidy.is_set():
            self._idle.append(lease)
        else:
            await self._stop(lease.stack)

    async def _start(self, recorder: TrialRecorder | None) -> Lease:
        for _ in range(0 if self._fixed_port else _PORTS_TO_TRY - 1):
            try:
                return await self._start_once(recorder)
            except PortTaken:
                if recorder and recorder.playback:  # it may have called its model before it tried to listen
                    recorder.playback.rewind()
        return await self._start_once(recorder)

    async def _start_once(self, recorder: TrialRecorder | None) -> Lease:
        server, setting, calls = Server(self._argv, self._fixed_port), self._setting, None
        self._stacks.add(stack := AsyncExitStack())
        try:
            if self._gateway and recorder:
                calls = ServerCalls(recorder, self._untidy, server.print, setting.strays)
                calls.doubts = setting.late_calls.doubts
                stack.callback(self._note_late_calls, calls)
                variables = await stack.enter_async_context(self._gateway.open(calls.line))
                setting = replace(setting, environ={**setting.environ, **variables})
            await stack.enter_async_context(server.running(setting, self._probe))
            if calls:
                await self._let_it_warm_up(calls, is_first=recorder is setting.importing)
                await calls.finish_starting()
        except BaseException as error:
            await self._stop(stack)
            if isinstance(error, RunError) and recorder and recorder.failure and recorder.failure.is_final:
                raise RunError(f"the server's start was not measured: {recorder.failure.reason}") from None
            raise
        return Lease(server, calls, stack)

    async def _let_it_warm_up(self, calls: ServerCalls, *, is_first: bool) -> None:
        if self._may_warm_up:
            await asyncio.sleep(_IDLE_SECONDS)
        if is_first:
            self._may_warm_up = calls.calls_at_its_start > 0

    def _note_late_calls(self, calls: ServerCalls) -> None:
        self._setting.late_calls.is_sure |= calls.made_a_late_call

    async def _stop(self, stack: AsyncExitStack) -> None:
        await stack.aclose()
        self._stacks.discard(stack)

    async def _stop_all(self) -> None:
        await asyncio.gather(*map(self._stop, list(self._stacks)))
