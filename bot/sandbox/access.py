"""Which parts of the machine a command may read, in either sandbox."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from bot.core.secrets.patterns import CLOUD_LOGIN_PATHS, may_be_secret
from bot.git.repo import Repo
from bot.sandbox import git_access
from bot.sandbox.ignored.classify import is_dot_secret
from bot.sandbox.toolchains import Toolchains

TEMPORARY = (Path("/tmp"), Path("/var/tmp"))
NEEDED_FROM_RUN = (Path("/etc/resolv.conf"), Path("/run/current-system"))
_SYSTEM = """
    /usr /bin /sbin /lib /lib32 /lib64 /etc /opt /nix/store /snap /sys
    /System /Library /Applications /private/var/db /private/var/select
"""
_SYSTEM_SECRETS = """
    /etc/shadow /etc/gshadow /etc/ssh /etc/ssl/private /etc/kubernetes
    /Library/Keychains /System/Volumes/Data
"""


def list_system_folders(*, unreviewed: bool) -> list[Path]:
    """List the readable system folders: the operating system's for unreviewed code, or else all of `/`."""
    return [Path(name) for name in _SYSTEM.split() if os.path.lexists(name)] if unreviewed else [Path("/")]


def list_hidden_paths(repo: Repo, settings: git_access.GitSettings | None) -> list[Path]:
    """List the paths that no command may read: wf-bot's state, git's settings, keys, other repositories."""
    others = [path for path in repo.others if os.access(path, os.F_OK)]
    ours = [repo.location.cache_dir.parent, *filter(None, [repo.location.common_dir])]
    logins = [Path(os.path.realpath(path)) for name in CLOUD_LOGIN_PATHS if (path := os.environ.get(name))]
    logins = [path for path in logins if not (path.is_char_device() or repo.root.is_relative_to(path))]
    return [
        *ours,
        *others,
        *logins,
        *map(Path, _SYSTEM_SECRETS.split()),
        *(settings.files if settings else ()),
    ]


def find_credentials(folder: Path) -> list[Path]:
    """List the entries at the top of a toolchain or an environment that may hold a credential."""
    if not (folder.is_dir() and os.access(folder, os.R_OK)):
        return []
    suspects = (child for child in folder.iterdir() if child.name.startswith((".", "credentials", "pip.")))
    return [child for child in suspects if may_be_secret(child.name)]


def find_paths_in_variables(values: Iterable[str]) -> list[Path]:
    """Return the absolute paths in the values of environment variables."""
    entries = (entry for value in values for entry in value.removeprefix("unix://").split(os.pathsep))
    return [Path(entry) for entry in entries if entry.startswith("/")]


def find_paths_in_command(command: str, toolchains: Toolchains) -> Iterator[Path]:
    """Yield the absolute paths in the user's command, and each named program's installation."""
    expanded = re.sub(r"(?<![^\s=])~(?=/)|\$HOME\b|\$\{HOME\}", lambda _: str(Path.home()), command)
    for path in map(Path, re.findall(r"(?<![^\s='\"])/[^\s'\";|&<>()]+", expanded)):
        if path.parent.name == "bin":
            yield from toolchains.find_installations(path.parent)
        # The command may be a stranger's, and a home folder keeps its tokens under hidden names.
        real = os.path.realpath(path)
        if not (real.startswith(f"{Path.home().resolve()}/.") or any(map(is_dot_secret, path.parts))):
            yield path
