"""Which parts of the machine a command may read, in either sandbox."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from bot.core.secret_patterns import may_be_secret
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


def system_folders(*, agent: bool) -> list[Path]:
    """An agent reads the operating system's folders, and the user's commands the whole machine."""
    return [Path(name) for name in _SYSTEM.split() if os.path.lexists(name)] if agent else [Path("/")]


def always_hidden(repo: Repo, settings: git_access.GitSettings | None) -> list[Path]:
    """Our own state, git's settings and the system's keys."""
    ours = [repo.location.cache_dir.parent, *filter(None, [repo.location.common_dir])]
    return [*ours, *map(Path, _SYSTEM_SECRETS.split()), *(settings.files if settings else ())]


def credentials_in(folder: Path) -> list[Path]:
    """The entries at the top of a toolchain or an environment that may hold a credential."""
    if not (folder.is_dir() and os.access(folder, os.R_OK)):
        return []
    suspects = (child for child in folder.iterdir() if child.name.startswith((".", "credentials", "pip.")))
    return [child for child in suspects if may_be_secret(child.name)]


def paths_in_variables(values: Iterable[str]) -> list[Path]:
    """The paths in the variables that the user hands over."""
    entries = (entry for value in values for entry in value.removeprefix("unix://").split(os.pathsep))
    return [Path(entry) for entry in entries if entry.startswith("/")]


def paths_in_command(command: str, toolchains: Toolchains) -> Iterator[Path]:
    """The absolute paths that the user's command names, with the installation of each program among them."""
    expanded = re.sub(r"(?<![^\s=])~(?=/)|\$HOME\b|\$\{HOME\}", lambda _: str(Path.home()), command)
    for path in map(Path, re.findall(r"(?<![^\s='\"])/[^\s'\";|&<>()]+", expanded)):
        if path.parent.name == "bin":
            yield from toolchains.behind(path.parent)
        # The command may be a stranger's, and a home folder keeps its tokens under hidden names.
        real = os.path.realpath(path)
        if not (real.startswith(f"{Path.home().resolve()}/.") or any(map(is_dot_secret, path.parts))):
            yield path
