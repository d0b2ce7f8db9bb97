"""A loopback server between a program and its models. Each process of the program gets addresses of its own."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import h11
import httpx2

from evalgate.common.secrets import read_env_files
from evalgate.traffic.sent import Sent
from evalgate.traffic.strays import Strays
from evalgate.traffic.tape import Response
from evalgate.traffic.trial_recorder import Call, TrialRecorder, refusal

# Each base-URL variable with its SDK's default. Those without a default are overrides, and matter only if set.
_BASE_URLS = {
    "ANTHROPIC_BASE_URL": "https://api.anthropic.com",
    "OPENAI_BASE_URL": "https://api.openai.com/v1",
    "GOOGLE_GEMINI_BASE_URL": "https://generativelanguage.googleapis.com",
    **dict.fromkeys(("OPENAI_API_BASE", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE", "AZURE_OPENAI_ENDPOINT"), ""),
}
# With one of these, a client has another address in mind, and would take OPENAI_BASE_URL in its place.
_NOT_FOR_OPENAI = re.compile(r"AZURE_(OPENAI_\w+|API_(KEY|BASE))|OPENAI_API_(VERSION|BASE)")
_CERTIFICATES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_OF_ONE_HOP = ("host", "connection", "keep-alive", "expect", "transfer-encoding", "content-length", "accept-encoding")
_BLOCK = 2**16


@dataclass
class Line:
    """The calls of one process."""

    route: Callable[[Sent], Awaitable[TrialRecorder | None]]  # who hears a call; None refuses it
    log: Callable[[str], None]
    strays: Strays | None = None  # bills the calls that come outside any turn
    has_socket: bool = False  # it has opened a WebSocket, which may outlast a trial
    relays: set[asyncio.Task[None]] = field(default_factory=set)
    model_calls: set[asyncio.Task[Any]] = field(default_factory=set)  # the relays that a recorder is hearing

    async def settled(self) -> bool:
        """Wait for the model calls that are under way, and say whether there were any."""
        if under_way := set(self.model_calls):
            await asyncio.wait(under_way)
        return bool(under_way)

    async def hang_up(self) -> None:
        for relay in self.relays:
            relay.cancel()
        await asyncio.gather(*self.relays, return_exceptions=True)

    def own_up_to_socket(self, recorder: TrialRecorder) -> None:
        if self.has_socket:
            recorder.is_unreadable = True
            recorder.lose_sight("the agent opened a WebSocket to its model, which evalgate cannot read")


class Gateway:
    def __init__(self, environ: Mapping[str, str], env_files: Iterable[Path]) -> None:
        self._environ = environ
        loaded_later = {name for name, _ in read_env_files(env_files, environ)} - environ.keys()
        at_hand = {name for name, value in environ.items() if value.strip()} | loaded_later
        urls = {name: environ.get(name, "").strip() or default for name, default in _BASE_URLS.items()}
        self._upstreams = {name: url.rstrip("/") for name, url in urls.items() if url and name not in loaded_later}
        if "OPENAI_BASE_URL" not in at_hand and any(map(_NOT_FOR_OPENAI.fullmatch, at_hand)):
            self._upstreams.pop("OPENAI_BASE_URL", None)
        self._assumed = self._upstreams.keys() - at_hand  # their addresses are the SDKs' defaults
        self._lines: dict[str, Line] = {}
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        self._client = await self._stack.enter_async_context(await asyncio.to_thread(self._make_client))
        server = await asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=1024)
        self._stack.callback(server.close)
        self._address = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    def line(self, recorder: TrialRecorder, log: Callable[[str], None]) -> AbstractAsyncContextManager[dict[str, str]]:
        """For a command, all of whose calls are one trial's."""

        async def route(_: Sent) -> TrialRecorder:
            return recorder

        return self.open(Line(route, log))

    @asynccontextmanager
    async def open(self, line: Line) -> AsyncIterator[dict[str, str]]:
        """Yields the variables that lead a process's calls to this line."""
        token = secrets.token_hex(16)
        self._lines[token] = line
        direct = self._environ.get("no_proxy") or self._environ.get("NO_PROXY")
        try:
            yield {
                **{name: f"{self._address}/{token}/{name}" for name in self._upstreams},
                **dict.fromkeys(("no_proxy", "NO_PROXY"), _with_loopback(direct)),
            }
        finally:
            del self._lines[token]
            await line.hang_up()

    def _make_client(self) -> httpx2.AsyncClient:
        """A client with no timeout and no redirects, since the command's own client handles both."""
        trusted = httpx2.create_ssl_context()
        for file in filter(None, map(self._environ.get, _CERTIFICATES)):
            with suppress(OSError):
                trusted.load_verify_locations(file)
        return httpx2.AsyncClient(verify=trusted, timeout=None, limits=httpx2.Limits(max_connections=None))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Serve one request. If either side fails, the other's connection is closed, as a real network would do."""
        client = _Client(reader, writer)
        try:
            with suppress(OSError, h11.ProtocolError):
                request, body = await client.receive()
                token, _, rest = request.target.decode().removeprefix("/").partition("/")
                variable, slash, path = rest.partition("/")
                if (line := self._lines.get(token)) and variable in self._upstreams:
                    relay = asyncio.create_task(self._relay(line, client, request, variable, slash + path, body))
                    line.relays.add(relay)
                    for relays in (line.relays, line.model_calls):
                        relay.add_done_callback(relays.discard)
                    if _is_for_a_socket(request):  # its tunnel has to be the only reader
                        await asyncio.wait([relay])
                        return
                    hang_up = asyncio.create_task(client.hang_up())
                    await asyncio.wait([relay, hang_up], return_when=asyncio.FIRST_COMPLETED)
                    relay.cancel()
                    hang_up.cancel()
        finally:
            writer.close()

    def _url(self, variable: str, path: str) -> str:
        upstream = self._upstreams[variable]
        # The AI SDK takes Anthropic's variable to include the version, and the others do not.
        lacks_version = upstream == _BASE_URLS["ANTHROPIC_BASE_URL"] and not path.startswith(("/v1/", "/api/"))
        return f"{upstream}{'/v1' if lacks_version else ''}{path}"

    async def _relay(
        self, line: Line, client: "_Client", request: h11.Request, variable: str, path: str, body: bytes
    ) -> None:
        url, headers = self._url(variable, path), _end_to_end(request.headers)
        named = {name.decode(): value.decode("latin-1") for name, value in headers}
        sent = Sent(url, named, body, is_post=request.method == b"POST")
        if (recorder := await line.route(sent)) is None:
            await client.answer(refusal("this call cannot be tied to a trial"))
            return
        if sent.is_model_call and (relay := asyncio.current_task()):
            line.model_calls.add(relay)
        call = recorder.begin(sent)
        try:
            if call.held_as:
                await recorder.hold(call)
        except asyncio.CancelledError:
            if not call.answer:
                recorder.end(call, Response(status=0), left=True)
            raise
        answer = call.answer
        if variable in self._assumed and ("api-key" in named or re.search("[?&]api-version=", path)):
            reason = (
                f"a call for Azure followed the {variable} that `traffic` sets, and was not sent to {call.sent.url}; "
                f"set AZURE_OPENAI_ENDPOINT, or {variable}, to your own address"
            )
            recorder.fail(reason)
            answer = refusal(reason)
        if answer:
            await client.answer(answer)
            return
        try:
            headers.append((b"accept-encoding", b"identity"))
            headers += [(b"connection", b"Upgrade")] if _is_for_a_socket(request) else []
            outgoing = httpx2.Request(request.method.decode(), url, headers=headers, content=call.new_body or body)
            await self._forward(outgoing, client, line, recorder, call)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            line.log(f"evalgate's call to {call.sent.url} failed: {type(error).__name__}: {error}\n")

    async def _forward(
        self, request: httpx2.Request, client: "_Client", line: Line, recorder: TrialRecorder, call: Call
    ) -> None:
        status, headers, body, failed, left = 0, httpx2.Headers(), bytearray(), False, True
        async with AsyncExitStack() as stack:
            try:
                response = await self._client.send(request, stream=True)
                stack.push_async_callback(response.aclose)
                status, headers = response.status_code, response.headers
                if status == 101:
                    line.has_socket = True
                    line.own_up_to_socket(recorder)
                    await client.tunnel(response)
                    return
                await client.begin(status, _end_to_end(response.headers.raw, also="content-encoding"))
                async for chunk in response.aiter_bytes():
                    body += chunk if call.sent.is_model_call else b""
                    await client.send(h11.Data(chunk))
                left = False
            except httpx2.HTTPError:
                failed, left = True, False
                raise
            finally:  # before anything is awaited, since the command may be sending its next request
                whole = Response.of(status, headers, bytes(body))
                recorder.end(call, whole, failed=failed, left=left)
                if line.strays and not call.heard:
                    line.strays.begin(key := secrets.token_hex(8), call.sent)
                    line.strays.end(key, whole)
        await client.send(h11.EndOfMessage())


