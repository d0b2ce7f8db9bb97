"""Tells a provider's outage from the agent's own fault, by the error that the agent raised."""

import re

from evalgate.providers.endpoint import is_out_of_money
from evalgate.providers.retries import Outage
from evalgate.workers import Raised

# What the providers' own SDKs raise for a rate limit, a 5xx or no response.
_PASSING = re.compile(
    r"(openai|anthropic|litellm|groq|cohere|google\.(genai|api_core))\.([\w.]+\.)?"
    r"(RateLimit|TooManyRequests|ResourceExhausted|(Internal)?Server|Overloaded|ServiceUnavailable|DeadlineExceeded"
    r"|APIConnection|APITimeout)(Error)?"
    r"|botocore\.errorfactory\.(Throttling|ServiceUnavailable|InternalServer|ModelTimeout|ModelNotReady)Exception"
)
# Any other client's error may be a tool's, so it counts only if it opens with a status that says "busy".
_BUSY = re.compile(r"\D{0,40}(?<![\w.-])(429|503|529)(?!\w|[.,]\d)")


def is_passing_failure(error: BaseException | None) -> bool:
    """Whether an agent's error is a provider's failure that may pass, as far as the error itself shows."""
    if isinstance(error, Raised):
        is_busy = _BUSY.match(error.message) and "builtins.LookupError" not in error.classes
        return bool(is_busy or any(map(_PASSING.fullmatch, error.classes))) and not is_out_of_money(error.message)
    return isinstance(error, Outage)
