"""Any server that speaks OpenAI's chat completions or embeddings API."""

from collections.abc import Mapping

from evalgate.common.secrets import suggests_a_credential
from evalgate.common.text import quote
from evalgate.providers.driver import MAX_OUTPUT_TOKENS, Completion, Driver, Prompt
from evalgate.providers.endpoint import Endpoint, read_body, spent_on
from evalgate.providers.settings import (
    MissingKey,
    ProviderSettings,
    custom_headers,
    fill_headers,
    find_base_url,
    find_key,
    require_key,
    variables_in,
)
from evalgate.record.reply import Json, Message

_ACCOUNT = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
_WHOLE = ("stop", "eos", "eos_token")


def openai_endpoint(settings: ProviderSettings, environ: Mapping[str, str]) -> Endpoint:
    """A server on plain http:// is a local one, and may do without a key."""
    base_url = find_base_url(settings.base_url, environ, "OPENAI_BASE_URL") or "https://api.openai.com/v1"
    keyless = settings.api_key_env is None and base_url.startswith("http://")
    key = (find_key if keyless else require_key)(environ, settings.api_key_env or "OPENAI_API_KEY")
    signed = {"authorization": f"Bearer {key}"} if key else {}
    ambient = {name: value for name, variable in _ACCOUNT.items() if (value := find_key(environ, variable))}
    ambient |= custom_headers(environ, "OPENAI_CUSTOM_HEADERS")
    headers = ambient | signed if settings.api_key_env else signed | ambient  # the config comes before the environment
    is_signed = variables_in(settings.headers) or any(map(suggests_a_credential, headers))
    missing_key = None if is_signed else MissingKey.of("OPENAI_API_KEY", environ)
    return Endpoint(base_url, headers | fill_headers(settings.headers, environ), missing_key)


class OpenAIDriver(Driver):
    def __init__(self, settings: ProviderSettings, environ: Mapping[str, str]) -> None:
        self._server = openai_endpoint(settings, environ)
        self.endpoint = f"openai {self._server.base_url}"

    def body(self, prompt: Prompt) -> dict[str, Json]:
        system = [{"role": "system", "content": prompt.system}] if prompt.system else []
        said = [{"role": message.role, "content": _content(message)} for message in prompt.messages]
        body = {"model": prompt.model, "max_completion_tokens": MAX_OUTPUT_TOKENS, "messages": [*system, *said]}
        if prompt.schema is not None:
            schema = {"name": "reply", "strict": _is_closed(prompt.schema), "schema": prompt.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    async def send(self, body: dict[str, Json], timeout: float) -> Completion:
        return read_body(await self._server.post("/chat/completions", body), _completion, "a chat completion")

    async def open(self) -> None:
        await self._server.open()

    async def close(self) -> None:
        await self._server.close()


def _is_closed(schema: Json) -> bool:
    """Strict mode refuses a schema unless each object in it requires all its properties and allows no others."""
    if isinstance(schema, list):
        return all(map(_is_closed, schema))
    if not isinstance(schema, dict):
        return True
    if schema.get("type") in ("object", ["object", "null"], ["null", "object"]):
        optional = set(schema.get("properties", ())) - set(schema.get("required", ()))
        if optional or schema.get("additionalProperties") is not False:
            return False
    return all(map(_is_closed, schema.values()))


def _content(message: Message) -> Json:
    images = [
        {"type": "image_url", "image_url": {"url": f"data:{image.media_type};base64,{image.data}"}}
        for image in message.attachments
    ]
    return [*images, {"type": "text", "text": message.text}] if images else message.text


def _completion(reply: Json) -> Completion:
    [choice] = reply["choices"]
    content, finish = choice["message"].get("content") or "", choice["finish_reason"]
    listed = content if isinstance(content, list) else [content]
    parts: list[Json] = [{"type": "text", "text": part} if isinstance(part, str) else part for part in listed]
    # Reasoning has parts of its own.
    text = "".join(
        part["text"] for part in parts if part["type"] in ("text", "output_text") and not part.get("thought")
    )
    if refusal := next(filter(None, (each.get("refusal") for each in (choice["message"], *parts))), None):
        fault = f"the model refused: {quote(refusal)}"
    elif str(finish).lower() not in _WHOLE:
        fault = f"the reply was cut short, with the finish reason {quote(finish)}: {quote(text)}"
    else:
        fault = None
    return Completion(text=text, fault=fault, spent=spent_on(reply))
