"""Sends a request to GitHub or its blob storage, waiting out rate limits and passing faults."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import requests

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
