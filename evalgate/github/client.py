"""One repository's REST API and its blob storage, with rate limits waited out."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

import requests
from requests import Response

from evalgate import __version__
from evalgate.common.errors import RunError
from evalgate.common.text import shorten

T = TypeVar("T")

_LONGEST_WAIT = 120
_SECONDARY_LIMIT_WAIT = 60


class GitHubError(RunError):
    """Its text never holds a URL, since blob storage's are signed."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass
class Transport:
    sleep: Callable[[float], None] = time.sleep
    clock: Callable[[], float] = time.time
    tries: int = 5
    timeout: float = 60
    session: requests.Session = field(default_factory=requests.Session)

    def hurry(self) -> None:
        """A cancelled step is killed within seconds."""
        self.tries, self.timeout = 1, 2

    def send(
        self,
        name: str,
        method: str,
        url: str,
        read: Callable[[requests.Response], T],
        *,
        repeatable: bool = True,
        needs: str | None = None,
        **options: Any,
    ) -> T:
        """What `read` makes of the reply. Messages call the request `name`, and say which permission it `needs`."""
        # Given no `auth`, requests would put what ~/.netrc holds in place of our Authorization header.
        options |= {"timeout": self.timeout, "stream": True, "auth": lambda request: request}
        tried = 0
        while True:
            wait: float | None = 2**tried if repeatable else None
            try:
                with self.session.request(method, url, **options) as response:
                    if response.ok:
                        return read(response)
                    limit = self._rate_limit(response)
                    error = _refusal(name, response, needs if limit is None else None)
                    if limit is not None or not (response.status_code >= 500 or response.status_code == 429):
                        wait = limit
            except requests.JSONDecodeError:
                error = GitHubError(f"{name} gave a reply that is not JSON")
            except requests.RequestException as fault:
                error = GitHubError(f"{name} got no whole reply ({type(fault).__name__})")
            tried += 1
            if wait is None or wait > _LONGEST_WAIT or tried >= self.tries:
                raise error
            self.sleep(wait)

    def _rate_limit(self, response: requests.Response) -> float | None:
        """The seconds that GitHub asks us to wait, if it does."""
        if response.status_code not in (403, 429):
            return None
        after, reset = (response.headers.get(name, "") for name in ("retry-after", "x-ratelimit-reset"))
        if after.isdecimal():
            return int(after)
        if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            return max(int(reset) - self.clock(), 0) + 1
        return _SECONDARY_LIMIT_WAIT if "rate limit" in _message(response).lower() else None


def _refusal(name: str, response: requests.Response, needs: str | None) -> GitHubError:
    advice = f"; the token needs the permission `{needs}`" if needs and response.status_code in (403, 404) else ""
    return GitHubError(f"{name} answered {response.status_code} ({_message(response)}){advice}", response.status_code)


def _message(response: requests.Response) -> str:
    try:
        body = response.json()
        return shorten(body.get("message") or body["msg"], 200)
    except (ValueError, AttributeError, KeyError):
        return response.reason


PAGE_SIZE = 100
_PERMISSIONS = {
    "actions": "actions: read",
    "commits": "contents: read",
    "compare": "contents: read",
    "contents": "contents: read",
    "git": "contents: read",
    "issues": "pull-requests: write",
    "pulls": "pull-requests: write",
}


def token_in(environ: Mapping[str, str]) -> str:
    """The token of somebody at a terminal, if they have set one."""
    return environ.get("GITHUB_TOKEN", "").strip() or environ.get("GH_TOKEN", "").strip()


@dataclass
class GitHub:
    """A path is relative to the repository, or to the API if it starts with a slash."""

    api: str
    repository: str  # owner/name
    token: str = field(repr=False)
    transport: Transport = field(default_factory=Transport)

    @classmethod
    def at(cls, environ: Mapping[str, str], repository: str, token: str) -> Self:
        return cls((environ.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/"), repository, token)

    def get(self, path: str, **query: str) -> Any:
        return self.request("GET", path, Response.json, params=query)

    def raw(self, path: str, **query: str) -> bytes:
        accept = "application/vnd.github.raw+json"
        return self.request("GET", path, lambda response: response.content, accept=accept, params=query)

    def write(self, method: str, path: str, **body: str) -> Any:
        """A POST is not sent twice: one that seemed to fail may have been obeyed."""
        read = Response.json if body else lambda _: None
        return self.request(method, path, read, json=body or None, repeatable=method != "POST")

    def items(self, path: str, key: str | None = None, *, max_pages: int | None = None, **query: str) -> Iterator[Any]:
        """A list's items, which are under `key` if it has one. A page is fetched when it is reached."""
        return chain.from_iterable(islice(self.pages(path, key, **query), max_pages))

    def pages(self, path: str, key: str | None = None, **query: str) -> Iterator[list[Any]]:
        def read(response: Response) -> tuple[list[Any], str | None]:
            body = response.json()
            page = body.get(key) if isinstance(body, dict) else body
            if not isinstance(page, list):
                raise GitHubError(f"GET {path} gave a reply that holds no list")
            return page, response.links.get("next", {}).get("url")

        page, following = self.request("GET", path, read, params={**query, "per_page": PAGE_SIZE})
        yield page
        while following and page:
            if urlsplit(following)[:2] != urlsplit(self.api)[:2]:
                raise GitHubError(f"GET {path} put its next page on another server, which must not get the token")
            page, following = self.request("GET", path, read, url=following)
            yield page

    def request(
        self,
        method: str,
        path: str,
        read: Callable[[Response], T],
        *,
        url: str | None = None,
        accept: str = "application/vnd.github+json",
        **options: Any,
    ) -> T:
        # `requests` drops Authorization when it follows a redirect to another origin, such as blob storage.
        headers = {
            **({"Authorization": f"Bearer {self.token}"} if self.token else {}),
            "Accept": accept,
            "X-GitHub-Api-Version": "2022-11-28",
            "User-Agent": f"evalgate/{__version__}",
        }
        url = url or self.api + (path if path.startswith("/") else f"/repos/{self.repository}/{path}")
        needs = _PERMISSIONS.get(path.partition("/")[0])
        return self.transport.send(f"{method} {path}", method, url, read, needs=needs, headers=headers, **options)