class _Client:
    """The command's end of a connection."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer, self._http = reader, writer, h11.Connection(h11.SERVER)

    async def receive(self) -> tuple[h11.Request, bytes]:
        request: h11.Request | None = None
        body = bytearray()
        while True:
            match self._http.next_event():
                case h11.Request() as head:
                    request = head
                    if self._http.they_are_waiting_for_100_continue:
                        await self.send(h11.InformationalResponse(status_code=100, headers=[]))
                case h11.Data(data=data):
                    body += data
                case h11.EndOfMessage() if request:
                    return request, bytes(body)
                case h11.NEED_DATA:
                    self._http.receive_data(await self._reader.read(_BLOCK))
                case _:
                    raise ConnectionResetError

    async def begin(self, status: int, headers: list[tuple[bytes, bytes]]) -> None:
        await self.send(h11.Response(status_code=status, headers=[*headers, (b"connection", b"close")]))

    async def answer(self, answer: Response) -> None:
        await self.begin(answer.status, [(name.encode(), value.encode()) for name, value in answer.all_headers.items()])
        await self.send(h11.Data(answer.body.encode()), h11.EndOfMessage())

    async def tunnel(self, upgraded: httpx2.Response) -> None:
        """Pass bytes both ways, until either side closes."""
        provider = upgraded.extensions["network_stream"]

        async def up() -> None:
            while data := await self._reader.read(_BLOCK):
                await provider.write(data)

        async def down() -> None:
            while data := await provider.read(_BLOCK):
                self._writer.write(data)
                await self._writer.drain()

        await self.send(h11.InformationalResponse(status_code=101, headers=upgraded.headers.raw))
        ways = [asyncio.create_task(up()), asyncio.create_task(down())]
        try:
            await asyncio.wait(ways, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for way in ways:
                way.cancel()
            await asyncio.gather(*ways, return_exceptions=True)

    async def send(self, *events: h11.Event) -> None:
        self._writer.write(b"".join(self._http.send(event) or b"" for event in events))
        with suppress(OSError):  # the command has hung up, which ends the relay
            await self._writer.drain()

    async def hang_up(self) -> None:
        """Wait until the command closes the connection."""
        with suppress(OSError):
            await self._reader.read()


def _is_for_a_socket(request: h11.Request) -> bool:
    return any(name == b"upgrade" and value.lower() == b"websocket" for name, value in request.headers)


def _end_to_end(headers: Iterable[tuple[bytes, bytes]], also: str = "") -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in headers if name.decode().lower() not in (*_OF_ONE_HOP, also)]


def _with_loopback(direct: str | None) -> str:
    return direct if direct == "*" else ",".join(filter(None, [direct, "127.0.0.1"]))
