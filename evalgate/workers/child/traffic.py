"""Tells evalgate of the model calls that the user's code makes. `transports` finds them, and evalgate reads them."""

from __future__ import annotations

import json
import os
import re
import sys
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from itertools import count
from math import inf
from typing import Any, NamedTuple
from urllib.parse import urlencode

from .channel import Channel, encode
from .compression import decompressed
from .drawn import drawn_in
from .forks import is_fork
from .threads import current_session

Headers = Iterable[tuple[Any, Any]]

_LARGEST_OVERHEARD = 2**16  # bytes of a body; a larger one is an upload

STREAMED = object()  # a request's body that cannot be read before it is sent

# One library's transport may send through another's, which must not report the call again.
_SENDING: ContextVar[bool] = ContextVar("evalgate_sending", default=False)


class Answer(NamedTuple):
    """What the user's code gets in place of a live response."""

    status: int
    headers: dict[str, str]
    body: bytes
    reason: str = "From evalgate"
    url: str = ""  # where a redirect led


class CallHook:
    def __init__(self, channel: Channel, settings: dict[str, Any]) -> None:
        self._channel = channel
        channel.widen()
        self.open_calls: dict[str, Call] = {}
        self._endpoints = re.compile(settings["endpoints"])
        self._placeholder: str = settings["placeholder"]
        self._holds: bool = settings["holds"]  # whether evalgate may answer or rewrite a request
        self._services = re.compile(settings["services"])
        self.largest_body: int = settings["largest_body"]  # of a call to a service
        self._numbers = count()
        self._tell, self._tell_deadline = lru_cache(64)(self._tell_of), lru_cache(256)(self._tell_of_deadline)

    def begin(
        self,
        method: str,
        url: str,
        headers: Headers,
        read_body: Callable[[], Any],
        timeouts: Iterable[Any] = (),
        options: Headers = (),
    ) -> Call | None:
        """None for a request that is to no model or service. evalgate only hears of that, to mask its credentials.

        `options` are the client's settings that decide what a service's answer is.
        """
        if _SENDING.get() or is_fork():
            return None
        named = _named(headers)
        is_model_call = (method.upper() == "POST" or "upgrade" in named) and self._endpoints.search(
            url.partition("?")[0]
        )
        is_to_a_service = "upgrade" not in named and bool(self._services.match(url))
        if not (is_model_call or is_to_a_service or self._placeholder in " ".join([url, *named.values()])):
            self.overhear(url, named.items(), read_body())
            return None
        body = read_body()
        body = body.encode() if isinstance(body, str) else body
        call = Call(self, f"{os.getpid()}.{next(self._numbers)}")
        if is_to_a_service:
            call.is_to_a_service, call.is_head = True, method.upper() == "HEAD"
        drawn = {}
        if is_to_a_service and not is_model_call:
            body, named = self._comparable(body, named), {**named, **dict(options)}
            drawn = drawn_in(" ".join([url, *named.values(), _text(body or b"")]))
        if not self._holds:
            call.decision.set_result({})
        self.open_calls[call.id] = call
        timeout = min((each for each in timeouts if isinstance(each, (int, float)) and 0 < each < inf), default=None)
        head = {"traffic": call.id, "session": call.session, "url": url, "headers": named, "timeout": timeout}
        self.report({**head, "method": method.upper(), "service": is_to_a_service, "drawn": drawn}, body)
        return call

    def _comparable(self, body: Any, headers: dict[str, str]) -> bytes | None:
        if isinstance(body, dict) and all(isinstance(value, (str, int, float)) for value in body.values()):
            headers.setdefault("content-type", "application/x-www-form-urlencoded")
            body = urlencode(body).encode()
        if not isinstance(body, (bytes, bytearray)):
            return b"" if body is None else None
        body = decompressed(bytes(body), headers.get("content-encoding", ""))
        return body if len(body) <= self.largest_body else None

    def overhear(self, url: str, headers: Headers, body: Any = None) -> None:
        if not (_SENDING.get() or is_fork()):
            if isinstance(body, dict):  # a form
                body = json.dumps({str(name): value for name, value in body.items() if isinstance(value, str)})
            body = body.encode(errors="replace") if isinstance(body, str) else body
            kept = body if isinstance(body, bytes) and len(body) <= _LARGEST_OVERHEARD else None
            self._tell(current_session(), url, tuple((_text(name), _text(value)) for name, value in headers), kept)

    def _tell_of(self, session: str | None, url: str, headers: Headers, body: bytes | None) -> None:
        self.report({"traffic": None, "session": session, "url": url, "headers": dict(headers)}, body)

    def note_deadline(self, place: str, seconds: float) -> None:
        if (session := current_session()) and not (_SENDING.get() or is_fork()):
            self._tell_deadline(session, place, seconds)

    def _tell_of_deadline(self, session: str, place: str, seconds: float) -> None:
        self.report({"traffic": None, "session": session, "deadline": [place, seconds]}, None)

    def report(self, head: dict[str, Any], body: Any) -> None:
        """The body is added by hand, which spares the JSON encoder a pass over it while the call waits."""
        readable = b'"%b"' % b64encode(body) if isinstance(body, (bytes, bytearray)) else b"null"
        self._channel.write(b'%b,"body":%b}\n' % (encode(head)[:-2], readable))

    def decide(self, decision: dict[str, Any]) -> None:
        if call := self.open_calls.get(decision["traffic"]):
            call.decision.set_result(decision)

    def end_calls(self, session: str) -> None:
        """A stream that the user's code neither finished nor closed is reported as far as it was read.

        A call that has no response yet stays open, since a thread may still get one, and it is paid for.
        """
        for call in list(self.open_calls.values()):
            if call.session == session and call.status:
                call.end(left=bool(call.chunks), is_abandoned=True)


