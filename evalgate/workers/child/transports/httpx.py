"""httpx and httpx2, which most SDKs use."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from functools import wraps
from typing import Any

from ..traffic import STREAMED, Answer, Call, CallHook


class _Tee:
    """A response's stream, which hands each chunk on as it arrives."""

    def __init__(self, stream: Any, call: Call) -> None:
        self._stream, self._call = stream, call

    def __iter__(self) -> Iterator[bytes]:
        with self._call.reading():
            for chunk in self._stream:
                self._call.feed(chunk)
                yield chunk
        self._call.end()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with self._call.reading():
            async for chunk in self._stream:
                self._call.feed(chunk)
                yield chunk
        self._call.end()

    def close(self) -> None:
        self._call.end(left=True)
        self._stream.close()

    async def aclose(self) -> None:
        self._call.end(left=True)
        await self._stream.aclose()


class _Library:
    def __init__(self, hook: CallHook, httpx: Any) -> None:
        self._hook, self._httpx = hook, httpx
        self._tee = type("Tee", (_Tee, httpx.SyncByteStream, httpx.AsyncByteStream), {})

    def begin(self, request: Any) -> Call | None:
        def read_body() -> Any:
            return request.read() if isinstance(request.stream, self._httpx.ByteStream) else STREAMED

        timeouts = [request.extensions.get("timeout", {}).get("read")]
        return self._hook.begin(request.method, str(request.url), request.headers.items(), read_body, timeouts)

    def response(self, answer: Answer) -> Any:
        stream, extensions = self._httpx.ByteStream(answer.body), {"reason_phrase": answer.reason.encode()}
        return self._httpx.Response(answer.status, headers=answer.headers, stream=stream, extensions=extensions)

    def outgoing(self, request: Any, call: Call) -> Any:
        if call.new_body is None:
            return request
        headers = request.headers.copy()
        headers["content-length"] = str(len(call.new_body))
        return self._httpx.Request(
            request.method, request.url, headers=headers, content=call.new_body, extensions=request.extensions
        )

    def followed(self, response: Any, call: Call) -> Any:
        call.responds(response.status_code, response.headers.items(), response.reason_phrase)
        response.stream = self._tee(response.stream, call)
        return response


def adapt(hook: CallHook, httpx: Any) -> None:
    library = _Library(hook, httpx)
    send, send_async = httpx.HTTPTransport.handle_request, httpx.AsyncHTTPTransport.handle_async_request

    @wraps(send)
    def handle_request(transport: Any, request: Any) -> Any:
        if not (call := library.begin(request)):
            return send(transport, request)
        with call.sending():
            call.wait()
            if call.answer:
                return library.response(call.answer)
            return library.followed(send(transport, library.outgoing(request, call)), call)

    @wraps(send_async)
    async def handle_async_request(transport: Any, request: Any) -> Any:
        if not (call := library.begin(request)):
            return await send_async(transport, request)
        with call.sending():
            await call.wait_async()
            if call.answer:
                return library.response(call.answer)
            return library.followed(await send_async(transport, library.outgoing(request, call)), call)

    httpx.HTTPTransport.handle_request = handle_request
    httpx.AsyncHTTPTransport.handle_async_request = handle_async_request
