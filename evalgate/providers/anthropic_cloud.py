"""The Messages API on Amazon Bedrock and Google Vertex AI, through the `anthropic` SDK, which signs the requests."""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from evalgate.common.errors import CallError, RunError
from evalgate.providers.anthropic import MessagesDriver, read_message
from evalgate.providers.driver import Completion
from evalgate.providers.endpoint import connection_fault, http_fault
from evalgate.providers.settings import ProviderSettings, fill_headers, find_base_url, require_key
from evalgate.record.reply import Json

if TYPE_CHECKING:
    from anthropic import AsyncAnthropicBedrock, AsyncAnthropicVertex

    Client = AsyncAnthropicBedrock | AsyncAnthropicVertex


class CloudDriver(MessagesDriver):
    def __init__(self, settings: ProviderSettings, environ: Mapping[str, str]) -> None:
        self._platform = str(settings.provider)
        self._base_url = find_base_url(settings.base_url, environ, f"ANTHROPIC_{self._platform.upper()}_BASE_URL")
        # Without a key, the client finds its platform's own credentials.
        self._key = require_key(environ, settings.api_key_env) if settings.api_key_env else None
        self._headers = fill_headers(settings.headers, environ)
        self._client: Client | None = None
        self.endpoint = f"{self._platform} {self._base_url or ''}"

    async def send(self, body: dict[str, Json], timeout: float) -> Completion:
        import anthropic
        import httpx2

        assert self._client is not None
        try:
            # `messages.create` would build typed models of the request and the reply, and check neither.
            response = await self._client.post(
                "/v1/messages", body=body, cast_to=httpx2.Response, options={"headers": self._headers}
            )
        except anthropic.APIStatusError as error:
            raise http_fault(error.response) from None
        except anthropic.APIConnectionError as error:
            raise connection_fault(error.request.url, error.__cause__ or error) from None
        except UnicodeError as error:
            raise CallError(f"the prompt is not valid Unicode: {error}") from None
        except Exception as error:  # each cloud's library has its own errors for credentials
            raise self._unusable(error) from None
        return read_message(response.text)

    async def open(self) -> None:
        try:
            self._client = await asyncio.to_thread(self._connect)
        except Exception as error:
            raise self._unusable(error) from None

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    def _connect(self) -> "Client":
        import anthropic

        base_url, _, query = (self._base_url or "").partition("?")  # the SDK would put its path after the query
        options: dict[str, Any] = {
            "base_url": base_url or None,
            "default_query": dict(parse_qsl(query)),
            "max_retries": 0,
            "timeout": anthropic.Timeout(None, connect=10),
            "open_telemetry": False,
            "http_client": anthropic.DefaultAsyncHttpxClient(follow_redirects=False),
        }
        if self._platform == "bedrock":
            return anthropic.AsyncAnthropicBedrock(api_key=self._key, **options)
        return anthropic.AsyncAnthropicVertex(access_token=self._key, **options)

    def _unusable(self, error: Exception) -> RunError:
        advice = f"; install evalgate with its `{self._platform}` extra" if isinstance(error, ImportError) else ""
        return RunError(f"the {self._platform} client cannot make requests: {type(error).__name__}: {error}{advice}")
