"""Token counts and costs, under the names that providers and frameworks give them."""

from evalgate.record.reply import Usage
from evalgate.transcripts.values import Item, first, optional, unexpected

_LARGEST = 2**53
_INPUT = ("input_tokens", "prompt_tokens", "inputTokens", "promptTokens")
_OUTPUT = ("output_tokens", "completion_tokens", "outputTokens", "completionTokens")
_CACHE_READ = (
    "cache_read_tokens",
    "prompt_tokens_details.cached_tokens",
    "input_tokens_details.cached_tokens",
    "input_token_details.cache_read",
    "inputTokenDetails.cacheReadTokens",
    "cachedInputTokens",
)
_CACHE_WRITE = ("cache_write_tokens", "input_token_details.cache_creation", "inputTokenDetails.cacheWriteTokens")
# Anthropic alone counts cached tokens apart from the input.
_EXTRA_READ = ("cache_read_input_tokens", "cacheReadInputTokens")
_EXTRA_WRITE = ("cache_creation_input_tokens", "cacheCreationInputTokens")


def read_usage(item: Item, key: str = "usage") -> Usage | None:
    """The usage under a key; unknown unless it has both counts."""
    counts = optional(item, key, dict)
    taken, given = _tokens(counts, _INPUT), _tokens(counts, _OUTPUT)
    if taken is None or given is None:
        return None
    read, written = _tokens(counts, _EXTRA_READ) or 0, _tokens(counts, _EXTRA_WRITE) or 0
    if "prompt_tokens" not in counts:  # gateways repeat Anthropic's counts beside a total that includes them
        taken += read + written
    return Usage(taken, given, _tokens(counts, _CACHE_READ) or read, _tokens(counts, _CACHE_WRITE) or written)


def read_cost(item: Item, key: str) -> float | None:
    cost = item.get(key)
    if cost is None:
        return None
    if type(cost) not in (int, float) or not 0 <= cost < _LARGEST:
        raise unexpected(key, "a finite number, 0 or more,", cost)
    return float(cost)


def _tokens(counts: Item, names: tuple[str, ...]) -> int | None:
    for name in names:
        if (number := first(counts, name)) is not None:
            if type(number) not in (int, float) or not 0 <= number < _LARGEST or number % 1:
                raise unexpected(name, "a whole number, 0 or more,", number)
            return int(number)
    return None
