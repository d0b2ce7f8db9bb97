"""The config's `headers`. A secret is written as `${VARIABLE}`, so it is in no config and no record."""

import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator

from evalgate.common.text import quote
from evalgate.parsing.shapes import Text

VARIABLE = re.compile(r"\$\{(\w+)\}")
NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CREDENTIAL = re.compile(r"(^|[-_])(authorization|auth|(api)?key|token|secret|password|cookie)$")
_FRAMING = ("content-length", "transfer-encoding")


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
