"""A request as the agent sent it."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import parse_qsl, urlencode, urlsplit

from evalgate.traffic.apis import MODEL_IN_URL, Item, api_of, is_surely_a_model
from evalgate.traffic.credentials import CREDENTIAL_NAME, PLACEHOLDER

_SHORTEST_KEY = 8
_DECIDING_HEADER = re.compile(r"(anthropic|openai|api)-(version|beta)")


class Sent:
    """A request that the agent sent, with its secrets kept apart in `credentials`.

    `api` is None unless it is a model call that can be read.
    """

    def __init__(self, url: str, headers: Mapping[str, str], body: bytes | None, *, is_post: bool = True) -> None:
        parts = urlsplit(url)
        query = parse_qsl(parts.query, keep_blank_values=True)
        public = urlencode([(name, value) for name, value in query if not CREDENTIAL_NAME.search(name)])
        self.url = parts._replace(netloc=parts.netloc.rpartition("@")[2], query=public).geturl()
        self.headers = {name: headers[name] for name in sorted(headers) if _DECIDING_HEADER.fullmatch(name)}
        secret = [value for name, value in [*headers.items(), *query] if CREDENTIAL_NAME.search(name)]
        words = [word for value in [*secret, parts.password or ""] for word in value.split()]
        self.credentials = {word for word in words if len(word) >= _SHORTEST_KEY}
        stand_in = re.search(rf"{PLACEHOLDER}(\w+)", " ".join([url, *headers.values()]))
        self.missing_key = stand_in and stand_in[1]  # the variable whose placeholder it carries
        self.body: Item = _object(body)
        self.api = api_of(parts.path, self.body) if self.body else None
        self.is_unreadable = is_post and self.api is None and is_surely_a_model(parts.path, self.body)

    @property
    def is_model_call(self) -> bool:
        return self.api is not None or self.is_unreadable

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
