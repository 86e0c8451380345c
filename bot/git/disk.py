"""File operations that stay safe in a folder where anybody's commands have run."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

LEAST_FREE_BYTES = 1 << 20
MOST_FREED_BYTES = 1 << 30
"""Compilers and installers that run out of room remove what they wrote."""


def is_full(place: Path, said: str = "") -> bool:
    """Whether so little room is left there that a process's failure says nothing about its input."""
    least = MOST_FREED_BYTES if "no space left on device" in said.lower() else LEAST_FREE_BYTES
    return place.exists() and shutil.disk_usage(place).free < least


def erase(path: Path) -> None:
    """Removes whatever is there without following links, even folders that a command made read-only."""
    with suppress(FileNotFoundError):
        if not stat.S_ISDIR(path.lstat().st_mode):
            path.unlink()
            return
        shutil.rmtree(path, ignore_errors=True)
        path.chmod(0o700)
        for folder, names, _ in os.walk(path):
            for inner in (Path(folder, name) for name in names):
                with suppress(OSError):
                    if not inner.is_symlink():
                        inner.chmod(0o700)
        shutil.rmtree(path, ignore_errors=True)


def is_plain_file(place: Path) -> bool:
    """Whether a resolved folder's path is a regular file that no link leads to."""
    return os.path.realpath(place) == str(place) and place.is_file()


def overwrite(place: Path, data: bytes) -> None:
    """By a rename, so that neither a full disk nor a hard link to a file elsewhere does harm."""
    handle, name = tempfile.mkstemp(prefix=".wf-bot-", dir=place.parent)
    try:
        with os.fdopen(handle, "wb") as draft:
            draft.write(data)
        place.touch()  # Only now, so that a failure leaves no empty file.
        shutil.copymode(place, name)
        Path(name).replace(place)
    finally:
        Path(name).unlink(missing_ok=True)


def files_under(root: Path, paths: Iterable[str]) -> Iterator[str]:
    """Each path that is not a folder, and all such below those that are. Links are not followed."""
    ahead = list(paths)
    while ahead:
        path = ahead.pop()
        with suppress(OSError):
            if stat.S_ISDIR(os.lstat(f"{root}/{path}").st_mode):
                ahead += (f"{path}/{inner.name}" for inner in (root / path).iterdir())
            else:
                yield path


def stamps(root: Path, paths: Iterable[str]) -> dict[str, tuple[int, int, int]]:
    """Something of each file that any change to it alters."""
    found = {}
    for path in paths:
        with suppress(OSError):
            about = os.lstat(f"{root}/{path}")
            found[path] = about.st_ctime_ns, about.st_size, about.st_mode
    return found
