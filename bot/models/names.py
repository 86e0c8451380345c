"""The providers, the syntax of model names, and the choice of model for a run."""

import os
from dataclasses import dataclass

from bot.core.errors import Refused
from bot.core.settings.config import Config


@dataclass(frozen=True)
class Provider:
    """A company whose API serves models, with the variables that configure it."""

    name: str
    url: str
    url_variable: str
    key_variables: tuple[str, ...]
    default_model: str

    def key_variable(self) -> str | None:
        """Return the name of the variable that holds a key. CI sets a missing secret to the empty string."""
        return next((name for name in self.key_variables if os.environ.get(name, "").strip()), None)


ANTHROPIC = Provider(
    "anthropic",
    "https://api.anthropic.com",
    "ANTHROPIC_BASE_URL",
    ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "claude-sonnet-5-6",
)
OPENAI = Provider(
    "openai", "https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",), "gpt-6.2-sol"
)
PROVIDERS = {"anthropic": ANTHROPIC, "openai": OPENAI, "openai-responses": OPENAI}


@dataclass(frozen=True)
class ModelName:
    prefix: str
    """A key of PROVIDERS. One provider may have several, which choose a wire format."""
    name: str

    def __str__(self) -> str:
        return f"{self.prefix}:{self.name}"

    @property
    def provider(self) -> Provider:
        return PROVIDERS[self.prefix]


def parse_model(text: str, default: ModelName | None = None) -> ModelName:
    """Parse `PROVIDER:NAME`.

    A bare name gets the default's provider, and may contain colons, as `qwen3:8b` does.
    """
    prefix, _, name = (part.strip() for part in text.partition(":"))
    if prefix.lower() in PROVIDERS:
        if name:
            return ModelName(prefix.lower(), name)
    elif default and prefix:
        return ModelName(default.prefix, text.strip())
    raise Refused(
        f"model {text!r} is not PROVIDER:NAME. The providers are {', '.join(PROVIDERS)}; "
        "for a local or other compatible server, use openai:NAME with --base-url."
    )


def choose_model(config: Config) -> ModelName | None:
    """Return the configured model, or else the default of the first provider that has a key."""
    if config.model:
        return parse_model(config.model)
    if config.base_url:
        # Guessing the provider could hand its key to another's server.
        raise Refused("--base-url needs a model: add --model openai:NAME or --model anthropic:NAME.")
    keyed = (provider for provider in (ANTHROPIC, OPENAI) if provider.key_variable())
    return next((ModelName(provider.name, provider.default_model) for provider in keyed), None)


def choose_review_model(config: Config) -> ModelName | None:
    """Return the reviewers' model, which defaults to the main one."""
    main = choose_model(config)
    return parse_model(config.review_model, main) if config.review_model else main
