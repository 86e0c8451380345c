"""Finds the repository that a folder is in, and where our state for it lives."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from git import GitCommandError
from platformdirs import user_cache_path

from bot.core.errors import Refused
from bot.core.ids import digest
from bot.git.processes import IsolatedGit, git_environment

OLDEST_GIT = (2, 34)
"""The version in Ubuntu 22.04."""
_CONFIG_VARIABLES = ("GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_")


@dataclass(frozen=True)
class Location:
    """The folders of a repository, and those where wf-bot keeps its state and cache for it."""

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
    """Find the repository that holds a folder, without creating anything. Blocks while git runs."""
    folder = Path(folder).resolve()
    if not folder.is_dir():
        raise Refused(f"{folder} is not a folder")
    # CI jobs often grant safe.directory this way. Later calls name the git directory, and so need no grant.
    config = {name: value for name, value in os.environ.items() if name.startswith(_CONFIG_VARIABLES)}
    _require_recent_git()
    answer = _discover(folder, git_environment() | config)
    if answer is None:
        return locate_plain_folder(folder)
    *paths, object_format = answer
    if len(paths) != 3:
        raise Refused(f"the path of {str(folder)!r} or of its repository holds a line break; rename it")
    root, common, own = ((folder / path).resolve() for path in paths)
    return Location(root, common, common / "wf-bot", _cache_dir(common), own != common, own, object_format)


def locate_plain_folder(folder: Path) -> Location:
    """Return the location of a folder that is no repository."""
    cache = _cache_dir(folder)
    return Location(folder, None, cache / "state", cache, linked=False)


def _require_recent_git() -> None:
    if not shutil.which("git"):
        raise Refused("git is not installed, or not on PATH")
    try:
        version = IsolatedGit(Path(os.sep), git_environment()).version_info
    except GitCommandError as error:
        raise Refused(f"git does not start: {error.stderr.strip()}") from None
    if version < OLDEST_GIT:
        found, oldest = (".".join(map(str, numbers)) for numbers in (version, OLDEST_GIT))
        raise Refused(f"git {found} is too old. Install {oldest} or later.")


def _discover(folder: Path, env: Mapping[str, str]) -> list[str] | None:
    """Return the root, common directory, git directory and object format, or None outside a repository.

    GitPython's `Repo` would search by itself, and ignore safe.directory and GIT_CEILING_DIRECTORIES.
    """
    options = ("--show-toplevel", "--git-common-dir", "--git-dir", "--show-object-format")
    git = IsolatedGit(folder, env)
    status, output, stderr = git.rev_parse(*options, with_extended_output=True, with_exceptions=False)
    if status == 0:
        return str(output).split("\n")
    if "not a git repository (or any" in stderr:
        return None
    raise Refused(f"{folder} is not a checkout that git can use: {stderr}")


def _cache_dir(folder: Path) -> Path:
    return user_cache_path("wf-bot").resolve() / digest(os.fsencode(folder))
