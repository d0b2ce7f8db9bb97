"""Keeps the environment's secrets out of everything that is written or sent to a judge."""

import re
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import groupby
from operator import is_
from typing import Any, Self, TypeVar
from urllib.parse import unquote

T = TypeVar("T")

MASK = "***"
_SHORTEST_SECRET = 8
_SECRET_NAME = re.compile(
    r"^(?!.*(MAX_\w*TOKENS|TOKENIZER)).*TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|(API|PRIVATE)KEY"
    r"|(^|[_-])(KEYS?|PASS|PAT)($|[_-])|_(PWD|AUTH)$",
    re.IGNORECASE,
)
_PASSWORD_IN_URL = re.compile(r"://[^\s:/@]*:([^\s/@]+)@")
_NEVER_ESCAPED = re.compile("[A-Za-z0-9]*")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class Masker:
    """Replaces secrets with `***`, and lone surrogates, which no UTF-8 file or request can hold, with U+FFFD."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        forms = {form for secret in secrets for form in (secret, *_in_base64(secret)) if form}
        # Each with the longest stretch that all its spellings share, which is quicker to look for.
        self._secrets = {
            form: max(_NEVER_ESCAPED.findall(form), key=len) for form in sorted(forms, key=len, reverse=True)
        }

    @classmethod
    def from_environment(cls, environ: Mapping[str, str], also: Iterable[str] = ()) -> Self:
        """Mask the variables that are named like secrets, and those named in `also`."""
        named = set(also)
        values = [value for name, value in environ.items() if name in named or _SECRET_NAME.search(name)]
        values += [line for value in values for line in value.splitlines()]  # a log may hold only some of a key's lines
        in_urls = [password for value in environ.values() for password in _PASSWORD_IN_URL.findall(value)]
        values += [*in_urls, *map(unquote, in_urls)]
        return cls(secret for value in values if len(secret := value.strip()) >= _SHORTEST_SECRET)

    def text(self, text: str) -> str:
        for secret, stretch in self._secrets.items():
            if stretch in text:
                text = _spellings(secret).sub(MASK, text)
        return text if text.isascii() else _LONE_SURROGATE.sub("\ufffd", text)

    def data(self, value: T) -> T:
        """JSON data or a dataclass, masked at every depth. What needs no masking is returned itself, not copied."""
        masked: T = self._masked(value)
        return masked

    def _masked(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if value is None or isinstance(value, (bool, float)):
            return value
        if isinstance(value, int):
            return MASK if str(value) in self._secrets else value
        if isinstance(value, (list, tuple)):
            items = type(value)(map(self._masked, value))
            return value if all(map(is_, items, value)) else items
        if isinstance(value, dict):
            pairs = list(value.items())
            return value if (masked := self._masked(pairs)) is pairs else dict(masked)
        changes = {}
        for name in getattr(value, "__dataclass_fields__", ()):
            if old := getattr(value, name):
                new = self.text(old) if type(old) is str else self._masked(old)
                if new is not old:
                    changes[name] = new
        return replace(value, **changes) if changes else value


def _in_base64(secret: str) -> Iterator[str]:
    """The secret in base64: alone, and at each of the three offsets it can have in a text like `user:password`."""
    data = secret.encode(errors="replace")
    for encode in (b64encode, urlsafe_b64encode):
        yield encode(data).decode().rstrip("=")
        for offset in range(3):
            yield encode(bytes(offset) + data).decode()[(offset * 4 + 2) // 3 : (offset + len(data)) * 4 // 3]


@cache
def _spellings(secret: str) -> re.Pattern[str]:
    """Encoders differ in what they escape and how, so each character but a letter or digit may have any spelling."""
    parts = []
    for character, run in groupby(secret):
        times = len(list(run))
        if character.isascii() and character.isalnum():
            parts.append(character * times)
        else:
            most = times * 8 if character == "\\" else times  # each level of quoting doubles a backslash
            parts.append(f"(?:{_escapes(character)}){{{times},{most}}}")
    return re.compile("".join(parts))


def _escapes(character: str) -> str:
    """A character in a URL or form, in JSON or a repr, and in HTML; escaped once or more."""
    from html.entities import codepoint2name

    code, utf8 = ord(character), character.encode(errors="replace")
    utf16 = character.encode("utf-16-be", errors="surrogatepass").hex(" ", 2).split()
    backslash = r"\\{1,8}"
    escapes = [
        "".join(f"%(?:25){{0,2}}{byte:02x}" for byte in utf8),
        "".join(f"{backslash}u{unit}" for unit in utf16),
        "".join(f"{backslash}x{byte:02x}" for byte in utf8),
        f"{backslash}(?:x{code:02x}|U{code:08x})",
        f"&#(?:0?{code}|x0{{0,3}}{code:x});",
        *(backslash + letter for letter, control in _CONTROLS.items() if control == character),
        *([f"&{codepoint2name[code]};"] if code in codepoint2name else []),
        *{" ": [r"\+", "%2b"], "'": ["&apos;"]}.get(character, []),
    ]
    literal = re.escape(character) if character == "\\" else rf"\\{{0,7}}{re.escape(character)}"
    return f"(?i:{'|'.join(escapes)})|{literal}"
