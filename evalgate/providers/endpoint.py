"""A model API's address, and the connection to it."""

import asyncio
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from evalgate.providers.faults import connection_fault, http_fault
from evalgate.record.reply import Json

if TYPE_CHECKING:
    import httpx2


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
        return response.text

    async def open(self) -> None:
        self._client = await asyncio.to_thread(_connect)

    async def close(self) -> None:
        if self._client:
            await self._client.aclose()


def _connect() -> "httpx2.AsyncClient":
    import httpx2

    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
    return httpx2.AsyncClient(timeout=httpx2.Timeout(None, connect=10), limits=limits)
