"""An agent that is a program, in any language."""

import asyncio
import json
import shlex
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from evalgate.agents.base import TOO_LARGE, Agent, Ask, Request, Setting, parse_json
from evalgate.agents.templates import refuse_unquoted
from evalgate.common.errors import CallError, UsageError
from evalgate.common.secrets import find_env_files
from evalgate.common.shapes import HARMLESS, listed, strictest_first
from evalgate.common.text import quote
from evalgate.record.reply import MAX_REPLY_BYTES, Reply
from evalgate.workers import Log, Process, Session, describe_exit, find_program, timed_out


def _a_list_of_words(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError(f"expected a list, as no shell is used: {quote(value.split())}")
    for part in listed(value):
        refuse_unquoted(part)
    return value


Argv = Annotated[list[str], Field(min_length=1), BeforeValidator(_a_list_of_words)]


def paths_in(argv: list[str]) -> list[str]:
    """The arguments that may be paths, such as a script or the value of `--env-file=`."""
    return [word.rpartition("=")[2] for word in argv[1:] if "/" in word] + argv[:1]


class CommandAgent(Agent):
    """A program that is started for each call. It gets `{prompt}` or the request on stdin, and prints its reply."""

    kind = "command"
    can_be_observed = True

    command: Annotated[Argv, HARMLESS]
    format: Annotated[Literal["text", "json"], strictest_first("json", "text")] = "text"
    stdin: Annotated[Literal["request"] | None, HARMLESS] = None  # as well as `{prompt}`

    def describe(self) -> str:
        return shlex.join(self.command)

    @property
    def programs(self) -> list[str]:
        return paths_in(self.command)

    @property
    def _takes_the_prompt(self) -> bool:
        return any("{prompt}" in part for part in self.command[1:])

    @asynccontextmanager
    async def start(self, setting: Setting) -> AsyncIterator[Ask]:
        program = find_program(self.command[0], setting.root, setting.environ)
        if program.lower().endswith((".bat", ".cmd")) and self._takes_the_prompt:
            raise UsageError(f"Windows would run `{{prompt}}` as shell code in {program}; read the prompt from stdin")
        if (recorders := setting.recorders) is None:
            yield partial(self._ask, program, setting)
            return
        from evalgate.traffic.gateway import Gateway

        async def ask_observed(request: Request, session: Session, timeout: float, /) -> Reply:
            async with gateway.line(recorders[session.id], session.write_log) as variables:
                redirected = replace(setting, environ={**setting.environ, **variables})
                return await self._ask(program, redirected, request, session, timeout, recorders[session.id].must_end)

        async with Gateway(setting.environ, find_env_files(setting.root, self.programs)) as gateway:
            yield ask_observed

    async def _ask(
        self,
        program: str,
        setting: Setting,
        request: Request,
        session: Session,
        timeout: float,
        stop: asyncio.Event | None = None,
    ) -> Reply:
        if request.starts_from_messages and self._takes_the_prompt and not self.stdin:
            raise CallError("the command would not get the case's `run.messages`; give it `stdin: request`")
        argv = [program, *(part.replace("{prompt}", request.prompt) for part in self.command[1:])]
        name, stdout, stderr = f"`{self.describe()}`", bytearray(), Log()

        def collect(data: bytes) -> None:
            if len(stdout) <= MAX_REPLY_BYTES:
                stdout.extend(data)
            else:
                process.kill()

        process = Process(stderr.write, collect)
        try:
            await process.start(argv, setting.root, setting.environ)
        except CallError as error:
            raise CallError(f"cannot start {name}: {error}") from None
        stopping = asyncio.create_task((stop or asyncio.Event()).wait())  # some retry even a 401, until the timeout
        try:
            if self.stdin or not self._takes_the_prompt:  # a coding agent would add its stdin to the prompt
                process.write(json.dumps(request.fields).encode() + b"\n")
            process.close_stdin()
            endings: list[asyncio.Future[Any]] = [process.ended, stopping]
            finished, _ = await asyncio.wait(endings, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        finally:
            stopping.cancel()
            await process.end()
            session.write_log(str(stderr))

        if len(stdout) > MAX_REPLY_BYTES:
            raise CallError(f"{name} printed {TOO_LARGE}")
        if not finished:
            raise CallError(timed_out(name, timeout))
        text = stdout.decode("utf-8-sig", "replace")
        if code := process.ended.result():
            return self._failed(f"{name} {describe_exit(code)}{stderr.ending() or Log(text).ending()}", text, request)
        return self.read(parse_json(text) if self.format == "json" else text.rstrip("\r\n"), request)

    def _failed(self, fault: str, printed: str, request: Request) -> Reply:
        """What it reported before it failed still counts: its calls for guardrails, and its cost."""
        with suppress(CallError):
            reply = self.read(parse_json(printed), request) if self.format == "json" else None
            if reply and (reply.tool_calls or reply.usage or reply.cost_usd):
                return replace(reply, fault=fault)
        raise CallError(fault)
