"""Listens in on each HTTP library. A live call still goes through the library's own transport."""

from __future__ import annotations

from functools import partial

from ..imports import when_imported
from ..traffic import CallHook
from . import aiohttp, http_client, httpx, requests

_LIBRARIES = {
    "httpx": httpx.adapt,
    "httpx2": httpx.adapt,
    "aiohttp": aiohttp.adapt,
    "requests": requests.adapt,
    "http.client": http_client.adapt,
}


def listen_to_libraries(hook: CallHook) -> None:
    for name, adapt in _LIBRARIES.items():
        when_imported(name, partial(adapt, hook))
