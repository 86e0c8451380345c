"""Works out the URL and the key for a provider's requests."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from bot.core.errors import Refused
from bot.core.settings.config import Config
from bot.models.names import ANTHROPIC, Provider, choose_model


@dataclass(frozen=True)
class Endpoint:
    provider: Provider
    url: str
    key_variable: str | None
    key: str = field(repr=False)

    def __str__(self) -> str:
        """Return the URL without its user name, password and query, which may be secret."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    @property
    def official(self) -> bool:
        """Whether the URL is on the provider's own host."""
        return f".{urlsplit(self.url).hostname}".endswith(f".{urlsplit(self.provider.url).hostname}")


def resolve_endpoint(provider: Provider, config: Config) -> Endpoint:
    """Find a provider's URL and key. `--base-url` applies only to the main model's provider."""
    main = choose_model(config)
    variable = provider.key_variable()
    if config.base_url and main and main.provider == provider:
        url = _validate_url(config.base_url, "--base-url")
        variable = variable if config.send_key else None
    else:
        url = _validate_url(
            os.environ.get(provider.url_variable, "").strip() or provider.url, provider.url_variable
        )
    if provider == ANTHROPIC:
        base, mark, query = url.partition("?")
        url = base.rstrip("/").removesuffix("/v1") + mark + query
    return Endpoint(provider, url, variable, os.environ[variable].strip() if variable else "")


def find_key_problem(endpoint: Endpoint) -> str | None:
    """Explain why the key cannot work, or return None if it may."""
    if endpoint.official and not endpoint.key:
        return (
            f"{endpoint.provider.key_variables[0]} is not set. Set it, or use --base-url for a local server."
        )
    if not (endpoint.key.isascii() and endpoint.key.isprintable()):
        return f"{endpoint.key_variable} holds a line break or a character that no key has. Set it again."
    return None


def _validate_url(url: str, origin: str) -> str:
    url = url.strip().rstrip("/")
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return url
    except ValueError:
        pass
    raise Refused(f"{origin} is not an http or https URL, such as http://localhost:11434/v1.")
