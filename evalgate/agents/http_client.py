"""The calls of an HTTP agent, and the server that `start` launches. Loaded late, as `httpx2` is slow to import."""

import asyncio
import json
import re
import shlex
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Protocol
from urllib.parse import quote as percent_encode

import httpx2

from evalgate import __version__
from evalgate.agents.base import TOO_LARGE, Agent, Ask, Request, Setting, parse_json, parse_lines, read_attachment
from evalgate.agents.templates import fill, fill_text, with_variables
from evalgate.common.errors import CallError, RunError, UsageError
from evalgate.common.json_text import load_json
from evalgate.common.secrets import looks_random
from evalgate.common.text import as_text, listing, quote
from evalgate.providers.settings import variables_in
from evalgate.record.reply import MAX_REPLY_BYTES, Json, Reply
from evalgate.traffic.sent import credentials_of
from evalgate.transcripts.reading import fault_of
from evalgate.transcripts.reply_object import reported_error
from evalgate.transcripts.streams import openai_chat
from evalgate.transcripts.streams.pieces import server_events
from evalgate.workers import Log, Process, Session, cannot_start, describe_exit, find_program, timed_out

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


_DONE = "[DONE]"
_NO_SPEECH = ("ping", "heartbeat", "keepalive", "done", "end", "close")
_REASONING = ("thinking", "reasoning", "thought")


class Read(Protocol):
    def __call__(self, value: Json, /, *, structured: bool = False) -> Reply: ...


def read_response(response: httpx2.Response, text: str, selector: str | None, read: Read) -> Reply:
    media_type = response.headers.get("content-type", "").lower()
    if media_type.startswith("text/event-stream"):
        value = _stream(text)
        if not selector and all(isinstance(piece, str) for piece in value):
            return read("".join(value))
    elif selector or "json" in media_type or (not media_type and text.startswith(("{", "["))):
        value = parse_json(text)
    else:
        return read(text)
    try:
        reply = read(_select(selector, value), structured=True) if selector else read(value)
    except CallError as error:
        hint = "" if selector else "\nIf the answer is a part of the response, select it with `output`."
        raise CallError(fault_of(value) or f"{error}{hint}") from None
    if selector:  # the parts that it skips may report a cut-off
        reply.fault = reply.fault or fault_of(value) or _skipped_error(selector, value)
    return reply


def _skipped_error(selector: str, response: Json) -> str | None:
    """An `error` that the selector takes is a part of the answer, and is left to the checks."""
    fault = None if "error" in selector or "@" in selector else reported_error(response)
    return fault and f"{fault}\nIf that is a part of the answer, select it with `output`."


def _stream(text: str) -> list[Json]:
    """The data of each server-sent event: JSON, or else pieces of text."""
    events = server_events(text)
    errors: list[Json] = [{"type": "error", "error": _error(event.data)} for event in events if event.event == "error"]
    sent = [event for event in events if event.event not in ("error", *_REASONING) and event.data.strip() != _DONE]
    said = [event for event in sent if event.data and event.event not in _NO_SPEECH]
    if not _is_json([event.data for event in said]):
        if len(names := dict.fromkeys(event.event for event in said)) > 1:
            raise CallError(f"expected plain-text events of one kind, got {listing(list(names))}; send them as JSON")
        return errors or [event.data for event in said]
    spoken = (event.data for event in sent if event.event not in _NO_SPEECH or event.data.lstrip().startswith("{"))
    values = [value for data in spoken for value in _values(data)]
    is_done = any(event.data.strip() == _DONE for event in events)
    return [*(openai_chat.finished(values) if is_done else values), *errors]


def _error(data: str) -> Json:
    with suppress(CallError):
        if isinstance(value := parse_json(data), dict):
            return value.get("error") or value
    return data or "the server sent an `error` event"


def _is_json(data: list[str]) -> bool:
    """Whether the events hold JSON. One that parses as a number proves nothing, since plain text can be a number."""
    return not data or data[0].lstrip().startswith(('{"', "{\n", "{ ", "[{", "[[")) or all(map(_is_json_text, data))


def _is_json_text(data: str) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(data), str | list | dict)
    return False


def _values(data: str) -> list[Json]:
    """A server that leaves out the blank lines between its events sends one event of JSON Lines."""
    try:
        return [load_json(data)]
    except (ValueError, RecursionError):
        return parse_lines(line for line in data.split("\n") if line.strip() != _DONE)


def _select(selector: str, response: Json) -> Json:
    import jmespath

    try:
        answer = jmespath.search(selector, response)
        misspelt = _has_gap(answer) and _has_gap(jmespath.search(selector, _without_nulls(response)))
    except (ValueError, TypeError, RecursionError) as error:
        raise CallError(f"`output: {selector}` does not fit the response: {error}") from None
    if answer is None or answer == [] or misspelt:
        raise CallError(f"`output: {selector}` selects nothing in the response: {quote(response)}")
    return answer if isinstance(answer, dict | list) else as_text(answer)


def _has_gap(answer: Json) -> bool:
    """Whether the selector found nothing. In a mapping or list that it builds, a missing field shows as null."""
    if isinstance(answer, dict) and "output" in answer:
        return answer["output"] is None
    values = list(answer.values()) if isinstance(answer, dict) else answer
    return isinstance(values, list) and bool(values) and all(value is None for value in values)


