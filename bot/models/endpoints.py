"""Works out the URL and the credentials for a provider's requests."""

import json
import shlex
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import PackageNotFoundError, distribution, version
from urllib.parse import urlsplit

from bot.core.errors import Refused
from bot.core.settings.config import Config
from bot.core.settings.trust import LOOPBACK
from bot.models.names import choose_model
from bot.models.providers import (
    ANTHROPIC,
    AZURE,
    OLLAMA,
    OPENAI,
    PROVIDERS,
    VERTEX,
    Api,
    Provider,
    read_variable,
)

_PACKAGE_OF_EXTRA = {"azure": "azure-identity", "bedrock": "boto3", "google": "google-genai"}


@dataclass(frozen=True)
class Endpoint:
    """Where one provider's requests go, and with which credentials."""

    provider: Provider
    url: str
    """Empty if the provider's SDK chooses it."""
    key_variable: str | None
    key: str = field(repr=False)
    may_authenticate: bool = True
    """False for a URL that must get none of the user's credentials."""

    def __str__(self) -> str:
        """Return the URL without its user name, password and query, which may be secret."""
        parts = urlsplit(self.url)
        host = parts.netloc.rpartition("@")[2]
        return f"{parts.scheme}://{host}{parts.path}" if self.url else "the provider's own endpoint"

    @property
    def official(self) -> bool:
        """Whether the URL is on the provider's own host."""
        return not self.url or _is_hosted_by(self.url, self.provider)

    @property
    def local(self) -> bool:
        """Whether the URL is on this machine."""
        return bool(LOOPBACK.fullmatch(str(self)))

    @property
    def is_ollama(self) -> bool:
        """Whether the server is Ollama, by its name or by its usual port."""
        return self.provider == OLLAMA or urlsplit(self.url).port == urlsplit(OLLAMA.url).port

    @property
    def uses_login(self) -> bool:
        """Whether the SDK is to find the user's cloud credentials, for lack of a key."""
        return self.provider.is_cloud and self.may_authenticate and not self.key

    @cached_property
    def operator(self) -> Provider:
        """The provider that answers. `openai:` with OpenRouter's URL, for example, is OpenRouter."""
        compatible = (each for each in PROVIDERS.values() if each.api in (Api.COMPATIBLE, Api.PLAIN_CHAT))
        hosts = (each for each in compatible if self.provider == OPENAI and _is_hosted_by(self.url, each))
        return next(hosts, self.provider)


def resolve_endpoint(provider: Provider, config: Config) -> Endpoint:
    """Find a provider's URL and key. `--base-url` applies only to the main model's provider."""
    main, may_authenticate = choose_model(config), True
    if config.base_url and main and main.provider == provider:
        url, may_authenticate = _validate_url(config.base_url, "--base-url"), config.send_key
    elif url := read_variable(provider.url_variable):
        url = _validate_url(url, provider.url_variable)
    else:  # A repository can name a model, and its commands could listen on a default port of this machine.
        url, may_authenticate = provider.url, not provider.url.startswith("http:")
    if provider == ANTHROPIC:
        base, mark, query = url.partition("?")
        url = base.rstrip("/").removesuffix("/v1") + mark + query
    variable = provider.key_variable() if may_authenticate else None
    if provider == VERTEX and read_variable("GOOGLE_CLOUD_PROJECT", "GOOGLE_APPLICATION_CREDENTIALS"):
        variable = None  # The key is then meant for the Gemini API.
    return Endpoint(provider, url, variable, read_variable(variable) if variable else "", may_authenticate)


def find_endpoint_problem(endpoint: Endpoint) -> str | None:
    """Explain why no request to the endpoint can work, or return None if one may."""
    provider = endpoint.provider
    if not endpoint.url and provider.api not in (Api.BEDROCK, Api.VERTEX):
        return f"{provider.url_variable} is not set. Set it to the server's URL, or give --base-url."
    needs_extra = provider != AZURE or endpoint.uses_login
    if provider.extra and needs_extra and not _is_installed(_PACKAGE_OF_EXTRA[provider.extra]):
        extras = [name for name, package in _PACKAGE_OF_EXTRA.items() if _is_installed(package)]
        origin = distribution("wf-bot").read_text("direct_url.json")
        command = format_install_command([*extras, provider.extra], origin)
        return f"it needs {_PACKAGE_OF_EXTRA[provider.extra]}. Install wf-bot with that extra: `{command}`."
    if endpoint.official and not endpoint.key and not provider.is_cloud:
        return f"{provider.key_variables[0]} is not set. Set it, or use --base-url for a local server."
    if not (endpoint.key.isascii() and endpoint.key.isprintable()):
        return f"{endpoint.key_variable} holds a line break or a character that no key has. Set it again."
    return None


def format_install_command(extras: Iterable[str], direct_url: str | None) -> str:
    """Return the command that installs wf-bot with extras, from where it came. It is on no package index."""
    origin = json.loads(direct_url or "{}")
    source = origin.get("url", "git+https://github.com/OWNER/wf-bot")
    if checkout := origin.get("vcs_info"):
        source = f"{checkout['vcs']}+{source}@{checkout['commit_id']}"
    requirement = f"wf-bot[{','.join(sorted(extras))}] @ {source}"
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return f"uv tool install --force --python {python} {shlex.quote(requirement)}"


def _is_hosted_by(url: str, provider: Provider) -> bool:
    host = urlsplit(provider.url).hostname
    return provider.url.startswith("https:") and f".{urlsplit(url).hostname}".endswith(f".{host}")


def _is_installed(package: str) -> bool:
    try:
        return bool(version(package))
    except PackageNotFoundError:
        return False


def _validate_url(url: str, origin: str) -> str:
    url = url.strip().rstrip("/")
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return url
    except ValueError:
        pass
    raise Refused(f"{origin} is not an http or https URL, such as http://localhost:11434/v1.")
