"""One worker process, as evalgate sees it. The other end is in `child/`."""

import asyncio
import json
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Protocol

from pydantic_core import PydanticSerializationError, to_json

from evalgate.common.errors import CallError, RunError
from evalgate.record.reply import MAX_REPLY_BYTES, Json
from evalgate.workers.process import Log, Process, cannot_start, describe_exit, find_program

IMPORT_SECONDS = 300
_ANSWER_SECONDS = 0.5  # a worker that takes longer to say where a call is stuck is frozen
_EXIT_SECONDS = 1.0
_SCRIPT = Path(__file__).parent / "child" / "__main__.py"

# One of {value}, {error}, {stuck, starved, frozen} and {died}.
Answer = dict[str, Json]


class Listener(Protocol):
    """Hears of the model calls that are made in workers."""

    @property
    def settings(self) -> dict[str, Json]:
        """For the worker's end, in `child/traffic.py`."""

    def hear(
        self, message: dict[str, Json], sessions: Collection[str], tell: Callable[[dict[str, Json]], None]
    ) -> None:
        """`sessions` are those on the worker. If it waits for a decision, `tell` gives it one, now or later."""


class Worker:
    def __init__(self, listener: Listener | None = None, imported: set[str] | None = None) -> None:
        self._listener, self._imported = listener, imported
        self.logs: dict[str, Log] = {}  # of the sessions that are on it
        self.exclusive = False  # it holds an isolated session
        self.retired = False  # dead, or left with a hung call: it takes no new session
        self.first_hang = ""  # the stack of that call
        self.calls_begun = 0
        self.running: dict[int, Log] = {}
        self._output = Log()  # all that no session can be named for
        self._loop = asyncio.get_running_loop()
        self._process = Process(self._on_stray_output, self._on_bytes)
        self._answers: dict[int, asyncio.Future[Answer]] = {}
        self._imports: dict[str, asyncio.Task[None]] = {}
        self._loaded: set[str] = set()
        self._last_id = 0
        self._incoming = bytearray()
        self._outgoing: list[dict[str, Json]] = []
        self._cancelled = False  # a call may still be running, and starting children

    async def start(self, interpreter: str, root: Path, environ: Mapping[str, str]) -> None:
        argv = [find_program(interpreter, root, environ), str(_SCRIPT)]
        try:
            await self._process.start(argv, root, environ)
        except CallError as error:
            raise cannot_start(interpreter, str(error), environ) from None
        self._process.ended.add_done_callback(self._on_death)
        try:
            traffic = self._listener and self._listener.settings
            answer = await self._ask({"op": "hello", "max_bytes": MAX_REPLY_BYTES, "traffic": traffic}, IMPORT_SECONDS)
            if "value" not in answer:
                why = f"expected Python 3.9 or later, but it {answer.get('died', 'did not answer')}"
                raise cannot_start(interpreter, why, environ)
        except BaseException:
            await self._process.end()
            raise

    def has_loaded(self, target: str) -> bool:
        return target in self._loaded

    async def load(self, target: str) -> None:
        """Import a function, once. A death that a call may have caused is left for the next call to find."""
        if target not in self._imports:
            self._imports[target] = asyncio.create_task(self._import(target))
        importing = self._imports[target]
        await (importing if importing.done() else asyncio.shield(importing))
        self._loaded.add(target)

    async def _import(self, target: str) -> None:
        answer = await self._ask({"op": "load", "target": target}, IMPORT_SECONDS)
        if "error" in answer:
            raise RunError(f"cannot load `{target}`: {answer['error']}")
        if "stuck" in answer:
            raise RunError(f"cannot load `{target}`: its import took over {IMPORT_SECONDS} s\n{answer['stuck']}")
        if "died" in answer and not self.calls_begun:
            raise RunError(f"cannot load `{target}`: Python {answer['died']}")

    async def run(self, job: dict[str, Json], timeout: float) -> Answer:
        """Have a session do a job."""
        self.calls_begun += 1
        number = self.calls_begun
        self.running[number] = self.logs[job["session"]]
        try:
            return await self._ask(job, timeout)
        finally:
            del self.running[number]

    def retire(self, *, frozen: bool) -> None:
        """Its other sessions may finish. If it is frozen they cannot, and are spared the wait for their timeouts."""
        self.retired = True
        if frozen and len(self.logs) > 1:
            self._process.kill()

    def release(self, session: str) -> None:
        del self.logs[session]
        self.exclusive = False
        self._send({"op": "close", "session": session})
        if self._imported is not None:  # after each session, since a later one may crash it
            self._send({"op": "modules"})
        if self.retired and not self.logs:
            self._process.kill()

    @property
    def ended(self) -> bool:
        return self._process.ended.done()

    async def end(self) -> None:
        """Let it run its exit handlers, briefly."""
        for task in self._imports.values():
            task.cancel()
        patience, childless = 0.0, False
        try:
            if not self._cancelled:
                # Most have no children, and asking is far quicker than searching the system's processes.
                answer = await self._ask({"op": "has_children"}, _ANSWER_SECONDS)
                patience, childless = (_EXIT_SECONDS, not answer["value"]) if "value" in answer else (0, False)
        finally:
            await self._process.end(patience, childless=childless)

    async def _ask(self, job: dict[str, Json], timeout: float) -> Answer:
        if self.ended:
            return self._death()
        self._last_id = number = self._last_id + 1
        job["id"] = number
        self._send(job)
        self._answers[number] = asyncio.Future(loop=self._loop)
        deadline = self._loop.call_later(timeout, self._stop, job)
        try:
            return await self._answers[number]
        except asyncio.CancelledError:
            self._cancelled = True
            self._stop(job)
            raise
        finally:
            deadline.cancel()
            del self._answers[number]

    def _stop(self, job: dict[str, Json]) -> None:
        """Ask the worker to give up and wait for its answer, so that a reply that is on its way still counts."""
        number = job["id"]
        self._send({"op": "stop", "id": number, "session": job.get("session")})
        self._loop.call_later(_ANSWER_SECONDS, self._settle, number, {"stuck": "", "starved": True, "frozen": True})

    def _settle(self, number: int, answer: Answer) -> None:
        if (future := self._answers.get(number)) and not future.done():
            future.set_result(answer)

    def _send(self, message: dict[str, Json]) -> None:
        if not self._outgoing:
            self._loop.call_soon(self._flush)
        self._outgoing.append(message)

    def _flush(self) -> None:
        """All that one turn of the event loop had to say goes as one line, which holds a list."""
        messages, self._outgoing = self._outgoing, []
        try:
            line = to_json(messages)
        except PydanticSerializationError:  # it is the quicker encoder, but takes no lone surrogate
            line = json.dumps(messages).encode()
        self._process.write(line + b"\n")

    def _on_bytes(self, data: bytes) -> None:
        self._incoming += data
        if b"\n" in data:
            *lines, self._incoming = self._incoming.split(b"\n")
            for line in lines:
                self._on_line(line)

    def _on_line(self, line: bytearray) -> None:
        if line.startswith(b'{"id":'):
            answer = json.loads(line)
            self._settle(answer["id"], answer)
        elif line.startswith(b'{"log":'):
            message = json.loads(line)
            self.logs.get(message["session"], self._output).write(message["log"])
        elif self._imported is not None and line.startswith(b'{"modules":'):
            self._imported.update(json.loads(line)["modules"])
        elif self._listener and line.startswith(b'{"traffic":'):
            self._listener.hear(json.loads(line), self.logs.keys(), self._send)
        else:  # from a wrapper script or `sitecustomize`, before the worker took over
            self._output.write(line.decode(errors="replace") + "\n")

    def _on_stray_output(self, text: str) -> None:
        self._output.write(text)
        if len(self.running) == 1:
            next(iter(self.running.values())).write(text)

    def _on_death(self, _: object) -> None:
        self.retired = True
        for number in self._answers:
            self._settle(number, self._death())

    def _death(self) -> Answer:
        return {"died": describe_exit(self._process.ended.result()) + self._output.ending()}
