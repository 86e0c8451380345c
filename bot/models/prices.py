"""Prices from the table that ships with genai-prices, which is never updated over the network."""

import re
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from bot.core.usage import Usage
from bot.models.endpoints import Endpoint
from bot.models.loading import load

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_MAKERS_NAMES = {"openai": r"gpt-\d|o\d|chatgpt-", "anthropic": r"claude-"}


def cost_of(endpoint: Endpoint, model: str, usage: Usage) -> float | None:
    seller = seller_of(endpoint, model)
    if seller is None:
        return None
    # Long requests cost more a token, so a sum of requests is priced as that many average ones.
    requests = max(usage.requests, 1)
    price = _price(
        model,
        {"provider_id": seller},
        input_tokens=usage.input_tokens // requests,
        output_tokens=usage.output_tokens // requests,
        cache_read_tokens=usage.cache_read_tokens // requests,
        cache_write_tokens=usage.cache_write_tokens // requests,
    )
    return float(price.total_price * requests)


@cache
def seller_of(endpoint: Endpoint, model: str) -> str | None:
    """Whose prices hold: the host's if it is a known one, else, for a maker's own model, the maker's."""
    sources = [{"provider_api_url": str(endpoint)}] if endpoint.url.startswith("https:") else []
    if re.match(_MAKERS_NAMES[endpoint.maker.name], model, re.IGNORECASE):
        sources.append({"provider_id": endpoint.maker.name})
    for source in sources:
        with suppress(LookupError):
            price = _price(model, source, input_tokens=1000, output_tokens=1000)
            # The table also lists models for which it has no price, and those come out as zero.
            return str(price.provider.id) if price.total_price else None
    return None


def _price(model: str, source: dict[str, str], **tokens: int) -> "PriceCalculation":
    calc_price, usage = load("genai_prices", "calc_price", "Usage")
    price: PriceCalculation = calc_price(usage(**tokens), model, **source)
    return price
