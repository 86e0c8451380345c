"""Finds the repository that a folder is in, and where our state for it lives."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from bot.core.errors import Refused
from bot.core.ids import digest
from bot.git.environment import git_environment

OLDEST_GIT = (2, 34)
"""That of Ubuntu 22.04, and the oldest that is tested."""
_GRANTS = ("GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_")


@dataclass(frozen=True)
class Location:
    root: Path
    common_dir: Path | None
    """None for a plain folder."""
    state_dir: Path
    cache_dir: Path
    linked: bool
    """Whether `root` is a linked worktree."""
    git_dir: Path | None = None
    object_format: str = "sha1"


def locate(folder: Path | str) -> Location:
    """Creates nothing."""
    folder = Path(folder).resolve()
    if not folder.is_dir():
        raise Refused(f"{folder} is not a folder")
    _require_recent_git()
    answer = _ask(folder, "--show-toplevel", "--git-common-dir", "--git-dir", "--show-object-format")
    if answer is None:
        cache = _cache_dir(folder)
        return Location(folder, None, cache / "state", cache, linked=False)
    *paths, object_format = answer
    if len(paths) != 3:
        raise Refused(f"the path of {str(folder)!r} or of its repository holds a line break; rename it")
    root, common, own = ((folder / path).resolve() for path in paths)
    return Location(root, common, common / "wf-bot", _cache_dir(common), own != common, own, object_format)


def _require_recent_git() -> None:
    try:
        done = subprocess.run(["git", "version"], env=git_environment(), capture_output=True, text=True)
    except FileNotFoundError:
        raise Refused("git is not installed, or not on PATH") from None
    found = re.findall(r"\d+", done.stdout)[:3]
    if tuple(map(int, found)) < OLDEST_GIT:
        oldest = ".".join(map(str, OLDEST_GIT))
        raise Refused(f"git {'.'.join(found)} is too old. Install {oldest} or later.")


def _ask(folder: Path, *questions: str) -> list[str] | None:
    # CI jobs often grant safe.directory this way. Later calls name the git directory, and so need no grant.
    env = git_environment() | {name: os.environ[name] for name in os.environ if name.startswith(_GRANTS)}
    done = subprocess.run(["git", "rev-parse", *questions], cwd=folder, env=env, capture_output=True)
    if done.returncode == 0:
        return os.fsdecode(done.stdout).removesuffix("\n").split("\n")
    complaint = done.stderr.decode(errors="replace").strip()
    if "not a git repository (or any" in complaint:
        return None
    raise Refused(f"{folder} is not a checkout that git can use: {complaint}")


def _cache_dir(folder: Path) -> Path:
    return user_cache_path("wf-bot").resolve() / digest(os.fsencode(folder))
