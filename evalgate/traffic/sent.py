"""A request as the agent sent it."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import parse_qsl, urlencode, urlsplit

from evalgate.common.secrets import credentials_in_urls, suggests_a_credential
from evalgate.traffic.apis import MODEL_IN_URL, Item, api_of, is_surely_a_model
from evalgate.traffic.carried import credentials_of, without_credentials
from evalgate.traffic.credentials import PLACEHOLDER

_DECIDING_HEADER = re.compile(r"(anthropic|openai|api)-(version|beta)")
_URL_FIELD = re.compile(rb'(?:url|uri|Uri)": ?"(http[^"?@]*[?@][^"]*)')  # as of an image in a message


class Sent:
    """A request that the agent sent, with its secrets kept apart in `credentials`.

    `api` is None unless it is a model call that can be read.
    """

    def __init__(self, url: str, headers: Mapping[str, str], body: bytes | None, *, is_post: bool = True) -> None:
        parts = urlsplit(url)
        query = parse_qsl(parts.query, keep_blank_values=True)
        secret = {name for name, _ in query if name == "code" or suggests_a_credential(name)}
        public = urlencode([(name, value) for name, value in query if name not in secret])
        self.url = parts._replace(netloc=parts.netloc.rpartition("@")[2], query=public).geturl()
        self.headers = {name: headers[name] for name in sorted(headers) if _DECIDING_HEADER.fullmatch(name)}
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
        stand_in = re.search(rf"{PLACEHOLDER}(\w+)", " ".join([url, *headers.values(), *found]))
        self.missing_key = stand_in and stand_in[1]  # the variable whose placeholder it carries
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
        if self.api and self.api.kind != "chat":
            return [{"input": thread}]
        return [item if isinstance(item, dict) else {"role": "user", "content": item} for item in items]


def _object(body: bytes | None) -> Item:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(body or b""), dict):
            return value
    return {}
