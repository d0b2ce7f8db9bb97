"""A request as the agent sent it, with the credentials that it carries kept apart."""

import json
import re
from base64 import b64decode
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from evalgate.common.masking import MASK
from evalgate.common.secrets import (
    credentials_in_urls,
    is_credential,
    is_opaque,
    is_ordinary,
    names_a_credential,
    read_env_files,
    suggests_a_credential,
    tokens_in_paths,
)
from evalgate.record.reply import Json
from evalgate.traffic.apis import MODEL_IN_URL, Item, api_of, is_surely_a_model

PLACEHOLDER = "evalgate-placeholder-for-"
NO_KEY = frozenset({"", "None", "null", "undefined", "Bearer"})  # what an unset variable leaves in a header

# An SDK takes any one of a group, and refuses to make a client with none.
_SDK_VARIABLES = (
    ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    ("OPENAI_API_KEY",),
    ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
    ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
)


def key_variables(environ: Mapping[str, str], sent: Iterable[str] = ()) -> list[str]:
    """The names of the variables that SDKs find keys in, and of those whose values were sent as credentials."""
    known, values = {name for group in _SDK_VARIABLES for name in group}, {key for key in sent if not is_ordinary(key)}
    return sorted(
        name for name, value in environ.items() if value.strip() in values or (name in known and value.strip())
    )


def other_key(before: Collection[str], now: Collection[str]) -> str:
    """What to say if a request takes its key from another variable, which may hold another service's, or from none."""
    alike = {name for group in _SDK_VARIABLES if not set(before).isdisjoint(group) for name in group}
    if not before or not alike.union(before).isdisjoint(now):
        return ""
    carried = min(now, default="no variable's key")
    return f"The request carries {carried}, where the baseline's carried {min(before)}."


def empty_key_variables(environ: Mapping[str, str]) -> list[str]:
    """Those that are set but empty, which is how a fork gets a secret."""
    return sorted(name for name, value in environ.items() if not value.strip() and suggests_a_credential(name))


def in_env_files(environ: Mapping[str, str], root: Path) -> list[tuple[str, str]]:
    """The variables that the agent may load itself."""
    return list(read_env_files((root / ".env", root / ".env.local"), environ))


def placeholders(variables: Iterable[str], environ: Mapping[str, str], root: Path) -> dict[str, str]:
    """A stand-in for each of these keys that the agent has no other way to get."""
    loaded = in_env_files(environ, root)  # a loader would not override a placeholder
    at_hand = {name for name, value in (*environ.items(), *loaded) if value.strip()}
    at_hand |= {name for group in _SDK_VARIABLES if not at_hand.isdisjoint(group) for name in group}
    return {name: PLACEHOLDER + name for name in variables if name not in at_hand}


Found = dict[str, str]  # each credential, with the name that it was sent under

_READ_BY_THE_MODEL = ("messages", "contents", "variables", "properties", "input_examples")
_WEBHOOK = re.compile(r"://hooks?\.|/webhook\w*/|/bot\d+:")


def credentials_of(url: str, headers: Mapping[str, str], body: bytes | None = None) -> Found:
    """For a call to any service. Its body may be JSON or a form."""
    found = credentials_in_urls(url) | dict.fromkeys(tokens_in_paths(url) if _WEBHOOK.search(url) else (), "path")
    for name, value in headers.items():
        found |= dict.fromkeys(_in_header(name, value), name)
    if body:
        with suppress(ValueError, RecursionError):
            fields = json.loads(body) if body.lstrip().startswith((b"{", b"[")) else dict(parse_qsl(body.decode()))
            without_credentials("", fields, found)
    return found


def without_credentials(name: str, value: Json, found: Found, parent: str = "") -> Json:
    """A field of a request, with the mask in place of its credentials, which are added to `found`."""
    match value:
        case _ if name in _READ_BY_THE_MODEL:
            return value
        case str():
            return _text_without_credentials(name, value, found, parent)
        case list():
            return [without_credentials(name, item, found, parent) for item in value]
        case {"name": str(header), "value": str(text)} if _holds_headers(name):
            return {**value, "value": without_credentials(header, text, found, name)}
        case dict() if value.get("type") not in ("object", "OBJECT"):  # a schema only names its properties
            return {key: without_credentials(key, item, found, name) for key, item in value.items()}
    return value


def _text_without_credentials(name: str, text: str, found: Found, parent: str) -> str:
    if _holds_headers(parent):
        secrets = _in_header(name, text)
    elif name == "key":  # a search's filter has one too
        secrets = [text] if names_a_credential(parent) else []
    elif name.lower().replace("_", "") == "connectionstring" or is_credential(name, text):
        secrets = _in_header("authorization", text) if text.startswith(("Bearer ", "Basic ")) else [text]
    else:
        secrets = []
    if any(secrets):
        found |= dict.fromkeys(secrets, name)
        return MASK
    # What only looks like a credential is masked in files, but may decide the answer, so it is left in the request.
    if is_opaque(text) and (names_a_credential(parent) or (_holds_headers(parent) and not name.lower().endswith("id"))):
        found[text] = name
    if re.match(r"[\w+]+://\S+\Z", text):
        found |= dict.fromkeys(tokens_in_paths(text) if name in ("url", "server_url") and parent else (), name)
        for secret, parameter in credentials_in_urls(text).items():
            found[secret] = parameter
            text = re.sub(rf"(?<=[:=/]){re.escape(secret)}(?=[@:&;#]|\Z)(?!://)", MASK, text)
    return text


