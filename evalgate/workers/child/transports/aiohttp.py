"""aiohttp, which litellm and google-genai use for async calls."""

from __future__ import annotations

from functools import partial, wraps
from typing import Any

from ..traffic import Answer, Call, CallHook
from .http_client import response_head


class _Tee:
    """A response's `content`."""

    def __init__(self, reader: Any, call: Call) -> None:
        self._reader, self._call = reader, call

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._reader, name)
        is_read = name in ("read", "readany", "readchunk", "readexactly", "readline", "readuntil")
        return partial(self._read, found) if is_read else found

    async def _read(self, read: Any, *args: Any, **kwargs: Any) -> Any:
        with self._call.reading():
            data = await read(*args, **kwargs)
        self._call.feed(data[0] if isinstance(data, tuple) else data)
        if self._reader.at_eof():
            self._call.end()
        return data


def adapt(hook: CallHook, aiohttp: Any) -> None:
    send = aiohttp.ClientSession._request
    # These read through the methods above, whatever object they are given.
    iterators = {
        name: getattr(aiohttp.StreamReader, name) for name in ("__aiter__", "iter_any", "iter_chunked", "iter_chunks")
    }
    tee = type("Tee", (_Tee,), iterators)

    @wraps(send)
    async def send_observed(session: Any, method: str, url: Any, **options: Any) -> Any:
        headers = session._prepare_headers(options.get("headers"))
        address = str(session._build_url(url).update_query(options.get("params") or {}))
        auth = options.get("auth") or getattr(session, "auth", None)
        named = [*headers.items(), *([("authorization", auth.encode())] if auth else ())]
        redirects = [] if options.get("allow_redirects", True) else [("allow_redirects", "false")]
        timeout = options.get("timeout", session.timeout)
        timeouts = [timeout, getattr(timeout, "total", None), getattr(timeout, "sock_read", None)]
        if not (call := hook.begin(method, address, named, partial(_body, session, options), timeouts, redirects)):
            return await send(session, method, url, **options)
        if not call.is_to_a_service:
            return await exchange(call, session, method, url, headers, options)
        # An error's response is an answer too, so it is taken in before it is raised.
        check = session._raise_for_status if options.get("raise_for_status") is None else options["raise_for_status"]
        response = await exchange(call, session, method, url, headers, {**options, "raise_for_status": False})
        if call.answer:
            _readdress(response, method, type(response.url)(call.answer.url or address))
        return await _checked(response, check)

    async def exchange(call: Call, session: Any, method: str, url: Any, headers: Any, options: dict[str, Any]) -> Any:
        with call.sending():
            await call.wait_async()
            if call.answer:
                return await _served(aiohttp, send, call.answer)
            if call.new_body is not None:
                headers.popall("content-length", None)
                headers.setdefault("content-type", "application/json")
                options = {**options, "data": call.new_body, "json": None, "headers": headers}
            try:
                response = await send(session, method, url, **options)
            except aiohttp.ClientResponseError as error:  # from `raise_for_status=True`
                call.responds(error.status, ())
                raise
        decompresses = options.get("auto_decompress")
        decompresses = session.auto_decompress if decompresses is None else decompresses
        call.responds(response.status, response.headers.items(), response.reason, is_decompressed=decompresses)
        call.url = str(response.url) if response.history else ""
        if call.is_to_a_service and await _take_whole(response, call):
            return response
        response.content = tee(response.content, call)
        response.release, response.close = (partial(_leave, call, each) for each in (response.release, response.close))
        return response

    aiohttp.ClientSession._request = send_observed


async def _take_whole(response: Any, call: Call) -> bool:
    """A tool may look at the status alone, and only a whole response is recorded. A short one fits in the buffer."""
    reader, length = response.content, response.content_length
    if length is not None and length <= min(2**16, reader._high_water) and "content-encoding" not in response.headers:
        with call.reading():
            await reader.wait_eof()
    if not reader.is_eof() or reader.exception():
        return False
    call.feed(b"".join(reader._buffer))
    call.end()
    return True


async def _checked(response: Any, check: Any) -> Any:
    if callable(check):
        await check(response)
    elif check:
        response.raise_for_status()
    return response


def _readdress(response: Any, method: str, url: Any) -> None:
    """A tool may quote the address in an error, which must not be the loopback one."""
    asked = response.request_info
    response._cache.clear()
    response.method, response._url, response._real_url = method.upper(), url, url
    response._request_info = type(asked)(url, method.upper(), asked.headers, url)


def _leave(call: Call, close: Any) -> Any:
    call.end(left=True)
    return close()


def _body(session: Any, options: dict[str, Any]) -> Any:
    return options.get("data") if options.get("json") is None else session._json_serialize(options["json"])


async def _served(aiohttp: Any, send: Any, answer: Answer) -> Any:
    """aiohttp makes a response only from a connection, so this serves it one on loopback."""
    import asyncio

    async def serve(reader: Any, writer: Any) -> None:
        await reader.readuntil(b"\r\n\r\n")
        writer.write(response_head(answer) + answer.body)
        writer.close()

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    try:
        async with aiohttp.ClientSession(read_bufsize=len(answer.body) + 2**16, auto_decompress=False) as session:
            address = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            response = await send(session, "GET", address, allow_redirects=False)
            await response.content.wait_eof()
            return response
    finally:
        server.close()
