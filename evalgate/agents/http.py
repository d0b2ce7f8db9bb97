"""An agent behind a URL."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from evalgate.agents.base import Agent, Ask, Setting
from evalgate.agents.command import Argv, paths_in
from evalgate.agents.templates import PORT, check_placeholders
from evalgate.common.shapes import HARMLESS, WEAKENS, FreeForm, Text
from evalgate.common.text import quote
from evalgate.providers.settings import HeaderName


def _url(url: str) -> str:
    if not url.lower().startswith(("http://", "https://", "${")):
        raise ValueError(f"expected a URL that starts with http:// or https://, got {quote(url, 60)}")
    return url


def _jmespath(expression: str) -> str:
    import jmespath

    try:
        jmespath.compile(expression)
    except (ValueError, RecursionError):
        example = "choices[0].message.content"
        raise ValueError(f"expected a JMESPath expression such as `{example}`, got {quote(expression, 60)}") from None
    return expression


_Placeholders = AfterValidator(check_placeholders)
_Headers = dict[HeaderName, Annotated[Text, _Placeholders]]


class HttpAgent(Agent):
    """A URL that each request is POSTed to. With `start`, evalgate runs the server, and it can have `traffic`."""

    kind = "http"

    http: Annotated[str, AfterValidator(_url), _Placeholders, HARMLESS]
    headers: Annotated[_Headers, HARMLESS] = Field({})
    body: Annotated[FreeForm, _Placeholders, HARMLESS] = None
    first_body: Annotated[FreeForm, _Placeholders, HARMLESS] = None  # for a server that opens a thread otherwise
    output: Annotated[Annotated[Text, AfterValidator(_jmespath)] | None, WEAKENS] = None
    launch: Annotated[Argv | None, HARMLESS] = Field(None, alias="start")

    @model_validator(mode="after")
    def _port_is_in_both(self) -> Self:
        if bool(PORT.search(self.http)) != any(map(PORT.search, self.launch or ())):
            raise ValueError("expected `{port}` both in the URL and in `start`, or in neither")
        return self

    @property
    def can_be_observed(self) -> bool:  # type: ignore[override]
        return self.launch is not None

    def describe(self) -> str:
        """Without the password or query that the URL may hold."""
        return re.sub(r"(?<=//)[^/]*@|\?.*", "", self.http)

    @property
    def programs(self) -> list[str]:
        return paths_in(self.launch or [])

    @asynccontextmanager
    async def start(self, setting: Setting) -> AsyncIterator[Ask]:
        from evalgate.agents.http_client import AgentEndpoint, connect

        endpoint = AgentEndpoint(
            url=self.http,
            headers=self.headers,
            body=self.body,
            first_body=self.first_body,
            selector=self.output,
            launch=self.launch,
        )
        async with connect(self, endpoint, setting) as ask:
            yield ask
