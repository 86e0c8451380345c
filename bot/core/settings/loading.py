"""Works out the settings: a flag, a `WF_BOT_*` variable, the repository's file, the user's, the default."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, get_origin

import msgspec

from bot.core.documents import Document, build_schema, load_yaml, read_text
from bot.core.errors import Refused
from bot.core.library import FOLDER, user_folder
from bot.core.settings import trust
from bot.core.settings.config import Config

CONFIG_FILE_NAMES = ("config.yml", "config.yaml")
MULTIPLES = {"": 1, "k": 1_000, "m": 1_000_000}
BUDGETS = ("budget", "default_budget")
# The names that Qwen Code's scripts and their users know, with our prefix.
ALIASES = {"stall_seconds": "WF_BOT_WORKFLOW_STALL_SECONDS", "max_agents": "WF_BOT_MAX_WORKFLOW_AGENTS"}

Settings = dict[str, Any]


@dataclass(frozen=True)
class _ConfigFile:
    document: Document = field(default_factory=lambda: Document("", {}, None))
    settings: Settings = field(default_factory=dict)
    """Only the settings that the file names."""


def load_config(root: Path, flags: Mapping[str, object], *, may_trust: bool = True) -> Config:
    """Combine flags, environment variables, the repository's file and the user's file into a Config.

    `flags` are by field name; those that are None or () were not given. Where `root` is only a copy of the
    repository's files, `flags["folder"]` is the checkout. Without `may_trust`, no trusted folder covers it.
    """
    given = _read_flags_and_variables(flags)
    users = _read_config_file(find_config_file(user_folder())).settings
    file = _read_config_file(find_config_file(root / FOLDER), root)
    theirs = {name: value for name, value in file.settings.items() if name not in given}
    checkout = Path(str(flags.get("folder") or root)).resolve()
    if "trusted" in file.settings:
        raise Refused(
            f"{file.document.origin}:{file.document.line('trusted')}: a repository cannot trust itself. "
            f"Move `trusted` to {user_folder() / CONFIG_FILE_NAMES[0]}."
        )
    trusted = (*users.get("trusted", ()), *given.get("trusted", ()))
    if not (may_trust and trust.is_trusted(trusted, checkout)):
        own = Config(**users | given)
        if problem := next(trust.find_violations(theirs, own), None):
            keys, what = problem
            advice = (
                f"add `trusted: {checkout}` to {user_folder() / CONFIG_FILE_NAMES[0]}, "
                "or set WF_BOT_TRUSTED to that folder"
                if may_trust
                else "clone it into a trusted folder, and list that folder"
            )
            raise Refused(
                f"{file.document.origin}:{file.document.line(*keys)}: {what}, and a repository's settings "
                f"may be a stranger's. If you trust this one, {advice}."
            )
        theirs = trust.restrict_settings(theirs, own)
    settings = _merge_settings(users, theirs) | given
    if not (settings.get("budget") or settings.get("max_cost")):
        settings["budget"] = settings.get("default_budget")
    return Config(**settings)


def find_config_file(folder: Path) -> Path | None:
    """Return the folder's config.yml or config.yaml, in any letter case. Refuse a folder that has two."""
    found = [
        path for path in sorted(folder.glob("*")) if path.name.lower() in CONFIG_FILE_NAMES and path.exists()
    ]
    if len(found) > 1:
        raise Refused(f"{folder} has both {found[-1].name} and {found[0].name}. Keep one.")
    return found[0] if found else None


def parse_token_count(text: str, origin: str) -> int:
    """Parse a number of tokens such as `500k`. `origin` names its source in the error message."""
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([km]?)", re.sub(r"[,_](?=\d{3})", "", text.strip().lower())):
        return round(float(match[1]) * MULTIPLES[match[2]])
    raise Refused(f'{origin}: "{text}" is not a number of tokens, such as 200000, 500k or 2m.')


def _merge_settings(lower: Settings, upper: Settings) -> Settings:
    """Lay `upper` over `lower`. Servers and policies are merged by name, and other values replaced."""
    tables = (name for name in lower.keys() & upper.keys() if isinstance(upper[name], dict))
    return lower | upper | {name: lower[name] | upper[name] for name in tables}


def _read_config_file(path: Path | None, root: Path | None = None) -> _ConfigFile:
    if path is None:
        return _ConfigFile()
    loaded = load_yaml(read_text(path), str(path.relative_to(root) if root else path))
    document = Document(loaded.origin, loaded.normalize_keys(build_schema(Config)), loaded.node)
    for name in BUDGETS:
        if isinstance(document.data, dict) and isinstance(text := document.data.get(name), str):
            document.data[name] = parse_token_count(text, f"{document.origin}:{document.line(name)}")
    config = document.parse(Config)
    for label, server in config.mcp_servers.items():
        if bool(server.command) == bool(server.url):
            where = f"{document.origin}:{document.line('mcp_servers', label)}"
            raise Refused(f"{where}: the MCP server {label} needs either a command or a url.")
    return _ConfigFile(document, {name: getattr(config, name) for name in document.data})


def _read_flags_and_variables(flags: Mapping[str, object]) -> Settings:
    """Return the settings given by a flag or, failing that, by an environment variable."""
    given = {}
    for setting in fields(Config):
        name = setting.name
        variables = [f"WF_BOT_{name.upper()}", ALIASES.get(name, "")]
        if (flag := flags.get(name)) not in (None, ()):
            given[name] = _parse_setting(flag, name, setting.type, "--" + name.replace("_", "-"))
        elif variable := next(filter(os.environ.get, variables), None):
            given[name] = _parse_setting(os.environ[variable], name, setting.type, variable)
    return given


def _parse_setting(value: object, name: str, type_: Any, origin: str) -> object:
    if name in BUDGETS:
        value = parse_token_count(str(value), origin)
    elif get_origin(type_) is tuple and isinstance(value, str):
        value = [line.strip() for line in value.splitlines() if line.strip()]
    elif get_origin(type_) is dict and isinstance(value, str):
        return getattr(Document(origin, {name: load_yaml(value, origin).data}, None).parse(Config), name)
    try:
        return msgspec.convert(value, type_, strict=False)
    except msgspec.ValidationError as error:
        raise Refused(f'{origin}: "{value}" is not valid. {error}.') from error
