"""Chooses which ignored files and submodules of the user's checkout a folder needs, and puts them there."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from bot.core.ids import digest
from bot.git.repo import Repo
from bot.sandbox.ignored import copies
from bot.sandbox.ignored.classify import is_environment, is_venv, may_use
from bot.workspace.git_folder import GitFolder

_MAX_COPIED_BYTES_WITH_OVERLAYS = 1 << 26
_PYTHON_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")


async def select_needed(
    repo: Repo, folder: Path, offered: Iterable[str], submodules: Iterable[str]
) -> list[str]:
    """Return the submodules that the folder lacks, and the offered paths that it lacks and would ignore.

    A path that the folder would not ignore is left out, since it could end up in a commit.
    """
    lacking = [path for path in offered if _lacks(folder, path)]
    if work := GitFolder.at(repo, folder):
        asked = [f"{path}/" if (repo.root / path).is_dir() else path for path in lacking]
        ignored = {path.removesuffix("/") for path in await work.filter_ignored(asked)}
        lacking = [path for path in lacking if path in ignored or _ignores_itself(repo.root / path)]
    return lacking + [path for path in submodules if (folder / path).is_dir() and _lacks(folder, path)]


def select_usable(root: Path, ignored: Iterable[str], *, agent: bool) -> list[str]:
    """Return those of the checkout's ignored paths that a command may use.

    A link is followed only to an environment, since an agent in the checkout could have made it.
    """
    # Of an environment that ignores itself, git lists the parts.
    whole = dict.fromkeys(
        folder if (folder := path.rpartition("/")[0]) and _ignores_itself(root / folder) else path
        for path in ignored
    )
    paths = (path for path in whole if may_use(root / path, agent=agent) and (root / path).exists())
    return [path for path in paths if not (root / path).is_symlink() or is_environment(root / path)]


def _ignores_itself(path: Path) -> bool:
    """Tell whether this is a venv with its own `.gitignore` of `*`, as uv and virtualenv write."""
    rules = path / ".gitignore"
    return is_venv(path) and rules.is_file() and b"*" in rules.read_bytes().splitlines()


def _lacks(folder: Path, path: str) -> bool:
    """Tell whether the path is missing or empty in the folder, with no symbolic link on the way."""
    place = folder / path
    if place.resolve() != place or not place.parent.is_dir():
        return False
    return not any(place.iterdir()) if place.is_dir() else not place.exists()


def copy_in(root: Path, folder: Path, paths: Iterable[str], *, overlays: bool, setup: bool) -> Iterator[str]:
    """Copy the paths that are cheap to copy into the folder, and yield the rest for bubblewrap to mount.

    A copy is better because build scripts remove their output folders, which fails on a mount point.
    """
    for path in paths:
        source = (root / path).resolve()
        if is_environment(source):
            # Without an overlay, bundlers need to write to node_modules, but Python does without.
            copied = not overlays and (setup or (not is_venv(source) and copies.is_small_enough(source)))
        else:
            copied = copies.is_small_enough(
                source, _MAX_COPIED_BYTES_WITH_OVERLAYS if overlays else copies.MAX_COPIED_BYTES
            )
        if copied:
            copies.copy(source, folder / path)
        else:
            yield path


def copy_and_relocate(root: Path, folder: Path, paths: Iterable[str], moves: Mapping[Path, Path]) -> None:
    """Copy or link the paths into the folder, and point copied environments at their new place.

    This is needed without bubblewrap, where the folder does not appear at the checkout's path.
    """
    for path in paths:
        source = (root / path).resolve()
        if is_environment(source) or copies.is_small_enough(source):
            copies.copy(source, folder / path)
        else:
            copies.link_into(source, folder / path)
        if is_environment(source):
            copies.relocate(folder / path, {**moves, source: folder / path})


def find_outside_venvs(root: Path, env: Mapping[str, str], private: Path) -> dict[Path, Path]:
    """Map each active virtual environment outside the checkout to a place for its copy."""
    folders = [Path(entry).parent for entry in env.get("PATH", "").split(os.pathsep)]
    folders += [Path(env[name]) for name in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT") if name in env]
    venvs = (path for path in folders if path.is_absolute() and is_venv(path))
    return {venv: private / digest(os.fsencode(venv)) for venv in venvs if not venv.is_relative_to(root)}


def redirect_environment(env: Mapping[str, str], folder: Path, moves: Mapping[Path, Path]) -> dict[str, str]:
    """Return the environment variables with `moves` applied, and the folder first on PYTHONPATH."""

    def redirect(path: re.Match[str]) -> str:
        there = copies.replace_paths(path[0], moves)
        return there if there != path[0] and os.path.lexists(there) else path[0]

    result = {name: re.sub(r"[^:]+", redirect, value) for name, value in env.items()}
    if any((folder / name).is_file() for name in _PYTHON_MANIFESTS):
        src_layout = (folder / "src").is_dir() and not (folder / "src/__init__.py").exists()
        first = folder / "src" if src_layout else folder
        result["PYTHONPATH"] = os.pathsep.join(filter(None, (str(first), result.get("PYTHONPATH"))))
    return result
