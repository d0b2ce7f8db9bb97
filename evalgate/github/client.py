"""One repository's REST API."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

from requests import Response

from evalgate import __version__
from evalgate.github.transport import GitHubError, Transport

T = TypeVar("T")

PAGE_SIZE = 100
_PERMISSIONS = {
    "actions": "actions: read",
    "commits": "contents: read",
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
