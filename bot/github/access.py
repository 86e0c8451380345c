"""Finds the GitHub API, the repository and the token to use."""

import asyncio
import os
import re
import subprocess
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from bot.core.errors import Refused
from bot.core.secrets.redaction import clean_environment, is_safe_for_token, register_secret

REMOTE = re.compile(
    r"(?:(?P<scheme>[a-z+]+)://)?(?:[^/]*@)?(?P<host>[\w.-]+)(?(scheme)(?P<port>:\d+)?/|:/?)"
    r"(?:.*/)?(?P<repository>[\w.-]+/[\w.-]+?)(?:\.git)?/*",
    re.IGNORECASE,
)
PUBLIC_API = "https://api.github.com"
GITHUB_HOST = re.compile(r"github\.com|[\w.-]+\.ghe\.com")
UNSUPPORTED = {"gitlab": "GitLab", "bitbucket": "Bitbucket", "azure": "Azure DevOps"}
"""The services that are not supported, by a word in their host names."""


@dataclass(frozen=True)
class Access:
    """The API's address, the repository as OWNER/NAME, and the token for them."""

    api_url: str
    repository: str
    token: str = field(repr=False)
    renewal_advice: str = field(default="Put a new one in GITHUB_TOKEN.", compare=False)
    """Tells the user how to replace the token, in the place that it came from."""


async def find_access(origin: str | None) -> Access:
    """Find the API, repository and token in the environment, or else from the URL of `origin`."""
    remote = REMOTE.fullmatch(origin or "")
    repository = _read_variable("GITHUB_REPOSITORY") or (remote["repository"] if remote else "")
    if not repository:
        raise Refused("No `origin` remote names a repository on GitHub. Set GITHUB_REPOSITORY=OWNER/NAME.")
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", repository):
        raise Refused(f"GITHUB_REPOSITORY is {repository!r}, but must be OWNER/NAME.")
    api_url = _api_from_environment() or (_api_for_remote(remote) if remote else _default_api())
    return await _add_token(api_url, repository)


async def find_own_access(origin: str | None) -> Access:
    """Find the API and token for the repository at this URL, whatever GITHUB_REPOSITORY says."""
    if not (origin and (remote := REMOTE.fullmatch(origin))):
        raise Refused("It has no URL or `origin` that names a repository on GitHub.")
    is_alias = not origin.lower().startswith("http") and "." not in remote["host"]
    is_default = is_on_default_host(origin) or (is_alias and _api_from_environment())
    api_url = (_api_from_environment() or _default_api()) if is_default else _api_for_remote(remote)
    return await _add_token(api_url, remote["repository"])


async def find_default_access() -> Access:
    """Find the API and token for names such as OWNER/NAME. The result names no repository."""
    return await _add_token(_api_from_environment() or _default_api(), "")


def is_on_default_host(url: str) -> bool:
    """Tell whether a git URL is on the server that names such as OWNER/NAME refer to."""
    if not (remote := REMOTE.fullmatch(url)):
        return False
    host = web_host(_api_from_environment() or _default_api())
    if (remote["scheme"] or "").lower() in ("http", "https"):
        return host == f"{remote['host']}{remote['port'] or ''}".lower()
    return host.partition(":")[0] == remote["host"].lower()


async def _add_token(api_url: str, repository: str) -> Access:
    host = web_host(api_url)
    variables = _token_variables(host)
    if variable := next(filter(_read_variable, variables), None):
        token, advice = _read_variable(variable), f"Put a new one in {variable}."
    else:
        token = await asyncio.to_thread(_ask_gh_for_token, host)
        advice = f"Run `{_format_login_command(host)}` to get a new one."
    if not token:
        raise Refused(_explain_no_token(host, variables))
    register_secret(token)
    if not re.fullmatch(r"[!-~]+", token):
        raise Refused("The GitHub token holds a space or a character that no token has. Copy it again.")
    return Access(api_url, repository, token, advice)


def web_host(api_url: str) -> str:
    """Return the host, with any port, that serves the repositories of an API."""
    host = urlsplit(api_url).netloc.lower()
    bare = host.removeprefix("api.")
    return bare if GITHUB_HOST.fullmatch(bare) else host


def _read_variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _api_from_environment() -> str:
    url = _read_variable("GITHUB_API_URL").rstrip("/")
    if url and not re.match(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?(/|$)", url):
        raise Refused(f"GITHUB_API_URL must be a URL such as {PUBLIC_API}, with no user name.")
    if not is_safe_for_token(url):
        raise Refused(f"GITHUB_API_URL, {url}, would carry the token unencrypted. It must use https.")
    return url


def _default_api() -> str:
    """Return the API to use without an `origin`: that of GH_HOST, as for `gh`, or of github.com."""
    return _api_for_host(_read_variable("GH_HOST").lower() or "github.com")


def _api_for_host(host: str) -> str:
    return f"https://api.{host}" if GITHUB_HOST.fullmatch(host) else f"https://{host}/api/v3"


def _api_for_remote(remote: re.Match[str]) -> str:
    host, scheme = remote["host"].lower(), (remote["scheme"] or "").lower()
    if host in ("github.com", "www.github.com", "ssh.github.com"):
        return PUBLIC_API
    if scheme in ("http", "https") and not GITHUB_HOST.fullmatch(host):
        url = f"{scheme}://{host}{remote['port'] or ''}/api/v3"
        return url if is_safe_for_token(url) else _api_for_host(host)
    if "." not in host or host.startswith("github.com"):
        raise Refused(f"The host of `origin`, {host}, looks like an SSH alias. Set GITHUB_API_URL.")
    return _api_for_host(host)


def _token_variables(host: str) -> tuple[str, ...]:
    """List the variables that may hold the token for a host. None is for a host that only `origin` names."""
    general, enterprise = ("GITHUB_TOKEN", "GH_TOKEN"), ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
    named = web_host(_read_variable("GITHUB_API_URL"))
    if GITHUB_HOST.fullmatch(host) and named in ("", host):
        return general
    if host == named:
        # In a workflow, GITHUB_TOKEN is from the server that runs it. Elsewhere it may be for github.com.
        return general + enterprise if _read_variable("GITHUB_ACTIONS") else enterprise + general
    return enterprise if _read_variable("GH_HOST").lower() == host else ()


def _format_login_command(host: str) -> str:
    return "gh auth login" if host == "github.com" else f"gh auth login --hostname {host}"


def _explain_no_token(host: str, variables: tuple[str, ...]) -> str:
    login = _format_login_command(host)
    if variables:
        variable = "GITHUB_TOKEN" if "GITHUB_TOKEN" in variables else variables[0]
        return f"There is no token for {host}. Set {variable}, or run `{login}`."
    if services := [name for word, name in UNSUPPORTED.items() if word in re.split(r"\W", host)]:
        return f"`origin` is on {services[0]} ({host}), which is not supported yet."
    return (
        f"`origin` is on {host}, and no token is known to be for that host. If it is a GitHub Enterprise "
        f"Server, set GH_HOST={host} and GH_ENTERPRISE_TOKEN, or run `{login}`. GitLab is not supported yet."
    )


def _ask_gh_for_token(host: str) -> str:
    """Ask `gh` for its login at a host. It gets no token variables, which it would give out for any host."""
    command = ["gh", "auth", "token", "--hostname", host]
    env = clean_environment(["DBUS_SESSION_BUS_ADDRESS"])  # It reaches the system's keyring that way.
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env=env, timeout=30, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode().strip()
