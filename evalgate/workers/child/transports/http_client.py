"""The standard library's `http.client`, and so `urllib.request`."""

from __future__ import annotations

import io
from contextlib import suppress
from functools import partial, wraps
from types import SimpleNamespace
from typing import Any

from ..traffic import STREAMED, Answer, Call, CallHook


def response_head(answer: Answer) -> bytes:
    headers = {**answer.headers, "content-length": len(answer.body), "connection": "close"}
    lines = [f"HTTP/1.1 {answer.status} {answer.reason}", *(f"{name}: {value}" for name, value in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode("latin-1", "replace")


def adapt(hook: CallHook, client: Any) -> None:
    kind = client.HTTPConnection
    request, putrequest, getresponse = kind.request, kind.putrequest, kind.getresponse

    @wraps(request)
    def request_observed(
        connection: Any, method: str, url: str, body: Any = None, headers: Any = (), **kw: Any
    ) -> None:
        headers = dict(headers)
        if not (
            call := hook.begin(method, _absolute(connection, url), headers.items(), lambda: body, [connection.timeout])
        ):
            request(connection, method, url, body, headers, **kw)
            return
        with call.sending():
            call.wait()
            if call.new_body is not None:
                body, headers = call.new_body, {k: v for k, v in headers.items() if k.lower() != "content-length"}
            if not call.answer:
                request(connection, method, url, body, headers, **kw)
        connection._evalgate_call = call

    @wraps(putrequest)
    def putrequest_observed(connection: Any, method: str, url: str, *args: Any, **kwargs: Any) -> None:
        """urllib3 and boto3 write a request piece by piece. It cannot be read, but evalgate must know that."""
        connection._evalgate_url = _absolute(connection, url)
        if call := hook.begin(method, connection._evalgate_url, (), lambda: STREAMED):
            connection._evalgate_url = ""
            call.end()
        putrequest(connection, method, url, *args, **kwargs)

    @wraps(getresponse)
    def getresponse_observed(connection: Any) -> Any:
        if not (call := vars(connection).pop("_evalgate_call", None)):
            return getresponse(connection)
        if call.answer:
            return _parsed(client, response_head(call.answer) + call.answer.body)
        with call.sending():
            response = getresponse(connection)
        call.responds(response.status, response.getheaders(), response.reason)
        response.fp = response.fp and _followed(response, call, hook.largest_body)
        return response

    kind.request, kind.putrequest, kind.getresponse = request_observed, putrequest_observed, getresponse_observed
    kind.putheader = _overheard(hook, kind.putheader)


def _followed(response: Any, call: Call, largest_body: int) -> Any:
    """A service's response is read at once, since a tool may look at the status alone, and only a whole one is kept."""
    if not call.is_to_a_service or response.length is None or response.length > largest_body:
        return _Tee(response.fp, call, response.chunked, response.length)
    with call.reading(), response.fp as file:
        call.feed(body := file.read(response.length))
    call.end(failed=len(body) != response.length)
    return io.BufferedReader(io.BytesIO(body))


def _overheard(hook: CallHook, putheader: Any) -> Any:
    @wraps(putheader)
    def putheader_observed(connection: Any, header: Any, *values: Any) -> None:
        hook.overhear(getattr(connection, "_evalgate_url", ""), [(header, value) for value in values])
        putheader(connection, header, *values)

    return putheader_observed


def _absolute(connection: Any, url: str) -> str:
    if "://" in url.partition("?")[0]:  # as it is sent to a proxy
        return url
    host, port = connection._tunnel_host or connection.host, connection._tunnel_port or connection.port
    scheme = "https" if connection.default_port == 443 else "http"
    return f"{scheme}://{host}{'' if port == connection.default_port else f':{port}'}{url}"


def _parsed(client: Any, data: bytes) -> Any:
    response = client.HTTPResponse(SimpleNamespace(makefile=lambda _: io.BufferedReader(io.BytesIO(data))))
    response.begin()
    return response


def _unchunked(raw: bytes) -> tuple[bytes, bool]:
    """The body as far as it was read, and whether that is all of it."""
    file, pieces = io.BytesIO(raw), []
    with suppress(ValueError):
        while size := int(file.readline().partition(b";")[0], 16):
            pieces.append(file.read(size))
            file.readline()
        return b"".join(pieces), True
    return b"".join(pieces), False


class _Tee:
    """The socket's file, from the first byte of the body."""

    def __init__(self, file: Any, call: Call, is_chunked: bool, length: int | None) -> None:
        self._file, self._call, self._is_chunked, self._length = file, call, is_chunked, length
        self._ran_out = False
        if is_chunked:
            call.unframe = lambda raw: _unchunked(raw)[0]

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._file, name)
        return partial(self._read, found) if name in ("read", "read1", "readline") else found

    def _read(self, read: Any, *args: Any) -> Any:
        with self._call.reading():
            data = read(*args)
        self._ran_out = args != (0,) and (not data or (read.__name__ == "read" and not args))
        self._call.feed(data)
        return data

    def readinto(self, buffer: Any) -> Any:
        data = self._read(self._file.read, len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        raw = b"".join(self._call.chunks)
        is_whole = _unchunked(raw)[1] if self._is_chunked else len(raw) == self._length
        is_framed = self._is_chunked or self._length is not None
        self._call.end(failed=self._ran_out and is_framed and not is_whole, left=not (is_whole or self._ran_out))
        self._file.close()
