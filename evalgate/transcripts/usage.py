"""The one reader of what a model call used, under the names that providers and frameworks give it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from evalgate.record.reply import Json, Spent, Usage
from evalgate.transcripts.values import Item, first, optional, snake_case, tag, unexpected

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
_CACHE_WRITE = (
    "cache_write_tokens",
    "prompt_tokens_details.cache_write_tokens",
    "input_tokens_details.cache_write_tokens",
    "input_token_details.cache_creation",
    "input_token_details.cacheWriteTokens",
)
_WRITES_BY_LIFETIME = ("input_token_details.ephemeral_5m_input_tokens", "input_token_details.ephemeral_1h_input_tokens")
# Anthropic and Bedrock count cached tokens apart from the input.
_EXTRA_READ = ("cache_read_input_tokens",)
_EXTRA_WRITE = ("cache_creation_input_tokens", "cache_write_input_tokens")

# What may have a price of its own, by the name of its unit in genai-prices.
_EXTRAS = {
    "cache_write_1h_tokens": (
        "cache_creation.ephemeral_1h_input_tokens",
        "input_token_details.ephemeral_1h_input_tokens",
        "prompt_tokens_details.cache_creation_token_details.ephemeral_1h_input_tokens",
    ),
    "input_audio_tokens": ("prompt_tokens_details.audio_tokens", "input_token_details.audio"),
    "output_audio_tokens": ("completion_tokens_details.audio_tokens", "output_token_details.audio"),
    "output_image_tokens": ("completion_tokens_details.image_tokens", "output_tokens_details.image_tokens"),
    "web_searches": ("server_tool_use.web_search_requests", "web_search_requests"),
}
_BY_MODALITY = {  # Gemini's lists
    "prompt_tokens_details": "input_{}_tokens",
    "cache_tokens_details": "cache_{}_read_tokens",
    "candidates_tokens_details": "output_{}_tokens",
}
# Where a framework keeps the provider's own report, beside the counts that it made of it.
_ORIGINALS = (
    "usage.raw",
    "usage.details",
    "response_metadata.usage",
    "response_metadata.token_usage",
    "providerMetadata.anthropic.usage",
    "providerMetadata.openrouter.usage",
)
_TIER_BESIDE_THE_USAGE = (
    "service_tier",
    "serviceTier.type",
    "response_metadata.service_tier",
    "provider_details.service_tier",
    "providerMetadata.openai.serviceTier",
)
_ORDINARY = {"", "standard", "default", "auto", "on_demand", "unspecified", "global", "not_available"}
_HOSTED = {
    **dict.fromkeys(("web_search", "web_search_preview", "google_search"), "web_searches"),
    "file_search": "storage_searches",
    "code_interpreter": "code_executions",
    "image_generation": "image_generations",
}
_TICKS_IN_A_DOLLAR = 10**10  # xAI's unit


def read_spent(item: Item, model: str = "", key: str = "usage", tools: Mapping[str, int] | None = None) -> Spent:
    """All that a response says of its bill. `tools` counts the uses of hosted tools that its content shows."""
    counts = snake_case(optional(item, key, dict))
    report: Item = {}
    for each in (*(first(item, path) for path in _ORIGINALS), counts):
        report |= snake_case(each) if isinstance(each, dict) else {}
    extras = {**+Counter({**(tools or {}), **_extras(report)})}  # the provider's own count comes first
    whole = Spent(_usage(counts), model, _cost(report), extras, _tier(item, report))
    return _with_iterations(whole, _listed(report, "iterations"))


def hosted_uses(names: Iterable[str]) -> Counter[str]:
    """What is charged for, among the calls that a framework says the provider ran."""
    return Counter(_HOSTED[name] for name in names if name in _HOSTED)


def read_embedding_spent(response: Item, model: str) -> Spent:
    """Embeddings have no output, so their servers leave its count out."""
    counts = snake_case(optional(response, "usage", dict) or optional(response, "usageMetadata", dict))
    tokens = _tokens(counts, (*_TOTAL, *_INPUT))
    return Spent(None if tokens is None else Usage(tokens, 0), model, _cost(counts))


def read_cost(item: Item, key: str) -> float | None:
    if (cost := item.get(key)) is not None and not _is_amount(cost):
        raise unexpected(key, "a finite number, 0 or more,", cost)
    return None if cost is None else float(cost)


def _usage(counts: Item) -> Usage | None:
    """Unknown unless there are both counts, or the input and a total."""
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
    written = written or sum(_tokens(counts, (name,)) or 0 for name in _WRITES_BY_LIFETIME)
    return Usage(taken, given, _tokens(counts, _CACHE_READ) or read, _tokens(counts, _CACHE_WRITE) or written)


def _extras(report: Item) -> Counter[str]:
    extras = Counter({unit: _tokens(report, (unit, *names)) or 0 for unit, names in _EXTRAS.items()})
    for key, unit in _BY_MODALITY.items():
        for each in _listed(report, key):
            if (modality := tag(each, "modality").lower()) in ("audio", "image", "video"):
                extras[unit.format(modality)] += _tokens(each, ("token_count",)) or 0
    for each in _listed(report, "cache_details"):  # Bedrock's
        if each.get("ttl") == "1h":
            extras["cache_write_1h_tokens"] += _tokens(each, _INPUT) or 0
    return +extras


def _tier(item: Item, report: Item) -> str:
    said = [report.get(key) for key in ("service_tier", "traffic_type", "speed", "inference_geo")]
    words = (each.lower() for each in (first(item, *_TIER_BESIDE_THE_USAGE), *said) if isinstance(each, str))
    bare = (word.removeprefix("on_demand_").removeprefix("traffic_type_") for word in words)
    return " ".join(dict.fromkeys(word for word in bare if word not in _ORDINARY))


def _cost(report: Item) -> float | None:
    """What the server says that it charged. In any other form the field is not a bill, and the tokens are priced."""
    if _is_amount(ticks := report.get("cost_in_usd_ticks")):
        return float(ticks or 0) / _TICKS_IN_A_DOLLAR
    amounts = [first(report, "cost.total_cost", "cost")]
    if report.get("is_byok"):  # with the user's own key, OpenRouter's `cost` is only its fee
        amounts.append(first(report, "cost_details.upstream_inference_cost"))
    return float(sum(amounts)) if all(map(_is_amount, amounts)) else None


def _with_iterations(whole: Spent, iterations: list[Item]) -> Spent:
    """Anthropic lists each request that it made for a response, and counts only the messages at the top."""
    if not (whole.usage and iterations):
        return whole
    messages: list[Spent] = []
    others: list[Spent] = []
    for each in iterations:
        model = "" if tag(each, "model") == whole.model else tag(each, "model")
        part = Spent(_usage(each), model, extras={**_extras(each)}, tier=whole.tier)
        (messages if tag(each, "type") in ("message", "fallback_message") else others).append(part)
    counted, beside = (sum(part.usage.total for part in parts if part.usage) for parts in (messages, others))
    if not messages or (counted < whole.usage.total != counted + beside):  # a framework may have added them all up
        messages = [replace(whole, model="", cost_usd=None)]
    unplaced = Counter(whole.extras) - sum((Counter(part.extras) for part in messages), Counter[str]())
    at = max(range(len(messages)), key=lambda at: (messages[at].usage or Usage(0, 0)).cache_write_tokens)
    messages[at] = replace(messages[at], extras={**Counter(messages[at].extras) + unplaced})
    parts = [*others, *messages]
    return whole if len(parts) == 1 else replace(Spent.of(parts), model=whole.model, cost_usd=whole.cost_usd)


def _listed(report: Item, key: str) -> list[Item]:
    """Another provider may have something else under the same key."""
    listed = report.get(key)
    return [snake_case(each) for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def _is_amount(value: Json) -> bool:
    return type(value) in (int, float) and 0 <= value < _LARGEST


def _tokens(counts: Item, names: tuple[str, ...]) -> int | None:
    for name in names:
        if (number := first(counts, name)) is not None:
            if not _is_amount(number) or number % 1:
                raise unexpected(name, "a whole number, 0 or more,", number)
            return int(number)
    return None
