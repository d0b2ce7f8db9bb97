"""requests."""

from __future__ import annotations

import io
from collections.abc import Iterator
from functools import wraps
from typing import Any

from ..traffic import Call, CallHook


def adapt(hook: CallHook, requests: Any) -> None:
    send = requests.adapters.HTTPAdapter.send

    @wraps(send)
    def send_observed(adapter: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        timeout = kwargs.get("timeout")
        timeouts = timeout[1:] if isinstance(timeout, tuple) else [timeout]  # the first of two is for connecting
        if not (
            call := hook.begin(request.method, request.url, request.headers.items(), lambda: request.body, timeouts)
        ):
            return send(adapter, request, *args, **kwargs)
        with call.sending():
            call.wait()
            if answer := call.answer:
                body = io.BytesIO(answer.body)
                raw = requests.urllib3.HTTPResponse(
                    body, answer.headers, answer.status, reason=answer.reason, preload_content=False
                )
                return adapter.build_response(request, raw)
            if call.new_body is not None:
                request = request.copy()
                request.prepare_body(call.new_body, None)
            response = send(adapter, request, *args, **kwargs)
        call.responds(response.status_code, response.headers.items(), response.reason, is_decompressed=True)
        _follow(response.raw, call)
        return response

    requests.adapters.HTTPAdapter.send = send_observed


def _follow(raw: Any, call: Call) -> None:
    """requests reads every body through `stream`, decoded."""
    stream = raw.stream

    def tee(*args: Any, **kwargs: Any) -> Iterator[bytes]:
        with call.reading():
            for chunk in stream(*args, **kwargs):
                call.feed(chunk)
                yield chunk
        call.end()

    raw.stream = tee
