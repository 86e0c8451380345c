"""Lends a folder what only the user's checkout has: environments, built files and submodules."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from bot.core.ids import digest
from bot.git.repo import Repo
from bot.sandbox.ignored import copies
from bot.sandbox.ignored.classify import is_environment, is_offered, is_venv
from bot.workspace.git_folder import GitFolder

_MOST_COPIED_FOR_CHOICE = 1 << 26
_PYTHON_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")


async def wanted(repo: Repo, folder: Path, offered: Iterable[str], submodules: Iterable[str]) -> list[str]:
    """What the folder lacks and would ignore, so that no loan can enter a change."""
    lacking = [path for path in offered if _lacks(folder, path)]
    if work := GitFolder.at(repo, folder):
        asked = [f"{path}/" if (repo.root / path).is_dir() else path for path in lacking]
        ignored = {path.removesuffix("/") for path in await work.ignoring(asked)}
        lacking = [path for path in lacking if path in ignored or _ignores_itself(repo.root / path)]
    return lacking + [path for path in submodules if (folder / path).is_dir() and _lacks(folder, path)]


def offered(root: Path, ignored: Iterable[str], *, agent: bool) -> list[str]:
    """A link is followed only to an environment, since an agent in the checkout could have made it."""
    # Of an environment that ignores itself, git lists the parts.
    whole = dict.fromkeys(
        folder if (folder := path.rpartition("/")[0]) and _ignores_itself(root / folder) else path
        for path in ignored
    )
    paths = (path for path in whole if is_offered(root / path, agent=agent) and (root / path).exists())
    return [path for path in paths if not (root / path).is_symlink() or is_environment(root / path)]


def _ignores_itself(path: Path) -> bool:
    """uv, virtualenv and Python 3.13 put the rule inside the environment, so it comes with the loan."""
    rules = path / ".gitignore"
    return is_venv(path) and rules.is_file() and b"*" in rules.read_bytes().splitlines()


def _lacks(folder: Path, path: str) -> bool:
    place = folder / path
    if place.resolve() != place or not place.parent.is_dir():
        return False
    return not any(place.iterdir()) if place.is_dir() else not place.exists()


def copy_in(root: Path, folder: Path, paths: Iterable[str], *, overlays: bool, setup: bool) -> Iterator[str]:
    """For bubblewrap; yields the paths to mount instead. A copy is better where it is cheap, because build
    scripts remove their output folders, and a mount point cannot be removed."""
    for path in paths:
        source = (root / path).resolve()
        if is_environment(source):
            # Without an overlay, bundlers need to write to node_modules, but Python does without.
            copied = not overlays and (setup or (not is_venv(source) and copies.is_small_enough(source)))
        else:
            copied = copies.is_small_enough(
                source, _MOST_COPIED_FOR_CHOICE if overlays else copies.MAX_COPIED_BYTES
            )
        if copied:
            copies.copy(source, folder / path)
        else:
            yield path


def copy_and_relocate(root: Path, folder: Path, paths: Iterable[str], moves: Mapping[Path, Path]) -> None:
    """Without bubblewrap, where nothing makes the folder appear at the checkout's path."""
    for path in paths:
        source = (root / path).resolve()
        if is_environment(source) or copies.is_small_enough(source):
            copies.copy(source, folder / path)
        else:
            copies.link_into(source, folder / path)
        if is_environment(source):
            copies.relocate(folder / path, {**moves, source: folder / path})


def outside_venvs(root: Path, env: Mapping[str, str], private: Path) -> dict[Path, Path]:
    """The active virtual environments that are not in the checkout, each with a place for its copy."""
    folders = [Path(entry).parent for entry in env.get("PATH", "").split(os.pathsep)]
    folders += [Path(env[name]) for name in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT") if name in env]
    venvs = (path for path in folders if path.is_absolute() and is_venv(path))
    return {venv: private / digest(os.fsencode(venv)) for venv in venvs if not venv.is_relative_to(root)}


def redirected(env: Mapping[str, str], folder: Path, moves: Mapping[Path, Path]) -> dict[str, str]:
    """The environment without bubblewrap: its paths lead to the folder, and Python looks there first."""

    def lead(path: re.Match[str]) -> str:
        there = copies.replace_paths(path[0], moves)
        return there if there != path[0] and os.path.lexists(there) else path[0]

    result = {name: re.sub(r"[^:]+", lead, value) for name, value in env.items()}
    if any((folder / name).is_file() for name in _PYTHON_MANIFESTS):
        src_layout = (folder / "src").is_dir() and not (folder / "src/__init__.py").exists()
        first = folder / "src" if src_layout else folder
        result["PYTHONPATH"] = os.pathsep.join(filter(None, (str(first), result.get("PYTHONPATH"))))
    return result
