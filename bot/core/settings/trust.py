"""Limits what the settings of a repository may do unless the user trusts that repository."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from string import Template
from typing import Any

from bot.core.secrets.redaction import clean_environment
from bot.core.settings.config import Config

# Stricter than a URL parser, so that no two parsers can disagree on the host.
LOOPBACK = re.compile(r"https?://(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?(/[\w./-]*)?", re.I | re.ASCII)
NEED_TRUST = {
    "unsandboxed_shell": "let agents run commands outside the sandbox",
    "no_sandbox": "let code that a model wrote run outside the sandbox",
    "debug_log": "write to a file of the repository's choice",
}


def is_trusted(trusted: Iterable[str], checkout: Path) -> bool:
    """Tell whether the checkout is inside a trusted folder.

    Relative folders are ignored, or `.` would trust wherever the user happens to be.
    """
    folders = (Path(os.path.expanduser(folder)) for folder in trusted)  # noqa: PTH111  It never raises.
    return any(folder.is_absolute() and checkout.is_relative_to(folder.resolve()) for folder in folders)


def find_violations(theirs: Mapping[str, Any], own: Config) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield the keys of each repository setting that needs trust, and what it would do.

    `theirs` are the repository's settings, and `own` the user's.
    """
    url = theirs.get("base_url")
    if url and url != own.base_url and not LOOPBACK.fullmatch(url.strip()):
        yield ("base_url",), "base_url would send your code and key to another machine"
    if theirs.get("model") and own.base_url and not own.model and url in (None, own.base_url):
        yield ("model",), "without --model, model would choose which of your keys goes to your base_url"
    for name, effect in NEED_TRUST.items():
        if theirs.get(name) and theirs[name] != getattr(own, name):
            yield (name,), f"{name} would {effect}"
    for name in theirs.get("pass_env", ()):
        if name in os.environ and name not in own.pass_env:
            yield ("pass_env",), f"pass_env would hand your {name} to the checks"
    withheld = os.environ.keys() - clean_environment(own.pass_env).keys()
    for label, server in theirs.get("mcp_servers", {}).items():
        for part, values in ("env", server.env), ("headers", server.headers):
            named = {name for value in values.values() for name in Template(value).get_identifiers()}
            if label not in own.mcp_servers and (secrets := sorted(named & withheld)):
                yield ("mcp_servers", label, part), f"the MCP server {label} would get your {secrets[0]}"


def restrict_settings(theirs: Mapping[str, Any], own: Config) -> dict[str, Any]:
    """Narrow a repository's settings so that they can neither reach a key nor raise the user's caps."""
    kept = {
        name: value
        for name, value in theirs.items()
        if name not in ("send_key", "pass_env", "keep_default_budget")
    }
    if kept.get("base_url") not in (None, own.base_url):
        # The repository's own checks and servers can listen on a loopback port.
        kept["send_key"] = False
    elif own.base_url:
        # Another provider's key would go to the user's endpoint.
        kept.pop("model", None)
    for name in "budget", "max_cost", "default_budget":
        if name in kept and (cap := getattr(own, name)):
            kept[name] = min(kept[name], cap)
    if kept.keys() & {"budget", "max_cost", "default_budget"} and not (own.budget or own.max_cost):
        # Any limit replaces the default budget, which must hold as well.
        if own.default_budget:
            kept["budget"] = min(
                filter(None, (kept.get("budget"), kept.get("default_budget"), own.default_budget))
            )
        else:
            kept["keep_default_budget"] = True
    if servers := kept.get("mcp_servers"):
        new = {label: server for label, server in servers.items() if label not in own.mcp_servers}
        kept["mcp_servers"] = {label: replace(server, sandboxed=True) for label, server in new.items()}
    return kept