def _holds_headers(name: str) -> bool:
    return name.lower().endswith("headers")


def _in_header(name: str, value: str) -> list[str]:
    scheme, _, rest = value.strip().partition(" ")
    if name.lower() == "cookie":
        cookies = (cookie.strip().partition("=") for cookie in value.split(";"))
        return [
            text for key, _, text in cookies if is_opaque(text) or "sess" in key.lower() or is_credential(key, text)
        ]
    if not (suggests_a_credential(name) or scheme == "Bearer"):
        return []
    secrets = rest.split() or [scheme]
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = b64decode(rest).decode().partition(":")
            secrets.append(password or user)
    return secrets


_DECIDING_HEADER = re.compile(r"(anthropic|openai|api)-(version|beta)")
# Any other header may choose the model or the prompt, as a gateway's do, unless it differs by itself.
_NOISY_HEADER = re.compile(
    r"host|connection|keep-alive|te|expect|cookie|b3|newrelic|(accept|content|transfer|proxy|sec|x-stainless).*"
    r"|openai-(organization|project)|x-goog-(api-client|user-project)|(x-amzn?|amz-sdk|x-datadog|x-b3)-(?!bedrock).*"
    r"|(.*[-_])?(user-?agent|trace\w*|span|baggage|session|idempotency|date|time(stamp|out)?|nonce|attempts?"
    r"|turn-metadata"
    r"|retry-(count|num)|(sdk|client|lib|library|package|runtime)-(version|runtime))([-_].*)?"
    r"|(?!.*(model|prompt|config|deployment|route|provider|guardrail)).*([-_]|request|correlation)id"
)
# As of an image in a message. It opens with a literal, which `re` finds far faster in a long body than a choice.
_URL_FIELD = re.compile(rb'":(?<=(?:url|uri|Uri)":) ?"(http[^"?@]*[?@][^"]*)')


class Sent:
    """A request that the agent sent, with its secrets kept apart in `credentials`.

    `api` is None unless it is a model call that can be read.
    """

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None,
        *,
        is_post: bool = True,
        timeout: float | None = None,
    ) -> None:
        self.timeout = timeout or _announced_timeout(headers)  # the client's, in seconds
        parts = urlsplit(url)
        query = parse_qsl(parts.query, keep_blank_values=True)
        secret = {name for name, _ in query if name == "code" or suggests_a_credential(name)}
        public = urlencode([(name, value) for name, value in query if name not in secret])
        self.url = parts._replace(netloc=parts.netloc.rpartition("@")[2], query=public).geturl()
        self.headers = {name: headers[name] for name in sorted(headers) if _DECIDING_HEADER.fullmatch(name)}
        self.routing = {name: headers[name] for name in sorted(headers) if _may_route(name, headers[name])}
        self.body: Item = _object(body)
        self.api = api_of(parts.path, self.body) if self.body else None
        found = credentials_of(url, headers, None if self.api else body)
        found |= {value: name for name, value in query if name in secret}
        found |= credentials_in_urls(b" ".join(_URL_FIELD.findall(body or b"")).decode(errors="replace"))
        # A credential does not decide the answer, so a request with a new one is the same request.
        self.fields: Item = {}
        try:
            for key, value in self.body.items():
                if self.api and key != self.api.thread:
                    self.fields[key] = value if key in self.api.system else without_credentials(key, value, found)
        except RecursionError:
            self.api = None
        self.credentials = {value for value in found if value and PLACEHOLDER not in value}
        places = [url, *headers.values(), *found, "" if self.api else (body or b"").decode(errors="replace")]
        stand_in = re.search(rf"{PLACEHOLDER}(\w+)", " ".join(places))
        self.missing_key = stand_in and stand_in[1]  # the variable whose placeholder it carries
        self.is_signed = headers.get("authorization", "").startswith("AWS4-")  # so its body cannot be changed
        self.opens_a_socket = "upgrade" in headers  # a client that is refused one goes on without
        self.is_unreadable = is_post and self.api is None and is_surely_a_model(parts.path, self.body)

    @property
    def is_model_call(self) -> bool:
        return self.api is not None or self.is_unreadable

    @property
    def lack(self) -> str:
        return f"a live call needs {self.missing_key}, which is not set"

    @property
    def model(self) -> str:
        named = MODEL_IN_URL.search(self.url)
        return str(self.body.get("model") or (named[0] if named else ""))

    @property
    def thread(self) -> list[Item]:
        """Its messages. A bare text or a single one stands for a list of one."""
        thread = self.body.get(self.api.thread, []) if self.api else []
        items = thread if isinstance(thread, list) else [thread]
        if self.api and self.api.kind not in ("chat", "compaction"):
            return [{"input": thread}]
        return [item if isinstance(item, dict) else {"role": "user", "content": item} for item in items]


def _may_route(name: str, value: str) -> bool:
    return not (_DECIDING_HEADER.fullmatch(name) or _NOISY_HEADER.fullmatch(name) or _in_header(name, value))


def _announced_timeout(headers: Mapping[str, str]) -> float | None:
    """Anthropic's and OpenAI's SDKs send theirs, which is all that shows of a command's."""
    with suppress(ValueError):
        return float(headers.get("x-stainless-read-timeout") or headers.get("x-stainless-timeout") or "") or None
    return None


def _object(body: bytes | None) -> Item:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(body or b""), dict):
            return value
    return {}
