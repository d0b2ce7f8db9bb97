"""Where a model is served, as the config says it."""

from contextlib import suppress
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidationInfo, ValidatorFunctionWrapHandler, field_validator

from evalgate.common.text import quote
from evalgate.parsing.changes import HARMLESS, WEAKENS, WEAKENS_UNSHOWN, WEAKER_IF_REWRITTEN
from evalgate.parsing.shapes import Count, FreeForm, FunctionName, Positive, Shape, Text, free_form
from evalgate.providers.headers import Headers, variables_in
from evalgate.record.reply import Json

KEY_VARIABLES = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY", "bedrock": None, "vertex": None}
_RESERVED_FIELDS = ("model", "system", "messages", "tools", "tool_choice", "mcp_servers", "stream")


def check_url(url: str) -> str:
    with suppress(ValueError):  # reading a port that is no number raises it
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return url.rstrip("/")
    raise ValueError(f"expected a URL that starts with http:// or https://, got {quote(url, 60)}")


def _variable_name(name: str) -> str:
    if not name.isidentifier():  # the value is not shown: it may be the key itself
        raise ValueError("expected the name of an environment variable, such as JUDGE_API_KEY, and never the key")
    return name


def _leaves_the_prompt_alone(fields: dict[str, Json]) -> dict[str, Json]:
    for name in _RESERVED_FIELDS:
        if name in fields:
            raise ValueError(f"`{name}` cannot be set: evalgate decides what the model sees; remove it")
    return fields


ExtraBody = Annotated[dict[str, FreeForm], AfterValidator(_leaves_the_prompt_alone)]
Url = Annotated[str, AfterValidator(check_url)]
VariableName = Annotated[Text, AfterValidator(_variable_name)]


class OwnDriver(Shape):
    """A function of your own that is given the request and returns the model's reply."""

    python: Annotated[FunctionName, WEAKER_IF_REWRITTEN]


class ProviderSettings(Shape):
    provider: Annotated[Literal["anthropic", "openai", "bedrock", "vertex"] | OwnDriver, WEAKENS] = "anthropic"
    base_url: Annotated[Url | None, WEAKENS] = None
    api_key_env: Annotated[VariableName | None, HARMLESS] = None
    timeout: Annotated[Positive, HARMLESS] = 240.0  # for one answer, retries included
    concurrency: Annotated[Count, HARMLESS] = 20
    headers: Annotated[Headers, WEAKENS_UNSHOWN] = Field(default_factory=dict)
    extra_body: Annotated[ExtraBody, WEAKENS] = Field(default_factory=dict)

    @field_validator("provider", mode="wrap")
    @classmethod
    def _one_provider(cls, value: Any, _: ValidatorFunctionWrapHandler) -> Any:
        """Gives one error, where the union would give one for each of its members."""
        if isinstance(value, dict | OwnDriver):
            return OwnDriver.model_validate(value)
        if isinstance(value, str) and value in KEY_VARIABLES:
            return str(value)
        known = ", ".join(KEY_VARIABLES)
        raise ValueError(f"expected {known} or {{python: module:function}}, got {quote(free_form(value), 60)}")

    @field_validator("headers")
    @classmethod
    def _has_a_server(cls, headers: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        if headers and isinstance(info.data.get("provider"), OwnDriver):
            raise ValueError("your own driver makes its own requests, so these would not be sent; remove them")
        return headers

    @property
    def secret_variables(self) -> list[str]:
        """The environment variables to mask, whatever they are called."""
        return [*filter(None, [self.key_variable]), *variables_in(self.headers)]

    @property
    def key_variable(self) -> str | None:
        """The environment variable that holds the key."""
        return self.api_key_env or (KEY_VARIABLES[self.provider] if isinstance(self.provider, str) else None)
