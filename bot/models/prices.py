"""Prices usage from the table that ships with genai-prices, which is never updated over the network."""

import re
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

from bot.core.data.usage import Usage
from bot.models.endpoints import Endpoint
from bot.models.providers import OLLAMA

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_OWN_MODELS = {"openai": r"gpt-\d|o\d|chatgpt-", "anthropic": r"claude-"}
_FLEX_IS_HALF = ("openai", "google")
"""Elsewhere the discount depends on the model, so the full price is counted and a cap still holds."""


def calculate_cost(endpoint: Endpoint, model: str, usage: Usage, flex: bool) -> float | None:
    """Return the price of the usage in US dollars, or None if the model has no known price."""
    price_list = find_price_list(endpoint, model)
    if price_list is None:
        return None
    # Long requests cost more a token, so a sum of requests is priced as that many average ones.
    requests = max(usage.requests, 1)
    price = _look_up_price(
        model,
        {"provider_id": price_list},
        input_tokens=usage.input_tokens // requests,
        output_tokens=usage.output_tokens // requests,
        cache_read_tokens=usage.cache_read_tokens // requests,
        cache_write_tokens=usage.cache_write_tokens // requests,
    )
    return float(price.total_price * requests) / (2 if flex and price_list in _FLEX_IS_HALF else 1)


def is_billed(endpoint: Endpoint, model: str) -> bool:
    """Whether requests may cost money. Only a model on this machine that has no price is taken as free."""
    return not endpoint.local or find_price_list(endpoint, model) is not None


@cache
def find_price_list(endpoint: Endpoint, model: str) -> str | None:
    """Return the genai-prices provider whose prices apply.

    That is the named provider, or else the endpoint's host if the table knows it, or else OpenAI or
    Anthropic for their own models.
    """
    provider = endpoint.provider
    sources = [{"provider_id": provider.price_list}] if provider.price_list else []
    if endpoint.url.startswith("https:"):
        sources.append({"provider_api_url": str(endpoint)})
    for maker, pattern in _OWN_MODELS.items():
        if provider != OLLAMA and re.match(pattern, model, re.IGNORECASE):
            sources.append({"provider_id": maker})
    for source in sources:
        with suppress(LookupError):
            price = _look_up_price(model, source, input_tokens=1000, output_tokens=1000)
            # The table also lists models for which it has no price, and those come out as zero.
            return str(price.provider.id) if price.total_price else None
    return None


def _look_up_price(model: str, source: dict[str, Any], **tokens: Any) -> "PriceCalculation":
    import genai_prices  # Slow to import, and a run with no model never needs it.

    return genai_prices.calc_price(genai_prices.Usage(**tokens), model, **source)
