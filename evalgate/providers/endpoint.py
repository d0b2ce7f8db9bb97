"""A model API's address, and the connection to it."""

import asyncio
import json
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from evalgate.common.errors import RunError
from evalgate.common.text import listing
from evalgate.providers.faults import connection_fault, fault_in_body, http_fault
from evalgate.record.reply import Json

if TYPE_CHECKING:
    import httpx2

_FILES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "SSLKEYLOGFILE")
_PROXIES = ("ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY")


class Endpoint:
    """Posts JSON. It follows no redirect, so the key goes nowhere else."""

    def __init__(self, base_url: str, headers: Mapping[str, str]) -> None:
        self.base_url = base_url
        self._headers = {name.lower(): value for name, value in {"content-type": "application/json", **headers}.items()}
        self._client: httpx2.AsyncClient | None = None

    async def post(self, path: str, body: Json) -> str:
        import httpx2

        assert self._client is not None
        base = urlsplit(self.base_url)  # Azure's has a query
        url = base._replace(path=base.path.rstrip("/") + path).geturl()
        try:
            response = await self._client.post(url, content=json.dumps(body), headers=self._headers)
        except httpx2.RequestError as error:
            raise connection_fault(error.request.url, error) from None
        if not response.is_success:
            raise http_fault(response)
        if fault := fault_in_body(response):
            raise fault
        return response.text

    async def open(self) -> None:
        self._client = await asyncio.to_thread(_connect)

    async def close(self) -> None:
        if self._client:
            await self._client.aclose()


async def check_client() -> None:
    """Raise `RunError` if the environment keeps a client from being made. With nothing set, this loads nothing."""
    if _set_among(*_FILES, *_PROXIES):
        await (await asyncio.to_thread(_connect)).aclose()


def _set_among(*variables: str) -> list[str]:
    return [name for name, value in sorted(os.environ.items()) if value and name.upper() in variables]


def _connect() -> "httpx2.AsyncClient":
    import httpx2

    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
    try:
        return httpx2.AsyncClient(timeout=httpx2.Timeout(None, connect=10), limits=limits)
    except OSError as error:
        files = listing([f"{name}={os.environ[name]}" for name in _set_among(*_FILES)]) or "the system's certificates"
        cause = f"{files} cannot be used ({error.strerror or error}); name a file that exists here, or unset it"
    except (ImportError, ValueError, httpx2.InvalidURL) as error:  # its text may hold the proxy's password
        why = (
            "a SOCKS proxy needs the `socksio` package" if isinstance(error, ImportError) else "it is no valid address"
        )
        cause = f"a proxy setting cannot be used, since {why}; correct or unset {listing(_set_among(*_PROXIES))}"
    raise RunError(f"no client for the model's API can be made: {cause}")
