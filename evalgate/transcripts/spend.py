"""Token counts and costs, under the names that providers and frameworks give them."""

from collections.abc import Sequence

from evalgate.record.reply import Reply, Usage
from evalgate.transcripts.events import Spent
from evalgate.transcripts.values import Item, first, optional, snake_case, unexpected

UNNAMED_MODEL = "an unnamed model"
_LARGEST = 2**53
_INPUT = ("input_tokens", "prompt_tokens", "prompt_token_count")
_OUTPUT = ("output_tokens", "completion_tokens", "candidates_token_count")
_TOTAL = ("total_tokens", "total_token_count")
_CACHE_READ = (
    "cache_read_tokens",
    "prompt_tokens_details.cached_tokens",
    "input_tokens_details.cached_tokens",
    "input_token_details.cache_read",
    "input_token_details.cacheReadTokens",
    "cached_input_tokens",
    "cached_content_token_count",
)
_CACHE_WRITE = ("cache_write_tokens", "input_token_details.cache_creation", "input_token_details.cacheWriteTokens")
# Anthropic and Bedrock count cached tokens apart from the input.
_EXTRA_READ = ("cache_read_input_tokens",)
_EXTRA_WRITE = ("cache_creation_input_tokens", "cache_write_input_tokens")


def read_usage(item: Item, key: str = "usage") -> Usage | None:
    """The usage under a key; unknown unless it has both counts, or the input and a total."""
    counts = snake_case(optional(item, key, dict))
    taken, given, total = _tokens(counts, _INPUT), _tokens(counts, _OUTPUT), _tokens(counts, _TOTAL)
    if taken is None or (given is None and total is None):
        return None
    read, written = _tokens(counts, _EXTRA_READ) or 0, _tokens(counts, _EXTRA_WRITE) or 0
    # Gateways repeat the cached counts beside an input that includes them.
    if "prompt_tokens" not in counts and total != taken + (given or 0):
        taken += read + written
    taken += _tokens(counts, ("tool_use_prompt_token_count",)) or 0
    given = (given or 0) + (_tokens(counts, ("thoughts_token_count",)) or 0)
    given = max(given, (total or 0) - taken)  # some providers count reasoning in the total alone, and bill it as output
    return Usage(taken, given, _tokens(counts, _CACHE_READ) or read, _tokens(counts, _CACHE_WRITE) or written)


def read_cost(item: Item, key: str) -> float | None:
    cost = item.get(key)
    if cost is None:
        return None
    if type(cost) not in (int, float) or not 0 <= cost < _LARGEST:
        raise unexpected(key, "a finite number, 0 or more,", cost)
    return float(cost)


def add_up(spent: Sequence[Spent], reply: Reply) -> None:
    usages = [(item.model or UNNAMED_MODEL, item.usage) for item in spent if item.usage is not None]
    costs = [item.cost_usd for item in spent if item.cost_usd is not None]
    by_model: dict[str, Usage] = {}
    for model, usage in usages if len(usages) == len(spent) else ():
        by_model[model] = by_model.get(model, Usage(0, 0)) + usage
    reply.usage = sum(by_model.values(), Usage(0, 0)) if by_model else None
    reply.usage_by_model = by_model if len(by_model) > 1 else {}
    reply.cost_usd = sum(costs) if spent and len(costs) == len(spent) else None
    reply.model = next((item.model for item in reversed(spent) if item.model), None)


def set_spending(reply: Reply, value: Item) -> None:
    cost = read_cost(value, "cost_usd")
    cost = reply.cost_usd if cost is None else cost
    if by_model := optional(value, "usage_by_model", dict):
        add_up([Spent(read_usage(by_model, model), model) for model in by_model], reply)
    elif (usage := read_usage(value)) and usage != reply.usage:
        # A total that the messages do not add up to cannot be shared out among their models.
        reply.model = None if reply.usage_by_model else reply.model
        reply.usage, reply.usage_by_model = usage, {}
    reply.cost_usd, reply.model = cost, optional(value, "model", str) or reply.model


def _tokens(counts: Item, names: tuple[str, ...]) -> int | None:
    for name in names:
        if (number := first(counts, name)) is not None:
            if type(number) not in (int, float) or not 0 <= number < _LARGEST or number % 1:
                raise unexpected(name, "a whole number, 0 or more,", number)
            return int(number)
    return None