class Call:
    def __init__(self, hook: CallHook, identity: str) -> None:
        self.id, self.session = identity, current_session()
        self.decision: Future[dict[str, Any]] = Future()
        self.decision.set_running_or_notify_cancel()  # so that cancelling whoever waits for it does not cancel it
        self.answer: Answer | None = None
        self.new_body: bytes | None = None
        self._hook = hook
        self.status, self.reason, self.url = 0, "", ""
        self.is_to_a_service = self.is_head = False
        self._headers: dict[str, str] = {}
        self.chunks: list[bytes] = []
        self.unframe: Callable[[bytes], bytes] = bytes  # for chunks that are read straight from the socket

    def wait(self) -> None:
        """Sets `answer` or `new_body`, unless the request is to go as it is."""
        decision = self.decision.result()
        if "status" in decision:
            self.answer = Answer(decision["status"], decision["headers"], b64decode(decision["body"]))
            if "reason" in decision:
                self.answer = self.answer._replace(reason=decision["reason"], url=decision["url"])
            self._hook.open_calls.pop(self.id, None)
        elif "body" in decision:
            self.new_body = b64decode(decision["body"])

    async def wait_async(self) -> None:
        if not self.decision.done() and (asyncio := sys.modules.get("asyncio")) and asyncio._get_running_loop():
            await asyncio.wrap_future(self.decision)
        self.wait()

    @contextmanager
    def sending(self) -> Iterator[None]:
        token = _SENDING.set(True)
        try:
            with self.reading():
                yield
        finally:
            _SENDING.reset(token)

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            failed = isinstance(error, Exception)  # anything else is a cancellation
            self.end(failed=failed, left=not failed)
            raise

    def responds(self, status: int, headers: Headers, reason: Any = "", *, is_decompressed: bool = False) -> None:
        self.status, self._headers, self.reason = status, _named(headers), _text(reason or "")
        if is_decompressed:
            self._headers.pop("content-encoding", None)

    def feed(self, chunk: bytes) -> None:
        self.chunks.append(bytes(chunk))

    def end(self, *, failed: bool = False, left: bool = False, is_abandoned: bool = False) -> None:
        """The connection may have `failed`, or the user's code may have `left` before the response's end."""
        if not self._hook.open_calls.pop(self.id, None):
            return
        raw, encoding = self.unframe(b"".join(self.chunks)), self._headers.get("content-encoding", "")
        body = decompressed(raw, encoding)
        self.chunks = []
        head = {"traffic": self.id, "status": self.status, "headers": self._headers, "failed": failed, "left": left}
        if self.is_to_a_service:
            has_all = self.is_head or self.status in (204, 304) or self._headers.get("content-length") == str(len(raw))
            is_readable = encoding in ("", "identity") or not raw or body != raw
            is_whole = not failed and is_readable and (has_all or not (left or is_abandoned))
            head.update(reason=self.reason, url=self.url, whole=is_whole)
        self._hook.report(head, body)


def _named(headers: Headers) -> dict[str, str]:
    return {_text(name).lower(): _text(value) for name, value in headers}


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)
