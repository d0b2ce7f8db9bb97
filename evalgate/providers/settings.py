"""Where a model is served and how to sign in, from the config and the environment."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidationInfo, ValidatorFunctionWrapHandler, field_validator

from evalgate.common.errors import UsageError
from evalgate.common.shapes import (
    HARMLESS,
    WEAKENS,
    WEAKENS_UNSHOWN,
    WEAKER_IF_REWRITTEN,
    Count,
    FreeForm,
    FunctionName,
    Positive,
    Shape,
    Text,
    free_form,
)
from evalgate.common.text import quote
from evalgate.record.reply import Json

VARIABLE = re.compile(r"\$\{(\w+)\}")  # how a header names a secret, which is then in no config and no record
NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CREDENTIAL = re.compile(r"(^|[-_])(authorization|auth|(api)?key|token|secret|password|cookie)$")
_FRAMING = ("content-length", "transfer-encoding")

KEY_VARIABLES = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY", "bedrock": None, "vertex": None}
_RESERVED_FIELDS = ("model", "system", "messages", "tools", "tool_choice", "mcp_servers", "stream")

_NO_SECRETS = (
    " Pull requests from forks, and runs that Dependabot starts, get no secrets: docs/github.md#forks has a workflow"
    " that runs them once a maintainer approves."
)


def _header_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise ValueError(f"expected a header's name, such as Authorization, got {quote(name, 60)}")
    return name


def _sendable(headers: dict[str, str]) -> dict[str, str]:
    """With names in lower case, so that one replaces another however it is spelt. No message shows a value."""
    lowered = {name.lower(): value.strip() for name, value in headers.items()}
    for name, value in lowered.items():
        if name in _FRAMING:
            raise ValueError(f"`{name}` is worked out for each request; remove it")
        if not (value.isascii() and value.isprintable()):
            raise ValueError(f"expected `{name}` to be one line of ASCII, which is all that a header can hold")
        if "${" in VARIABLE.sub("", value):
            raise ValueError(f"expected `{name}` to name an environment variable as ${{NAME}}")
        if _CREDENTIAL.search(name) and not VARIABLE.search(value):
            raise ValueError(f"`{name}` is a credential; keep it in an environment variable, and write ${{NAME}} here")
    return lowered


def variables_in(headers: Mapping[str, str]) -> list[str]:
    return [variable for value in headers.values() for variable in VARIABLE.findall(value)]


HeaderName = Annotated[str, AfterValidator(_header_name)]
Headers = Annotated[dict[HeaderName, Text], AfterValidator(_sendable)]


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


class MissingKey(UsageError):
    @classmethod
    def of(cls, variable: str, environ: Mapping[str, str]) -> Self:
        return cls(f"{variable} is {'blank' if variable in environ else 'not set'}")

    def advising(self, advice: str, environ: Mapping[str, str]) -> UsageError:
        on_github = environ.get("GITHUB_ACTIONS") == "true"
        return UsageError(f"{self}; {advice}.{_NO_SECRETS if on_github else ''}")


def find_key(environ: Mapping[str, str], *variables: str) -> str | None:
    """The first of these variables that is not blank, as GitHub leaves a secret that it withholds."""
    for variable in variables:
        if key := environ.get(variable, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise UsageError(f"{variable} holds a line break or another character that no API key has")
            return key
    return None


def require_key(environ: Mapping[str, str], variable: str) -> str:
    if key := find_key(environ, variable):
        return key
    raise MissingKey.of(variable, environ)


def fill_headers(headers: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    return {name: VARIABLE.sub(lambda match: require_key(environ, match[1]), value) for name, value in headers.items()}


def custom_headers(environ: Mapping[str, str], variable: str) -> dict[str, str]:
    """From a variable with one `Name: value` on each line, as the SDKs read it."""
    lines = (line.partition(":") for line in environ.get(variable, "").splitlines())
    headers = {name.strip().lower(): value.strip() for name, colon, value in lines if colon}
    if not all(NAME.fullmatch(name) and value.isascii() and value.isprintable() for name, value in headers.items()):
        raise UsageError(f"expected {variable} to hold one `Name: value` on each line, in ASCII")
    return headers


def find_base_url(configured: str | None, environ: Mapping[str, str], variable: str) -> str | None:
    if configured or not (url := environ.get(variable, "").strip()):
        return configured
    try:
        return check_url(url)
    except ValueError:
        raise UsageError(f"expected {variable} to be a URL that starts with http:// or https://") from None
