"""Keeps secrets out of everything that is written or sent to a judge."""

import re
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from itertools import groupby
from operator import is_
from pathlib import Path
from typing import Any, Self, TypeVar

from evalgate.common.secrets import (
    SHORTEST_SECRET,
    find_env_files,
    is_ordinary,
    read_env_files,
    secrets_of_variable,
    suggests_a_credential,
)

T = TypeVar("T")

MASK = "***"
_NO_SECRET = re.compile(r".{0,3}|[\d.]{0,7}|true|false|none|null|bearer|\*+", re.IGNORECASE)
_NEVER_ESCAPED = re.compile("[A-Za-z0-9]*")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_LEAD = 120  # how many characters before a word can show that it is a credential
_LEADS_TO_A_CREDENTIAL = re.compile(
    r"(?:\bBearer(?: |%20)|[?&]key=|--password |authorization\W{1,12}\w+ "
    r"|(?<![\w-])(?P<name>[\w-]+)(?:[\\\"']* ?(?:=>?|:|%3D) ?|[\\\"']+, (?=b?[\\\"']))b?[\\\"']*)\Z",
    re.IGNORECASE,
)
_LEADS_TO_A_PASSWORD = re.compile(r"(?::\\*/\\*/[^\s:/@]*|\w):\Z")
_ANCHOR = 6
_WORTH_AN_INDEX = 200  # spellings; an agent that signs each request has new ones for each


def find_secrets(environ: Mapping[str, str], also: Iterable[str], env_files: Iterable[Path]) -> frozenset[str]:
    """The secrets in the environment and in these files. The variables in `also` are secret whatever their names."""
    named = set(also)
    return frozenset(
        secret
        for variables, in_env_file in ((environ.items(), False), (read_env_files(env_files, environ), True))
        for name, value in variables
        for secret in secrets_of_variable(name, value, is_named=name in named, in_env_file=in_env_file)
    )


class Masker:
    """Replaces secrets with `***`, and lone surrogates, which no UTF-8 file or request can hold, with U+FFFD.

    A secret that is an ordinary word is replaced only where it stands as a credential.
    """

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._known: set[str] = set()
        # Threads read these while `learn` adds to them, so they only grow.
        self._words: list[str] = []
        self._forms: list[tuple[str, str]] = []  # each with the longest stretch that all its spellings share
        self._by_anchor: dict[str, list[tuple[str, str]]] = {}  # the later forms, by the end of that stretch
        self.learn(secrets)
        self.has_learned = False  # so what it masked earlier may still hold a secret

    @classmethod
    def from_environment(cls, environ: Mapping[str, str], also: Iterable[str] = ()) -> Self:
        """Mask the secrets in the variables, and in the `.env` files around the working directory."""
        return cls(find_secrets(environ, also, find_env_files(Path.cwd())))

    def learn(self, secrets: Iterable[str]) -> None:
        for secret in {secret.strip() for secret in secrets} - self._known:
            if _NO_SECRET.fullmatch(secret):
                continue
            self._known.add(secret)
            self.has_learned = True
            forms = set(_in_base64(secret)) if len(secret) >= SHORTEST_SECRET else set()
            if is_ordinary(secret):
                self._words.append(secret)
            else:
                forms.add(secret)
            for form in forms:
                stretch = max(_NEVER_ESCAPED.findall(form), key=len)
                is_indexed = len(self._forms) >= _WORTH_AN_INDEX and len(stretch) >= _ANCHOR
                among = self._by_anchor.setdefault(stretch[-_ANCHOR:], []) if is_indexed else self._forms
                among.append((form, stretch))

    def text(self, text: str) -> str:
        forms = self._forms
        if self._by_anchor:
            anchors = self._by_anchor.keys() & (text[at : at + _ANCHOR] for at in range(len(text)))
            forms = forms + [form for anchor in anchors for form in self._by_anchor[anchor]]
        if suspects := [form for form, stretch in forms if stretch in text]:
            for form in sorted(suspects, key=lambda form: (-len(form), form)):
                text = _spellings(form).sub(MASK, text)
        text = self._without_words(text) if self._words else text
        return text if text.isascii() else _LONE_SURROGATE.sub("\ufffd", text)

    def _without_words(self, text: str, lead: str = "") -> str:
        masked = text
        for word in self._words:
            if word in masked:
                masked = re.sub(rf"{re.escape(word)}(?![\w-])", partial(_if_a_credential, lead), masked)
        return text if masked == text else masked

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
            return MASK if str(value) in self._known and not is_ordinary(str(value)) else value
        if isinstance(value, (list, tuple)):
            items = type(value)(map(self._masked, value))
            return value if all(map(is_, items, value)) else items
        if isinstance(value, dict):
            return self._masked_mapping(value)
        changes = {}
        for name in getattr(value, "__dataclass_fields__", ()):
            if old := getattr(value, name):
                new = self.text(old) if type(old) is str else self._masked(old)
                if new is not old:
                    changes[name] = new
        return replace(value, **changes) if changes else value

    def _masked_mapping(self, mapping: dict[Any, Any]) -> dict[Any, Any]:
        pairs = list(mapping.items())
        masked = self._masked(pairs)
        if self._words:
            named = [(key, self._without_words(it, f"{key}=") if isinstance(it, str) else it) for key, it in masked]
            masked = masked if named == masked else named
        return mapping if masked is pairs else dict(masked)


def _if_a_credential(lead: str, word: re.Match[str]) -> str:
    """The mask, if what comes before the word shows that it is a credential. `lead` comes before the whole text."""
    before = (lead + word.string[max(0, word.start() - _LEAD) : word.start()])[-_LEAD:]
    if word.string.startswith("@", word.end()) and _LEADS_TO_A_PASSWORD.search(before):
        return MASK
    found = _LEADS_TO_A_CREDENTIAL.search(before)
    name = found and found["name"]
    is_one = found and (not name or (name.lower() not in ("key", "pass") and suggests_a_credential(name)))
    return MASK if is_one else word[0]


def _in_base64(secret: str) -> Iterator[str]:
    """The secret in base64: alone, and at each of the three offsets it can have in a text like `user:password`."""
    data = secret.encode(errors="replace")
    for encode in (b64encode, urlsafe_b64encode):
        yield encode(data).decode().rstrip("=")
        for offset in range(3):
            yield encode(bytes(offset) + data).decode()[(offset * 4 + 2) // 3 : (offset + len(data)) * 4 // 3]


@lru_cache(1024)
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