def _without_nulls(value: Json) -> Json:
    """Replace nulls with false, so that a null that the server sent is not taken for a missing field."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items()}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else False if value is None else value


_HEADERS = {"content-type": "application/json", "accept": "*/*", "user-agent": f"evalgate/{__version__}"}
_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
_PROBE_SECONDS = 2
_DYING_SECONDS = 0.2  # a server's sockets close a moment before its exit is known


@dataclass(frozen=True, kw_only=True)
class AgentEndpoint:
    """As the config gives it, with its variables and placeholders unfilled."""

    url: str
    headers: Mapping[str, str]
    body: Json
    selector: str | None
    launch: list[str] | None


@asynccontextmanager
async def connect(agent: Agent, endpoint: AgentEndpoint, setting: Setting) -> AsyncIterator[Ask]:
    caller = _Caller(agent, endpoint, setting)
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(caller.client)
        if caller.server:
            await stack.enter_async_context(caller.server.running(setting, caller.probe))
        yield caller.ask


class _Caller:
    def __init__(self, agent: Agent, endpoint: AgentEndpoint, setting: Setting) -> None:
        self._agent, self._endpoint, self._name = agent, endpoint, agent.describe()
        self._url = with_variables(endpoint.url, setting.environ)
        own_headers = {name.lower(): with_variables(text, setting.environ) for name, text in endpoint.headers.items()}
        self._headers = _HEADERS | own_headers
        sent = credentials_of(self._url, own_headers, json.dumps(endpoint.body).encode())
        setting.masker.learn(value for value in sent if not value.startswith("{"))  # a placeholder is the case's data
        for name, text in endpoint.headers.items():
            given = (setting.environ[variable].strip() for variable in variables_in({name: text}))
            is_a_login = re.search("cookie|session", name, re.IGNORECASE)
            setting.masker.learn(value for value in given if is_a_login or looks_random(value))
        self._origin = _origin_of(self._url, self._name)
        self.server = Server(endpoint.launch) if endpoint.launch else None
        self.client = httpx2.AsyncClient(
            # A server may close an idle connection just as a call is sent on it, and a POST cannot be retried.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0),
            trust_env=self._origin.host not in _LOOPBACK,
            timeout=None,
        )

    async def probe(self) -> int | None:
        with suppress(httpx2.HTTPError):
            return (await self.client.head(self._origin, timeout=_PROBE_SECONDS)).status_code
        return None

    async def ask(self, request: Request, session: Session, timeout: float, /) -> Reply:
        try:
            async with asyncio.timeout(timeout):
                response, text = await self._send(self._build(request))
        except TimeoutError:
            raise CallError(timed_out(self._name, timeout)) from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            if self.server:
                await self.server.check_alive(_DYING_SECONDS)
            printed = (
                f"\nthe server, for all cases{self.server.log.ending()}" if self.server and str(self.server.log) else ""
            )
            raise CallError(f"the call to {self._name} failed: {str(error) or type(error).__name__}{printed}") from None
        if not response.is_success:
            if self.server:
                session.write_log(f"the server, for all cases{self.server.log.ending()}\n")
            raise CallError(_refusal(self._name, response, text))
        return read_response(response, text, self._endpoint.selector, partial(self._agent.read, request=request))

    def _build(self, request: Request) -> httpx2.Request:
        """Build the request without the client, which would carry one trial's cookies into the next."""
        contents = [asdict(read_attachment(Path(path))) for path in request.attachments]
        fields = {**request.fields, "attachment_data": contents}
        body = fields if self._endpoint.body is None else fill(self._endpoint.body, fields)
        headers = {name: fill_text(text, fields) for name, text in self._headers.items()}
        return httpx2.Request(
            "POST",
            fill_text(self._url, fields, partial(percent_encode, safe="", errors="replace")),
            headers={name.encode(): text.encode(errors="replace") for name, text in headers.items()},
            content=json.dumps(body),
        )

    async def _send(self, request: httpx2.Request) -> tuple[httpx2.Response, str]:
        response, data = await self.client.send(request, stream=True), bytearray()
        try:
            async for chunk in response.aiter_bytes():
                data += chunk
                if len(data) > MAX_REPLY_BYTES:
                    raise CallError(f"{self._name} sent {TOO_LARGE}")
        finally:
            await response.aclose()
        return response, data.decode(response.encoding or "utf-8", "replace").removeprefix("\ufeff")


def _origin_of(url: str, name: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL, ValueError):
        parsed = httpx2.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host and 0 <= (parsed.port or 0) < 2**16:
            return parsed.copy_with(raw_path=b"/", fragment=None)
    raise UsageError(f"expected {name} to be a URL such as http://localhost:8000/chat")


def _refusal(name: str, response: httpx2.Response, text: str) -> str:
    status = f"{name} answered {response.status_code} {response.reason_phrase}".rstrip()
    if response.has_redirect_location:
        return f"{status}, to {response.headers['location']}; redirects are not followed, so give the final URL"
    return f"{status}: {text.strip()}" if text.strip() else status
