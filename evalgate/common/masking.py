"""Keeps the environment's secrets out of everything that is written or sent to a judge."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from operator import is_
from typing import Any, Self, TypeVar, cast
from urllib.parse import quote

T = TypeVar("T")

MASK = "***"
_SHORTEST_SECRET = 8
_SECRET_NAME = re.compile(
    r"^(?!.*(MAX_\w*TOKENS|TOKENIZER)).*TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|(API|PRIVATE)KEY"
    r"|(^|[_-])(KEYS?|PASS|PAT)($|[_-])|_(PWD|AUTH)$",
    re.IGNORECASE,
)
_PASSWORD_IN_URL = re.compile(r"://[^\s:/@]*:([^\s/@]+)@")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class Masker:
    """Replaces secrets with `***`, and lone surrogates, which no UTF-8 file or request can hold, with U+FFFD."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        spellings = {spelling for secret in secrets for spelling in _spellings(secret)}
        self._secrets = sorted(spellings, key=len, reverse=True)

    @classmethod
    def from_environment(cls, environ: Mapping[str, str], also: Iterable[str] = ()) -> Self:
        """Mask the variables that are named like secrets, and those named in `also`."""
        named = set(also)
        values = [value for name, value in environ.items() if name in named or _SECRET_NAME.search(name)]
        values += [line for value in values for line in value.splitlines()]  # a log may hold only some of a key's lines
        values += [password for value in environ.values() for password in _PASSWORD_IN_URL.findall(value)]
        return cls(secret for value in values if len(secret := value.strip()) >= _SHORTEST_SECRET)

    def text(self, text: str) -> str:
        for secret in self._secrets:
            if secret in text:
                text = text.replace(secret, MASK)
        return text if text.isascii() else _LONE_SURROGATE.sub("\ufffd", text)

    def data(self, value: T) -> T:
        """JSON data or a dataclass, masked at every depth. What needs no masking is returned itself, not copied."""
        return cast(T, self._masked(value))

    def _masked(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if value is None or isinstance(value, bool | float):
            return value
        if isinstance(value, int):
            return MASK if str(value) in self._secrets else value
        if isinstance(value, list | tuple):
            items = type(value)(map(self._masked, value))
            return value if all(map(is_, items, value)) else items
        if isinstance(value, dict):
            pairs = list(value.items())
            return value if (masked := self._masked(pairs)) is pairs else dict(masked)
        changes = {}
        for name in getattr(value, "__dataclass_fields__", ()):
            if (old := getattr(value, name)) and (new := self._masked(old)) is not old:
                changes[name] = new
        return replace(value, **changes) if changes else value


def _spellings(secret: str) -> set[str]:
    """A secret as itself, and as it looks inside JSON, a Python repr and a URL."""
    return {secret, json.dumps(secret)[1:-1], repr(secret)[1:-1], quote(secret, safe="", errors="replace")}
