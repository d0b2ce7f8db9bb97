"""HTTP to a model's API: the connection, what each failure means, and reading JSON that no library validates."""

import asyncio
import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlsplit

from evalgate.common.errors import CallError, EvalgateError, RunError
from evalgate.common.text import listing, quote
from evalgate.providers.settings import MissingKey
from evalgate.record.reply import Json, Spent
from evalgate.transcripts.usage import read_spent

if TYPE_CHECKING:
    import httpx2


_FILES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "SSLKEYLOGFILE")
_PROXIES = ("ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY")


_OUT_OF_MONEY = re.compile(
    r"spend_limit|usage_limit_exceeded|insufficient_quota|credit.balance|You have reached your specified"
)
_FATAL = {
    401: "the API key was rejected; check that it is current and belongs to this provider",
    402: "the account has hit a spend limit or a billing problem; raise the limit or add credit",
    403: "the API key has no permission for this model",
    404: "the model is unknown or retired; check its name, and the base URL",
}
_STATUSES = {  # of the errors that have a name in place of a number
    **dict.fromkeys(("invalid_api_key", "authentication_error"), 401),
    **dict.fromkeys(("model_not_found", "not_found_error"), 404),
    **dict.fromkeys(("rate_limit_exceeded", "rate_limit_error", "insufficient_quota"), 429),
    **dict.fromkeys(("server_error", "api_error", "overloaded_error", "timeout_error"), 500),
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

T = TypeVar("T")


class Endpoint:
    """Posts JSON to a server that needs no SDK."""

    def __init__(self, base_url: str, headers: Mapping[str, str], missing_key: MissingKey | None = None) -> None:
        """`missing_key` is the one that it goes without, in case the server needs none."""
        self.base_url, self._missing_key = base_url, missing_key
        self._headers = {name.lower(): value for name, value in {"content-type": "application/json", **headers}.items()}
        self._client: httpx2.AsyncClient | None = None

    async def post(self, path: str, body: Json) -> str:
        import httpx2

        assert self._client is not None
        url = join_url(self.base_url, path)
        try:
            response = await self._client.post(url, content=json.dumps(body), headers=self._headers)
        except httpx2.RequestError as error:
            raise connection_fault(error.request.url, error) from None
        if self._missing_key and response.status_code in (401, 403):
            said = f"{response.url.host} answered HTTP {response.status_code}: {quote(_server_message(response.text))}"
            raise RunError(f"a live call needs a key, and {self._missing_key}. {said}")
        return answer_in(response)

    async def open(self) -> None:
        self._client = await asyncio.to_thread(new_client)

    async def close(self) -> None:
        if self._client:
            await self._client.aclose()


def join_url(base_url: str, path: str) -> str:
    base = urlsplit(base_url)  # Azure's has a query
    return base._replace(path=base.path.rstrip("/") + path).geturl()


async def check_client() -> None:
    """Raise `RunError` if the environment keeps a client from being made. With nothing set, this loads nothing."""
    if _set_among(*_FILES, *_PROXIES):
        await (await asyncio.to_thread(new_client)).aclose()


def _set_among(*variables: str) -> list[str]:
    return [name for name, value in sorted(os.environ.items()) if value and name.upper() in variables]


def new_client() -> "httpx2.AsyncClient":
    """It follows no redirect, so the key goes nowhere else."""
    import httpx2

    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
    with naming_unusable_settings():
        return httpx2.AsyncClient(timeout=httpx2.Timeout(None, connect=10), limits=limits)


@contextmanager
def naming_unusable_settings() -> Iterator[None]:
    """Wrap the making of a client, which reads the proxy and certificate variables."""
    import httpx2

    try:
        yield
        return
    except OSError as error:
        files = listing([f"{name}={os.environ[name]}" for name in _set_among(*_FILES)]) or "the system's certificates"
        cause = f"{files} cannot be used ({error.strerror or error}); name a file that exists here, or unset it"
    except (ImportError, ValueError, httpx2.InvalidURL) as error:  # its text may hold the proxy's password
        why = (
            "a SOCKS proxy needs the `socksio` package" if isinstance(error, ImportError) else "it is no valid address"
        )
        cause = f"a proxy setting cannot be used, since {why}; correct or unset {listing(_set_among(*_PROXIES))}"
    raise RunError(f"no client for the model's API can be made: {cause}")


class TryAgain(CallError):
    """A fault that may pass. `wait` is how long the server asked us to stay away."""

    def __init__(self, message: str, *, wait: float | None = None, rate_limited: bool = False) -> None:
        super().__init__(message)
        self.wait = wait
        self.rate_limited = rate_limited
        self.spent = Spent()  # a reply that broke off may have been charged for


class Unreachable(TryAgain):
    """No connection was made."""


def answer_in(response: "httpx2.Response") -> str:
    """The body, unless the response is a fault, which is raised."""
    if fault := _fault_in_body(response) if response.is_success else http_fault(response):
        raise fault
    return response.text


def may_pass(status: int) -> bool:
    return status in (408, 409, 429) or status >= 500


def _fault_in_body(response: "httpx2.Response") -> EvalgateError | None:
    """A gateway that has sent its 200 already puts the provider's error in the body."""
    if '"error"' not in response.text:
        return None
    try:
        body = json.loads(response.text)
    except (ValueError, RecursionError):
        return None
    match body:
        case {"error": dict(error)} | {"choices": [{"error": dict(error)}]}:
            if status := status_of(error):
                fault = http_fault(response, status)
                if isinstance(fault, TryAgain):
                    fault.spent = spent_on(body)
                return fault
    return None


def status_of(error: Mapping[str, Json]) -> int:
    """The status that an error in a body stands for, or 0 if it does not say."""
    codes = (str(error.get(key)) for key in ("code", "status", "type"))
    statuses = (int(code) if re.fullmatch("[45][0-9][0-9]", code) else _STATUSES.get(code) for code in codes)
    return next(filter(None, statuses), 0)


def is_out_of_money(text: str) -> bool:
    return bool(_OUT_OF_MONEY.search(text))


def lasting_fault(status: int, text: str) -> str | None:
    """What is wrong and what to do, if every further call would be refused too."""
    return _FATAL.get(402 if status in (400, 403, 429) and is_out_of_money(text) else status)


def http_fault(response: "httpx2.Response", in_body: int | None = None) -> EvalgateError:
    status = in_body or response.status_code
    answer = f"HTTP {response.status_code}{f' with the error {in_body}' if in_body else ''}"
    said = f"{response.url.host} answered {answer}: {quote(_server_message(response.text))}"
    advice = next((advice for sign, advice in _ADVICE.items() if re.search(sign, response.text)), None)
    if lasting := lasting_fault(status, response.text):
        return RunError(f"{advice if advice and not is_out_of_money(response.text) else lasting}. {said}")
    if 300 <= status < 400:
        return CallError(f"redirects are not followed; make the base URL the final address. {said}")
    if may_pass(status) and response.headers.get("x-should-retry") != "false":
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


def read_body(body: str, read: Callable[[Json], T], expected: str) -> T:
    try:
        return read(json.loads(body))
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise CallError(f"expected {expected} from the server, got {quote(body)}") from None


def spent_on(reply: Json) -> Spent:
    """Counts that make no sense leave the cost unknown, and the answer as it is."""
    try:
        return replace(read_spent(reply, str(reply.get("model"))), model="")
    except CallError:
        return Spent()
