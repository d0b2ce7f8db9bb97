"""The Messages API, at Anthropic, on Amazon Bedrock or on Google Vertex AI, through the `anthropic` SDK.

The SDK takes over a second to import, so only the functions that use it import it.
"""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from evalgate.common.errors import CallError, EvalgateError, RunError, UsageError
from evalgate.common.masking import Masker
from evalgate.common.text import quote
from evalgate.providers.driver import MAX_OUTPUT_TOKENS, Completion, Driver, Prompt
from evalgate.providers.endpoint import (
    TryAgain,
    answer_in,
    connection_fault,
    http_fault,
    may_pass,
    naming_unusable_settings,
    new_client,
    read_body,
    spent_on,
)
from evalgate.providers.settings import (
    MissingKey,
    ProviderSettings,
    custom_headers,
    fill_headers,
    find_base_url,
    find_key,
    require_key,
)
from evalgate.record.reply import Json, Message

if TYPE_CHECKING:
    import httpx2
    from anthropic import AsyncAnthropic, AsyncAnthropicBedrock, AsyncAnthropicVertex, CredentialResult

    Client = AsyncAnthropic | AsyncAnthropicBedrock | AsyncAnthropicVertex

_API = "https://api.anthropic.com"
_OFF_SCHEMA = "schema_enforcement_failed"


class AnthropicDriver(Driver):
    def __init__(self, settings: ProviderSettings, environ: Mapping[str, str], masker: Masker) -> None:
        self._platform, self._environ, self._masker = str(settings.provider), environ, masker
        self._key = require_key(environ, settings.api_key_env) if settings.api_key_env else None
        self._headers = fill_headers(settings.headers, environ)
        if self._platform == "anthropic":
            self._base_url = find_base_url(settings.base_url, environ, "ANTHROPIC_BASE_URL")
            self._key = self._key or find_key(environ, "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
            self._headers = custom_headers(environ, "ANTHROPIC_CUSTOM_HEADERS") | self._headers
        else:  # without a key, a cloud's client finds that cloud's own credentials
            self._base_url = find_base_url(settings.base_url, environ, f"ANTHROPIC_{self._platform.upper()}_BASE_URL")
            self.opens_first = True  # it may lack its region
        self._credentials: CredentialResult | None = None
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

    def find_credentials(self) -> None:
        """With no key, the SDK looks for a profile or a workload identity."""
        if self._platform != "anthropic" or self._key or self._credentials:
            return
        import anthropic

        try:
            with naming_unusable_settings():  # the token exchange has a client of its own
                found = anthropic.default_credentials(base_url=self._base_url or _API)
        except anthropic.AnthropicError as error:
            raise UsageError(f"cannot sign in to Anthropic: {error}") from None
        if not found or isinstance(found.provider, anthropic.StaticToken):  # the SDK takes spaces for a token
            raise MissingKey.of("ANTHROPIC_API_KEY", self._environ)
        self._credentials = found

    async def send(self, body: dict[str, Json], timeout: float) -> Completion:
        import httpx2

        assert self._client is not None
        try:
            # `messages.create` would build typed models of the request and the reply, and check neither.
            response = await self._client.post(
                "/v1/messages", body=body, cast_to=httpx2.Response, options={"headers": self._headers}
            )
        except Exception as error:  # each cloud's library has its own errors for credentials
            raise self._fault(error) from None
        return read_body(answer_in(response), _completion, "a message")

    async def open(self) -> None:
        try:
            self._client = await asyncio.to_thread(self._connect)
        except (MissingKey, RunError):
            raise
        except Exception as error:
            raise self._unusable(error) from None

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    def _connect(self) -> "Client":
        import anthropic

        self.find_credentials()
        base_url, _, query = (self._base_url or "").partition("?")  # the SDK would put its path after the query
        http_client = new_client()
        options: dict[str, Any] = {
            "default_query": dict(parse_qsl(query)),
            "max_retries": 0,
            "open_telemetry": False,
            "http_client": http_client,
        }
        if self._platform == "bedrock":
            return anthropic.AsyncAnthropicBedrock(api_key=self._key, base_url=base_url or None, **options)
        if self._platform == "vertex":
            return anthropic.AsyncAnthropicVertex(access_token=self._key, base_url=base_url or None, **options)
        if found := self._credentials:
            base_url = base_url or found.base_url or ""
            options |= {"credentials": found.provider, "default_headers": found.extra_headers}
            http_client.event_hooks["request"].append(self._mask_token)
        # Left to itself, the SDK would take an empty ANTHROPIC_BASE_URL for an address.
        return anthropic.AsyncAnthropic(api_key=self._key, base_url=base_url or _API, **options)

    async def _mask_token(self, request: "httpx2.Request") -> None:
        """An access token is in no variable, and a server may repeat it."""
        self._masker.learn([request.headers.get("authorization", "").removeprefix("Bearer ")])

    def _fault(self, error: Exception) -> EvalgateError:
        import anthropic

        match error:
            case anthropic.APIStatusError():
                return http_fault(error.response)
            case anthropic.APIConnectionError():
                return connection_fault(error.request.url, error.__cause__ or error)
            case anthropic.WorkloadIdentityError(status_code=int(status)) if may_pass(status):
                return TryAgain(str(error))
            case UnicodeError():
                return CallError(f"the prompt is not valid Unicode: {error}")
        return self._unusable(error)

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
    return Completion(text=text, fault=fault, off_schema=stop == _OFF_SCHEMA, spent=spent_on(reply))
