"""File operations that stay safe in a folder where anybody's commands have run."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

MIN_FREE_BYTES = 1 << 20
MAX_FREED_BYTES = 1 << 30
"""How much a compiler or installer may have freed again, by cleaning up after the disk filled."""


def is_disk_full(place: Path, output: str = "") -> bool:
    """Tell whether the disk is so full that it may be why a process failed with this output."""
    needed = MAX_FREED_BYTES if "no space left on device" in output.lower() else MIN_FREE_BYTES
    return place.exists() and shutil.disk_usage(place).free < needed


def erase(path: Path) -> None:
    """Remove a file or folder, even a read-only one, without following links."""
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
    """Tell whether the path is a regular file, with no symbolic link in any part of it."""
    return os.path.realpath(place) == str(place) and place.is_file()


def overwrite(place: Path, data: bytes) -> None:
    """Replace a file by a rename, so that a full disk or a hard link to another file does no harm."""
    handle, name = tempfile.mkstemp(prefix=".wf-bot-", dir=place.parent)
    try:
        with os.fdopen(handle, "wb") as draft:
            draft.write(data)
        place.touch()  # Only now, so that a failure leaves no empty file.
        shutil.copymode(place, name)
        Path(name).replace(place)
    finally:
        Path(name).unlink(missing_ok=True)


def walk_files(root: Path, paths: Iterable[str]) -> Iterator[str]:
    """Yield the files at or under the paths, without following links."""
    pending = list(paths)
    while pending:
        path = pending.pop()
        with suppress(OSError):
            if stat.S_ISDIR(os.lstat(f"{root}/{path}").st_mode):
                pending += (f"{path}/{inner.name}" for inner in (root / path).iterdir())
            else:
                yield path


def stat_files(root: Path, paths: Iterable[str]) -> dict[str, tuple[int, int, int]]:
    """Return each file's change time, size and mode, by which a later change can be detected."""
    found = {}
    for path in paths:
        with suppress(OSError):
            status = os.lstat(f"{root}/{path}")
            found[path] = status.st_ctime_ns, status.st_size, status.st_mode
    return found
