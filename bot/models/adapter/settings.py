"""Chooses the settings of a request: its effort, its tier, its output limit and its cache marks."""

from typing import Any, cast

from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from bot.core.data.conversation import Conversation, Effort
from bot.models.endpoints import Endpoint
from bot.models.profiles import find_profile
from bot.models.providers import OPENROUTER, Api
from bot.models.warmup import list_shared_prefixes


def choose_settings(
    model: Model, endpoint: Endpoint, conversation: Conversation, effort: Effort | None, flex: bool
) -> ModelSettings:
    """Return pydantic-ai's settings. Those that name a provider are ignored by the models of any other."""
    profile, api = find_profile(model.model_name), endpoint.operator.api
    # pydantic-ai would add a paragraph to the system prompt about a kind of message that we never send.
    settings: dict[str, Any] = {"cache": True, "framing_announcement": "never"}
    if flex:
        settings["service_tier"] = "flex"
    if model.system == "anthropic" or (api is Api.BEDROCK and "claude" in model.model_name):
        settings["max_tokens"] = profile.max_output
    if model.system == "anthropic":
        # Marks on blocks, since not every gateway takes the newer mark on the request as a whole.
        settings |= {"anthropic_cache_instructions": True, "anthropic_cache_messages": True}
    if endpoint.operator == OPENROUTER:
        # `cache` alone leaves out OpenAI's models.
        settings |= {"openrouter_cache_instructions": True, "openrouter_cache_messages": True}
    if endpoint.provider.api in (Api.OPENAI, Api.AZURE):
        settings |= _choose_openai_settings(model, conversation)
    if effort and model.system == "anthropic":
        settings["anthropic_effort"] = effort.value
        if profile.adaptive_thinking:
            settings["anthropic_thinking"] = {"type": "adaptive"}
    elif effort and api in (Api.OPENAI, Api.AZURE, Api.PLAIN_CHAT):
        # `thinking` would be dropped for a model whose name pydantic-ai does not know.
        settings["openai_reasoning_effort"] = effort.value
    elif effort:
        settings["thinking"] = effort.value
    return cast(ModelSettings, settings)


def _choose_openai_settings(model: Model, conversation: Conversation) -> dict[str, Any]:
    from pydantic_ai.models.openai import OpenAIResponsesModel

    if not isinstance(model, OpenAIResponsesModel):
        return {}  # Compatible servers may refuse fields that they do not know.
    # Requests with one key are routed to the same machine, which holds their cache.
    keys = list_shared_prefixes(model.model_name, conversation)
    return {"openai_store": False} | ({"openai_prompt_cache_key": keys[0]} if keys else {})
