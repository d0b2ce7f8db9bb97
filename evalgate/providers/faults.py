"""What an HTTP failure means: try again, give up this call, or stop the run."""

import json
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING

from evalgate.common.errors import CallError, EvalgateError, RunError
from evalgate.common.text import quote

if TYPE_CHECKING:
    import httpx2

_OUT_OF_MONEY = re.compile(
    r"spend_limit|usage_limit_exceeded|insufficient_quota|credit.balance|You have reached your specified"
)
_FATAL = {
    401: "the API key was rejected; check that it is current and belongs to this provider",
    402: "the account has hit a spend limit or a billing problem; raise the limit or add credit",
    403: "the API key has no permission for this model",
    404: "the model is unknown or retired; check its name, and the base URL",
}


class TryAgain(CallError):
    """A fault that may pass. `wait` is how long the server asked us to stay away."""

    def __init__(self, message: str, *, wait: float | None = None, rate_limited: bool = False) -> None:
        super().__init__(message)
        self.wait = wait
        self.rate_limited = rate_limited


def http_fault(response: "httpx2.Response") -> EvalgateError:
    status = response.status_code
    said = f"{response.url.host} answered HTTP {status}: {quote(_server_message(response.text))}"
    if status in (400, 403, 429) and _OUT_OF_MONEY.search(response.text):
        return RunError(f"{_FATAL[402]}. {said}")
    if status in _FATAL:
        return RunError(f"{_FATAL[status]}. {said}")
    if 300 <= status < 400:
        return CallError(f"redirects are not followed; make the base URL the final address. {said}")
    if (status in (408, 409, 429) or status >= 500) and response.headers.get("x-should-retry") != "false":
        return TryAgain(said, wait=_retry_after(response.headers), rate_limited=status == 429)
    return CallError(said)


def connection_fault(url: "httpx2.URL", error: BaseException) -> TryAgain:
    return TryAgain(f"no answer from {url.netloc.decode()}: {str(error) or type(error).__name__}")


def _server_message(body: str) -> str:
    try:
        return str(json.loads(body)["error"]["message"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return body


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,15}(\.[0-9]+)?", value := headers.get(name, "")):
            return float(value) * unit
    try:
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
