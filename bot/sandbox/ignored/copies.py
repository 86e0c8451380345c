"""Copies and links the user's folders for a command, where no overlay mount can protect the originals."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from bot.core.errors import DiskFull
from bot.core.secrets.patterns import may_be_secret
from bot.git.files.disk import erase
from bot.sandbox.ignored.classify import is_environment, is_venv

MAX_COPIED_BYTES = 1 << 30
_MAX_SCRIPT_BYTES = 1 << 20
_FILES_WITH_PATHS = ("*.pth", "*.egg-link", "__editable__*.py", "_editable_impl_*.py")


def is_small_enough(path: Path, limit: int = MAX_COPIED_BYTES) -> bool:
    """Tell whether a file or folder takes at most `limit` bytes, and so may be copied."""
    size = path.lstat().st_size
    for folder, _, names in os.walk(path):
        with suppress(OSError):
            size += sum(max(Path(folder, name).lstat().st_size, 4096) for name in names)
        if size > limit:
            break
    return size <= limit


def copy(source: Path, target: Path, *, whole: bool = False) -> None:
    """Copy a file or folder, skipping what cannot be read.

    Names that look secret are skipped too, unless `whole` is set or the folder holds installed packages.
    """

    def secrets(_: str, names: list[str]) -> list[str]:
        return [name for name in names if may_be_secret(name)]

    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        if source.is_dir():
            ignore = None if whole or is_environment(source) else secrets
            shutil.copytree(source, target, symlinks=True, ignore=ignore, dirs_exist_ok=True)
        elif source.is_file():
            shutil.copy2(source, target)
    except (shutil.Error, shutil.SpecialFileError, PermissionError) as error:
        # `copytree` goes on past each failure, and keeps only its message.
        if any(f"[Errno {code}]" in str(error) for code in DiskFull.ERRNOS):
            raise DiskFull(f"cannot copy {source}") from error


def link_into(source: Path, target: Path) -> None:
    """Link a file, or each entry of a folder that does not look secret, at `target`.

    The folder itself is not linked, since a pattern such as `data/` does not ignore a link.
    """
    if not source.is_dir():
        target.symlink_to(source)
        return
    target.mkdir(parents=True, exist_ok=True)
    for child in source.iterdir():
        if not may_be_secret(child.name):
            (target / child.name).symlink_to(child)


def remove(folder: Path, paths: Iterable[str]) -> None:
    """Delete the paths under a folder, skipping any that is reached through a symbolic link."""
    for place in (folder / path for path in paths):
        if place.parent.resolve() == place.parent:
            erase(place)


def replace_paths(text: str, moves: Mapping[Path, Path]) -> str:
    """Return the text with each path under a key of `moves` rewritten to be under its value."""
    places = "|".join(re.escape(str(old)) for old in sorted(moves, reverse=True))
    return re.sub(rf"(?<![\w./-])({places})(?![\w.-])", lambda found: str(moves[Path(found[0])]), text)


def relocate(environment: Path, moves: Mapping[Path, Path]) -> None:
    """Point a copied environment's scripts, editable installs and workspace links at the copies."""
    if is_venv(environment):
        named = (
            path for name in _FILES_WITH_PATHS for path in environment.glob(f"lib/*/site-packages/{name}")
        )
        for path in (*environment.glob("bin/*"), *named):
            if path.is_file() and not path.is_symlink() and path.stat().st_size < _MAX_SCRIPT_BYTES:
                data = path.read_bytes()
                if b"\0" not in data:
                    path.write_bytes(os.fsencode(replace_paths(os.fsdecode(data), moves)))
    for link in (*environment.glob("*"), *environment.glob("@*/*")):
        if link.is_symlink() and (target := replace_paths(str(link.readlink()), moves)) != str(
            link.readlink()
        ):
            link.unlink()
            link.symlink_to(target)
