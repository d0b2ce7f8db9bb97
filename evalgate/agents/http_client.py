"""The calls of an HTTP agent. Loaded late, as `httpx2` is slow to import."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import httpx2

from evalgate import __version__
from evalgate.agents.base import TOO_LARGE, Agent, Ask, Request, Setting, parse_json, parse_lines, read_attachment
from evalgate.agents.server import Server, with_port
from evalgate.agents.server_pool import Lease, ServerPool
from evalgate.agents.templates import PORT, Previous, fill, fill_headers, fill_url, with_variables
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
from evalgate.workers import Session, timed_out

_SHARED = "the server, which all cases share,"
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


def _data_of(response: httpx2.Response, text: str) -> Json:
    """All that the response holds as JSON. A stream of plain text may have its thread's id in an event of its own."""
    is_a_stream = response.headers.get("content-type", "").lower().startswith("text/event-stream")
    values = []
    for data in [event.data for event in server_events(text)] if is_a_stream else [text]:
        with suppress(CallError):
            values += _values(data)
    return values[0] if len(values) == 1 else values or text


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
    first_body: Json
    selector: str | None
    launch: list[str] | None


@asynccontextmanager
async def connect(agent: Agent, endpoint: AgentEndpoint, setting: Setting) -> AsyncIterator[Ask]:
    caller = _Caller(agent, endpoint, setting)
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(caller.client)
        if endpoint.launch and (setting.recorders is not None or PORT.search(endpoint.url)):
            caller.pool = ServerPool(endpoint.launch, setting, caller.probe, caller.fixed_port)
            await stack.enter_async_context(caller.pool.running())
        elif endpoint.launch:
            caller.shared = Server(endpoint.launch, caller.fixed_port)
            await stack.enter_async_context(caller.shared.running(setting, caller.probe))
        yield caller


@dataclass
class _Try:
    lease: Lease | None
    previous: Previous | None = None


class _Caller:
    def __init__(self, agent: Agent, endpoint: AgentEndpoint, setting: Setting) -> None:
        self._agent, self._endpoint, self._name = agent, endpoint, agent.describe()
        self._url = with_variables(endpoint.url, setting.environ)
        own_headers = {name.lower(): with_variables(text, setting.environ) for name, text in endpoint.headers.items()}
        self._headers, self._masker = _HEADERS | own_headers, setting.masker
        sent = credentials_of(self._url, own_headers, json.dumps(endpoint.body).encode())
        sent |= credentials_of(self._url, {}, json.dumps(endpoint.first_body).encode())
        setting.masker.learn(value for value in sent if not value.startswith("{"))  # a placeholder is the case's data
        for name, text in endpoint.headers.items():
            given = (setting.environ[variable].strip() for variable in variables_in({name: text}))
            is_a_login = re.search("cookie|session", name, re.IGNORECASE)
            setting.masker.learn(value for value in given if is_a_login or looks_random(value))
        self._origin = _origin_of(with_port(self._url, 1), self._name)
        default_port = 443 if self._origin.scheme == "https" else 80
        self.fixed_port = None if PORT.search(endpoint.url) else self._origin.port or default_port
        self.shared: Server | None = None  # it takes all the trials at once
        self.pool: ServerPool | None = None
        self._looks_back = "{response." in repr(endpoint)
        self._tries: dict[str, _Try] = {}  # by session
        self.client = httpx2.AsyncClient(
            # A server may close an idle connection just as a call is sent on it, and a POST cannot be retried.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0),
            trust_env=self._origin.host not in _LOOPBACK,
            timeout=None,
        )

    async def probe(self, port: int) -> int | None:
        with suppress(httpx2.HTTPError):
            origin = _origin_of(with_port(self._url, port), self._name)
            return (await self.client.head(origin, timeout=_PROBE_SECONDS)).status_code
        return None

    @asynccontextmanager
    async def reserve(self, first: Request, session: Session, /) -> AsyncIterator[None]:
        async with self.pool.lease(first.prompt, session) if self.pool else nullcontext() as lease:
            self._tries[session.id] = _Try(lease)
            try:
                yield
            finally:
                del self._tries[session.id]

    async def __call__(self, request: Request, session: Session, timeout: float, /) -> Reply:
        if (attempt := self._tries.get(session.id)) is None:
            async with self.reserve(request, session):
                return await self(request, session, timeout)
        lease = attempt.lease
        outgoing = self._build(request, attempt.previous, lease.server.port if lease else None)
        try:
            async with asyncio.timeout(timeout):
                send = partial(self._send, outgoing)
                response, text = await (lease.turn(send) if lease else send())
        except TimeoutError:
            raise CallError(timed_out(self._name, timeout)) from None
        except httpx2.HTTPError as error:
            raise await self._broken(error, lease) from None
        if not response.is_success:
            if self.shared:
                session.write_log(self.shared.log.ending(subject=_SHARED) + "\n")
            raise CallError(_refusal(self._name, response, text))
        attempt.previous = Previous(_data_of(response, text)) if self._looks_back else None
        return read_response(response, text, self._endpoint.selector, partial(self._agent.read, request=request))

    async def _broken(self, error: httpx2.HTTPError, lease: Lease | None) -> CallError | RunError:
        """The end of a server is one trial's error, unless the others need that server too."""
        server = lease.server if lease else self.shared
        if server and (ending := await server.ending(_DYING_SECONDS)):
            return CallError(ending) if lease else RunError(ending)
        whose = "the server" if lease else _SHARED
        printed = server.log.ending(subject=f"\n{whose}") if server else ""
        return CallError(f"the call to {self._name} failed: {str(error) or type(error).__name__}{printed}")

    def _build(self, request: Request, previous: Previous | None, port: int | None) -> httpx2.Request:
        """Build the request without the client, which would carry one trial's cookies into the next."""
        contents = [asdict(read_attachment(Path(path))) for path in request.attachments]
        whole = {**request.fields, "attachment_data": contents}
        fields, endpoint = {**whole, "response": previous}, self._endpoint
        body = endpoint.body if not request.is_first or endpoint.first_body is None else endpoint.first_body
        if request.starts_from_messages and body is not None and "{messages" not in json.dumps(body):
            raise CallError("the server would not get the case's `run.messages`; put `{messages}` in its `body`")
        try:
            headers = fill_headers(self._headers, fields)
            issued = {name: text for name, text in headers.items() if "{response." in self._headers[name]}
            self._masker.learn(credentials_of("", issued))
            return httpx2.Request(
                "POST",
                fill_url(with_port(self._url, port) if port else self._url, fields),
                headers={name.encode(): text.encode(errors="replace") for name, text in headers.items()},
                content=json.dumps(whole if body is None else fill(body, fields)),
            )
        except (ValueError, httpx2.InvalidURL) as error:
            raise CallError(f"the call to {self._name} failed: {error}") from None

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
