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
# By what the server says, for the refusals that a first run is likeliest to meet.
_ADVICE = {
    r"anthropic-workspace-id": "name the key's workspace under `headers`, as `anthropic-workspace-id`",
    r"allowedPartnerModelFeatures": (
        "have structured outputs allowed in the organisation policy `constraints/vertexai.allowedPartnerModelFeatures`"
    ),
    r"model identifier is invalid|on-demand throughput": (
        "name the model by its Bedrock inference profile, such as `us.anthropic.claude-sonnet-5-5`"
    ),
    r"\b(temperature|top_p|top_k)\b": "if `extra_body` sets `temperature`, `top_p` or `top_k`, take it out",
    r"\bmax_completion_tokens\b": (
        "if the server knows only `max_tokens`, set `extra_body: {max_completion_tokens: null, max_tokens: 8192}`"
    ),
}


class TryAgain(CallError):
    """A fault that may pass. `wait` is how long the server asked us to stay away."""

    def __init__(self, message: str, *, wait: float | None = None, rate_limited: bool = False) -> None:
        super().__init__(message)
        self.wait = wait
        self.rate_limited = rate_limited


class Unreachable(TryAgain):
    """No connection was made."""


def http_fault(response: "httpx2.Response") -> EvalgateError:
    status = response.status_code
    said = f"{response.url.host} answered HTTP {status}: {quote(_server_message(response.text))}"
    if status in (400, 403, 429) and _OUT_OF_MONEY.search(response.text):
        return RunError(f"{_FATAL[402]}. {said}")
    advice = next((advice for sign, advice in _ADVICE.items() if re.search(sign, response.text)), None)
    if status in _FATAL:
        return RunError(f"{advice or _FATAL[status]}. {said}")
    if 300 <= status < 400:
        return CallError(f"redirects are not followed; make the base URL the final address. {said}")
    if (status in (408, 409, 429) or status >= 500) and response.headers.get("x-should-retry") != "false":
        return TryAgain(said, wait=_retry_after(response.headers), rate_limited=status == 429)
    return CallError(f"{advice}. {said}" if advice else said)


def connection_fault(url: "httpx2.URL", error: BaseException) -> TryAgain:
    import httpx2

    fault = Unreachable if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout) else TryAgain
    return fault(f"no answer from {url.netloc.decode()}: {str(error) or type(error).__name__}")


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
