"""The Messages API through the `anthropic` SDK: direct, on Amazon Bedrock or on Google Vertex AI."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from evalgate.common.errors import CallError, RunError
from evalgate.common.text import quote
from evalgate.providers.access import fill_headers, find_base_url, require_key
from evalgate.providers.driver import MAX_OUTPUT_TOKENS, Completion, Driver, Prompt
from evalgate.providers.faults import connection_fault, http_fault
from evalgate.providers.settings import ProviderSettings
from evalgate.providers.wire import read_body, read_usage
from evalgate.record.reply import Json, Message, Usage

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic, AsyncAnthropicBedrock, AsyncAnthropicVertex

    Client = AsyncAnthropic | AsyncAnthropicBedrock | AsyncAnthropicVertex

_URL_VARIABLES = {
    "anthropic": "ANTHROPIC_BASE_URL",
    "bedrock": "ANTHROPIC_BEDROCK_BASE_URL",
    "vertex": "ANTHROPIC_VERTEX_BASE_URL",
}
_OFF_SCHEMA = "schema_enforcement_failed"


class AnthropicDriver(Driver):
    def __init__(self, settings: ProviderSettings, environ: Mapping[str, str]) -> None:
        self._platform = str(settings.provider)
        self._base_url = find_base_url(settings.base_url, environ, _URL_VARIABLES[self._platform])
        self._key = None  # the cloud clients then find their platform's own credentials
        if settings.api_key_env:
            self._key = require_key(environ, settings.api_key_env)
        elif self._platform == "anthropic":
            self._key = require_key(environ, "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
        self._headers = fill_headers(settings.headers, environ)
        self._client: Client | None = None
        self.endpoint = f"{self._platform} {self._base_url or ''}"

    def body(self, prompt: Prompt) -> dict[str, Json]:
        body: dict[str, Json] = {"model": prompt.model, "max_tokens": MAX_OUTPUT_TOKENS}
        if prompt.system:
            body["system"] = prompt.system
        body["messages"] = [{"role": message.role, "content": _content(message)} for message in prompt.messages]
        if prompt.schema is not None:
            body["output_config"] = {"format": {"type": "json_schema", "schema": prompt.schema}}
        return body

    def fit_schema(self, schema: Json) -> Json:
        """The SDK closes each object, and moves the keywords that the API refuses into descriptions."""
        from anthropic import transform_schema

        try:
            return transform_schema(schema)
        except (TypeError, AttributeError, RecursionError):
            raise ValueError("each property and item needs a schema that is an object") from None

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
        return read_body(response.text, _completion, "a message")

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
        if self._platform == "vertex":
            return anthropic.AsyncAnthropicVertex(access_token=self._key, **options)
        options["base_url"] = base_url or "https://api.anthropic.com"  # the SDK would take a blank variable for a URL
        return anthropic.AsyncAnthropic(api_key=self._key, **options)

    def _unusable(self, error: Exception) -> RunError:
        advice = f"; install evalgate with its `{self._platform}` extra" if isinstance(error, ImportError) else ""
        return RunError(f"the {self._platform} client cannot make requests: {type(error).__name__}: {error}{advice}")


def _content(message: Message) -> Json:
    images = [
        {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.data}}
        for image in message.attachments
    ]
    return [*images, {"type": "text", "text": message.text}] if images else message.text


def _completion(reply: Json) -> Completion:
    text = "".join(block["text"] for block in reply["content"] if block["type"] == "text")
    if (stop := reply["stop_reason"]) == "end_turn":
        fault = None
    elif stop == "refusal":
        fault = f"the model refused: {quote(reply.get('stop_details') or text)}"
    elif stop == _OFF_SCHEMA:
        fault = f"the reply did not follow the schema, with the stop reason {quote(stop)}: {quote(text)}"
    else:
        fault = f"the reply was cut short, with the stop reason {quote(stop)}: {quote(text)}"
    return Completion(text=text, fault=fault, off_schema=stop == _OFF_SCHEMA, usage=_usage(reply.get("usage") or {}))


def _usage(counts: Json) -> Usage | None:
    names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    if (usage := read_usage(*map(counts.get, names))) is None:
        return None
    # This API leaves cached tokens out of `input_tokens`.
    return replace(usage, input_tokens=usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens)
