"""A call to a service in the form in which it is compared and shown, and the credentials in its response."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from evalgate.common.json_text import with_texts
from evalgate.common.masking import MASK
from evalgate.common.secrets import (
    credentials_in_urls,
    is_credential,
    is_ordinary,
    looks_random,
    suggests_a_credential,
)
from evalgate.record.reply import Json
from evalgate.traffic.sent import NO_KEY, Sent

_SEARCHES = re.compile(r"/(_?search|rerank)/?\Z")  # the only POSTs that are taken for reads
# These decide a service's answer, though not a model's.
_DECIDING_HEADER = re.compile(
    r"accept(-language)?|content-(type|range|disposition)"
    r"|(?!.*(request|correlation|invocation|trace|span|parent)).*[-_]id"
)
# Others are mostly a load balancer's, and decide nothing.
_SESSION_COOKIE = re.compile(r"(?i)(?<![\w.-])([\w.-]{0,40}(?:sess|auth|token|sid|jwt|login)[\w.-]{0,40})=([^;,\s]+)")
_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")  # so that no report takes a digest for an id


def host_of(url: str) -> str:
    address = re.split("[/?#]", url.partition("://")[2], maxsplit=1)[0]
    return re.sub(r"\A.*@|:(80|443)\Z", "", address.lower())


class Asked(NamedTuple):
    """A request as the worker reports it."""

    method: str
    url: str
    headers: Mapping[str, str]
    body: bytes | None  # None if it is streamed, or too large
    sent: Sent
    drawn: dict[str, bool]

    @property
    def writes(self) -> bool:
        is_a_search = self.method == "POST" and _SEARCHES.search(urlsplit(self.url).path)
        return not (is_a_search or self.method in ("GET", "HEAD", "OPTIONS"))


class Served(NamedTuple):
    status: int
    reason: str
    headers: dict[str, str]
    body: bytes
    url: str  # where it came from, if the client followed a redirect unseen


def comparable_request(asked: Asked) -> Json:
    """All that can decide the answer, decoded so that ids and clocks can be found in it."""
    parts, sent = urlsplit(asked.url), asked.sent
    headers = {
        name: value
        for name, value in sorted(asked.headers.items())
        if name in sent.headers or name in sent.routing or _DECIDING_HEADER.fullmatch(name)
    }
    for name, value in sorted(asked.headers.items()):  # a credential may differ, but may not be left out
        if suggests_a_credential(name) and name not in (*headers, "cookie", "proxy-authorization"):
            scheme = re.match(r"[A-Za-z-]{1,12} ", value)
            key = value.removeprefix(scheme[0] if scheme else "").strip()
            headers[name] = f"{scheme[0] if scheme else ''}{'(no key)' if key in NO_KEY else MASK}"
    if cookies := sorted(name for name, _ in _SESSION_COOKIE.findall(asked.headers.get("cookie", ""))):
        headers["cookie"] = "; ".join(f"{name}={MASK}" for name in cookies)
    body, kind = asked.body or b"", headers.get("content-type", "")
    if boundary := re.search(r'boundary="?([^";]+)', kind):  # a client makes up a new one each time
        headers["content-type"] = kind.replace(boundary[1], "boundary")
        body = body.replace(boundary[1].encode(), b"boundary")
    path = "/".join(unquote(step, "latin-1").replace("/", "%2F") for step in parts.path.split("/"))
    return {
        "method": asked.method,
        "url": f"{parts.scheme}://{host_of(asked.url)}{path or '/'}",
        "query": _pairs(parts.query),
        "headers": headers,
        "body": _decoded(body, kind),
    }


def _pairs(form: str) -> Json:
    pairs = parse_qsl(form, keep_blank_values=True, errors="backslashreplace")
    return [list(pair) for pair in sorted(pairs, key=lambda pair: pair[0])]


def _decoded(body: bytes, kind: str) -> Json:
    try:
        text = body.decode()
    except UnicodeDecodeError:
        return {"bytes": digest_of(body)}
    with suppress(ValueError, RecursionError):
        return {"json": with_texts(json.loads(text, parse_constant=str), _encodable)}
    return {"form": _pairs(text)} if "x-www-form-urlencoded" in kind else text


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def digest_of(data: bytes) -> str:
    return f"<digest {hashlib.sha256(data).hexdigest()[:24].translate(_AS_LETTERS)}>"


def request_as_text(request: Json) -> str:
    lines = [f"{request['method']} {request['url']}", *(f"?{name}={value}" for name, value in request["query"])]
    lines += (f"{name}: {value}" for name, value in request["headers"].items())
    body = request["body"]
    shown = body if isinstance(body, str) else json.dumps(next(iter(body.values())), indent=1, ensure_ascii=False)
    return "\n".join([*lines, shown]).strip()


def issued_credentials(body: str, served: Served) -> set[str]:
    """The credentials in a response, such as the token or the cookie that a sign-in returns."""
    addresses = [served.url, *served.headers.values()]
    cookies = {value for _, value in _SESSION_COOKIE.findall(served.headers.get("set-cookie", ""))}
    named = [(name, value) for value, name in credentials_in_urls(" ".join([body, *addresses])).items()]
    try:
        named += _fields("", json.loads(body))
    except (ValueError, RecursionError):
        named += re.findall(r"""(?<![\w-])([\w-]{1,40})(?:=|>|": ?")([^\s&<"']+)""", body)  # a form, XML or a stream
        named = [(name, value) for name, value in named if looks_random(value)]
    return cookies | {
        value
        for name, value in named
        if value and is_credential(name, value) and name not in ("key", "code")
        if "passw" in name.lower() or not is_ordinary(value)
    }


def named_values(request: Json) -> Iterator[tuple[str, str]]:
    yield from (*_fields("", request), *map(tuple, request["query"]))
    match request["body"]:
        case {"json": {"jsonrpc": _, "id": str(name)}}:
            yield "rpc_id", name


def _fields(name: str, value: Json) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else ((name, item) for item in value):
            yield from _fields(key, item)
