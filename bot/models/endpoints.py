"""Where a model's requests go, and with which key."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from bot.core.config import Config
from bot.core.errors import Refused
from bot.models.names import ANTHROPIC, Maker, choose_model


@dataclass(frozen=True)
class Endpoint:
    maker: Maker
    url: str
    key_variable: str | None
    key: str = field(repr=False)

    def __str__(self) -> str:
        """Without the user name, password and query, which may be secret."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    @property
    def official(self) -> bool:
        return f".{urlsplit(self.url).hostname}".endswith(f".{urlsplit(self.maker.url).hostname}")


def endpoint_of(maker: Maker, config: Config) -> Endpoint:
    main = choose_model(config)
    variable = maker.key_variable()
    if config.base_url and main and main.maker == maker:
        url = _checked(config.base_url, "--base-url")
        variable = variable if config.send_key else None
    else:
        url = _checked(os.environ.get(maker.url_variable, "").strip() or maker.url, maker.url_variable)
    if maker == ANTHROPIC:
        base, mark, query = url.partition("?")
        url = base.rstrip("/").removesuffix("/v1") + mark + query
    return Endpoint(maker, url, variable, os.environ[variable].strip() if variable else "")


def key_problem(endpoint: Endpoint) -> str | None:
    if endpoint.official and not endpoint.key:
        return f"{endpoint.maker.key_variables[0]} is not set. Set it, or use --base-url for a local server."
    if not (endpoint.key.isascii() and endpoint.key.isprintable()):
        return f"{endpoint.key_variable} holds a line break or a character that no key has. Set it again."
    return None


def _checked(url: str, origin: str) -> str:
    url = url.strip().rstrip("/")
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return url
    except ValueError:
        pass
    raise Refused(f"{origin} is not an http or https URL, such as http://localhost:11434/v1.")
