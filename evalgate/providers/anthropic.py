"""Anthropic's Messages API."""

from collections.abc import Mapping

from evalgate.common.text import quote
from evalgate.providers.driver import MAX_OUTPUT_TOKENS, Completion, Driver, Prompt
from evalgate.providers.endpoint import Endpoint, read_body, spent_on
from evalgate.providers.settings import ProviderSettings, custom_headers, fill_headers, find_base_url, require_key
from evalgate.record.reply import Json, Message

API_VERSION = "2026-10-21"
_OFF_SCHEMA = "schema_enforcement_failed"


class MessagesDriver(Driver):
    """The form of a request, on any platform."""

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


class AnthropicDriver(MessagesDriver):
    """Sends what the `anthropic` SDK would. The SDK itself takes over a second to import."""

    def __init__(self, settings: ProviderSettings, environ: Mapping[str, str]) -> None:
        base_url = find_base_url(settings.base_url, environ, "ANTHROPIC_BASE_URL")
        variables = [settings.api_key_env] if settings.api_key_env else ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]
        headers = {"authorization": f"Bearer {require_key(environ, *variables)}", "anthropic-version": API_VERSION}
        headers |= custom_headers(environ, "ANTHROPIC_CUSTOM_HEADERS") | fill_headers(settings.headers, environ)
        self._server = Endpoint(base_url or "https://api.anthropic.com", headers)
        self.endpoint = f"anthropic {base_url or ''}"

    async def send(self, body: dict[str, Json], timeout: float) -> Completion:
        return read_message(await self._server.post("/v1/messages", body))

    async def open(self) -> None:
        await self._server.open()

    async def close(self) -> None:
        await self._server.close()


def read_message(body: str) -> Completion:
    return read_body(body, _completion, "a message")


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
