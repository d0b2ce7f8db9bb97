"""The calls of an HTTP agent. Loaded only by a run that has one, as `httpx2` is slow to import."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from urllib.parse import quote as percent_encode

import httpx2

from evalgate import __version__
from evalgate.agents.attachments import read_attachment
from evalgate.agents.base import Agent, Ask, Request, Setting
from evalgate.agents.bodies import TOO_LARGE
from evalgate.agents.http_responses import read_response
from evalgate.agents.launch import Server
from evalgate.agents.templates import fill, fill_text, with_variables
from evalgate.common.errors import CallError, UsageError
from evalgate.record.reply import MAX_REPLY_BYTES, Json, Reply
from evalgate.traffic.carried import credentials_of
from evalgate.workers import Session, timed_out

_HEADERS = {"content-type": "application/json", "accept": "*/*", "user-agent": f"evalgate/{__version__}"}
_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
_PROBE_SECONDS = 2
_DYING_SECONDS = 0.2  # a server's sockets close a moment before its exit is known


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """As the config gives it, with its variables and placeholders unfilled."""

    url: str
    headers: Mapping[str, str]
    body: Json
    selector: str | None
    launch: list[str] | None


@asynccontextmanager
async def connect(agent: Agent, endpoint: Endpoint, setting: Setting) -> AsyncIterator[Ask]:
    caller = _Caller(agent, endpoint, setting)
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(caller.client)
        if caller.server:
            await stack.enter_async_context(caller.server.running(setting, caller.probe))
        yield caller.ask


class _Caller:
    def __init__(self, agent: Agent, endpoint: Endpoint, setting: Setting) -> None:
        self._agent, self._endpoint, self._name = agent, endpoint, agent.describe()
        self._url = with_variables(endpoint.url, setting.environ)
        own_headers = {name.lower(): with_variables(text, setting.environ) for name, text in endpoint.headers.items()}
        self._headers = _HEADERS | own_headers
        sent = credentials_of(self._url, own_headers, json.dumps(endpoint.body).encode())
        setting.masker.learn(value for value in sent if not value.startswith("{"))  # a placeholder is the case's data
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
