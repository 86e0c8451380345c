"""The syntax of model names, and the choice of model for a run."""

from dataclasses import dataclass

from bot.core.errors import Refused
from bot.core.settings.config import Config
from bot.models.providers import PROVIDERS, Provider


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
    keyed = (provider for provider in PROVIDERS.values() if provider.key_variable())
    return next((ModelName(each.name, each.default_model) for each in keyed if each.default_model), None)


def choose_review_model(config: Config) -> ModelName | None:
    """Return the reviewers' model, which defaults to the main one."""
    main = choose_model(config)
    return parse_model(config.review_model, main) if config.review_model else main
