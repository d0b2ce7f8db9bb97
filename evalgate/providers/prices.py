"""Tokens to dollars. A price that is not known stays unknown."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated

from pydantic import Field

from evalgate.parsing.shapes import Shape
from evalgate.record.reply import Usage

Dollars = Annotated[float, Field(ge=0)]
_BEDROCK_ID = re.compile(r"([a-z-]+\.)+[a-z]")  # as us.anthropic.claude-sonnet-5-5 begins


class Price(Shape):
    """US dollars for a million tokens. Cached tokens cost the same as other input unless they have a price."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None

    def of(self, usage: Usage) -> float:
        cached = [(usage.cache_read_tokens, self.cache_read), (usage.cache_write_tokens, self.cache_write)]
        apart = [(tokens, price) for tokens, price in cached if price is not None]
        other_input = max(0, usage.input_tokens - sum(tokens for tokens, _ in apart))
        items = [*apart, (other_input, self.input), (usage.output_tokens, self.output)]
        return sum(tokens * price for tokens, price in items) / 1e6


def cost_usd(model: str | None, usage: Usage | None, prices: Mapping[str, Price]) -> float | None:
    """By the config's price for the model, or else by its list price."""
    if model is None or usage is None:
        return None
    return prices[model].of(usage) if model in prices else _at_list_price(model, usage)


@lru_cache(maxsize=1024)
def _at_list_price(model: str, usage: Usage) -> float | None:
    import genai_prices

    try:
        tokens = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
        )
        provider = "aws" if _BEDROCK_ID.match(model) else None
        return float(genai_prices.calc_price(tokens, model, provider_id=provider).total_price)
    except (LookupError, ValueError):  # an unlisted model, or counts that contradict each other
        return None
