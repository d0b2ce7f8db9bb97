"""The one pricer: a model call in dollars. A charge that has no price makes the cost unknown, and never too low."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import astuple
from functools import lru_cache
from math import fsum
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from evalgate.common.shapes import Shape
from evalgate.record.reply import Spent, Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice, Provider

Dollars = Annotated[float, Field(ge=0)]
_BEDROCK_ID = re.compile(r"([a-z-]+\.)+[a-z]")  # as us.anthropic.claude-sonnet-5-5 begins
_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_AS_OTHER_INPUT = re.compile(r"input_(image|video)_tokens|cache_\w+_read_tokens")  # unless they have a price
_DISCOUNTS = ("flex", "batch")  # so the ordinary price is not too low
_SOLE_SELLERS = ("anthropic", "openai", "google", "x-ai", "aws")  # an open model's price depends on who hosts it


class Price(Shape):
    """US dollars for a million tokens, or for a thousand uses of a hosted tool.

    Cached tokens cost the same as other input unless they have a price.
    """

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    cache_write_1h: Dollars | None = None
    input_audio: Dollars | None = None
    output_audio: Dollars | None = None
    output_image: Dollars | None = None
    web_searches: Dollars | None = None
    storage_searches: Dollars | None = None
    maps_searches: Dollars | None = None
    code_executions: Dollars | None = None
    image_generations: Dollars | None = None

    def of(self, usage: Usage, extras: Mapping[str, int]) -> float | None:
        written = self.input if self.cache_write is None else self.cache_write
        read = self.input if self.cache_read is None else self.cache_read
        other_input = max(0, usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens)
        millionths = other_input * self.input + usage.output_tokens * self.output
        millionths += usage.cache_read_tokens * read + usage.cache_write_tokens * written
        counted_at = {"input": self.input, "output": self.output, "cache": written}
        for unit, count in extras.items():
            price = getattr(self, unit.removesuffix("_tokens"), None)
            is_tokens = unit.endswith("_tokens")
            if price is not None:
                millionths += count * (price - counted_at[unit.partition("_")[0]] if is_tokens else price * 1000)
            elif not (_AS_OTHER_INPUT.fullmatch(unit) or (is_tokens and self.input == self.output == 0)):
                return None
        return max(0, millionths) / 1e6


def price_call(call: Spent, prices: Mapping[str, Price]) -> float | None:
    """By what the server charged, or else by the config's price for the model, or else by its list price."""
    if call.cost_usd is not None:
        return call.cost_usd
    if call.parts:
        costs = [price_call(part, prices) for part in call.named_parts]
        return None if None in costs else fsum(filter(None, costs))
    if not (call.model and call.usage):
        return None
    if price := _configured(call.model, prices):
        return price.of(call.usage, call.extras)
    return _at_list_price(call.model, call.usage, tuple(call.extras.items()), call.tier, call.is_total)


def cost_usd(model: str | None, usage: Usage | None, prices: Mapping[str, Price]) -> float | None:
    """The price of a call that is only so many tokens."""
    return price_call(Spent(usage, model or ""), prices)


def _names(model: str) -> Iterator[str]:
    """The name, and then what is left as each gateway's prefix is taken off."""
    while model:
        yield model
        model = model.partition("/")[2]


def _configured(model: str, prices: Mapping[str, Price]) -> Price | None:
    if name := next((name for name in _names(model) if name in prices), None):
        return prices[name]
    # A gateway may answer without the prefix that it was asked with. A listed model may be called directly as well.
    prefixed = [price for name, price in prices.items() if name.endswith(f"/{model}")]
    return prefixed[0] if len(prefixed) == 1 and not _listed(model) else None


@lru_cache(maxsize=256)
def _listed(model: str) -> "tuple[Provider, ModelInfo] | None":
    from genai_prices.data_snapshot import get_snapshot

    for name in _names(model):
        sellers: list[str | None] = (
            ["aws"] if _BEDROCK_ID.match(name) else [None, "litellm"]
        )  # the last goes by the prefix
        if name.startswith("text-embedding-"):  # genai-prices lists these, but cannot tell whose they are
            sellers += ["openai", "google"]
        for seller in sellers:
            with suppress(LookupError):
                provider, listing = get_snapshot().find_provider_model(name, None, seller, None)
                if name == model or provider.id in _SOLE_SELLERS:
                    return provider, listing
    return None


@lru_cache(maxsize=1024)
def _at_list_price(
    model: str, usage: Usage, extras: tuple[tuple[str, int], ...], tier: str, is_total: bool
) -> float | None:
    import genai_prices

    if not (listed := _listed(model)) or not (rates := _rates(*listed, tier, is_total)):
        return None
    counts = dict(zip(_COUNTS, astuple(usage), strict=True))
    for unit, count in extras:
        if getattr(rates, unit.replace("_tokens", "_mtok") if "_tokens" in unit else f"{unit}_kcount", None):
            counts[unit] = count
            if unit.startswith("input_"):  # genai-prices must be told how many of these were cached
                counts.setdefault(f"cache_{unit.split('_')[1]}_read_tokens", 0)
        # Most Gemini models have one price for all input.
        elif not (_AS_OTHER_INPUT.fullmatch(unit) or (unit.startswith("input_") and listed[0].id == "google")):
            return None
    try:
        return float(rates.calc_price(genai_prices.Usage(**counts))["total_price"])
    except ValueError:  # counts that contradict each other
        return None


def _rates(provider: "Provider", listing: "ModelInfo", tier: str, is_total: bool) -> "ModelPrice | None":
    from genai_prices.types import ModelPrice, TieredPrices, Usage

    rates = ordinary = listing.calc_price(Usage(), provider).model_price
    if tier:
        context = dict.fromkeys(("service_tier", "speed", "processing"), tier)  # each provider has its own word
        rates = listing.calc_price(Usage(), provider, price_context=context).model_price
        if rates == ordinary and tier not in _DISCOUNTS:
            return None
    if not is_total:
        return rates
    return ModelPrice(
        **{key: rate.base if isinstance(rate, TieredPrices) else rate for key, rate in vars(rates).items()}
    )
