"""Locks between processes. The kernel drops them when their holder dies, so none is ever stale."""

import asyncio
import fcntl
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from bot.core.errors import refuse_if_read_only
from bot.git.files.disk import erase

POLL_SECONDS = 0.005
_SCRATCH_FOLDERS = "live"


class FileLock:
    """A file lock that excludes both other tasks and other processes."""

    def __init__(self, path: Path, before_waiting: Callable[[], object] = lambda: None) -> None:
        self._path = path
        self._before_waiting = before_waiting
        self._task_lock = asyncio.Lock()

    async def __aenter__(self) -> None:
        await self._task_lock.acquire()
        try:
            if (held := _try_lock(self._path)) is None:
                self._before_waiting()
            while held is None:
                await asyncio.sleep(POLL_SECONDS)
                held = _try_lock(self._path)
        except BaseException:
            self._task_lock.release()
            raise
        self._held = held

    async def __aexit__(self, *_: object) -> None:
        self._held.close()
        self._task_lock.release()


class ScratchFolder:
    """A scratch folder that belongs to this process while it holds the lock file beside it."""

    def __init__(self, cache_dir: Path) -> None:
        held = None
        with refuse_if_read_only(f"the cache in {cache_dir}", "Set XDG_CACHE_HOME to a writable folder."):
            cache_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
            while held is None:
                self.folder = cache_dir / _SCRATCH_FOLDERS / secrets.token_hex(4)
                held = _try_lock(self.folder.with_suffix(".lock"))
        self._held = held
        self.folder.mkdir()  # after the lock, so that nobody sees it unclaimed

    def release(self) -> None:
        """Delete the folder and its lock file."""
        erase(self.folder)
        self._held.close()
        erase(self.folder.with_suffix(".lock"))


def find_abandoned_scratch(cache_dir: Path) -> Iterator[Path]:
    """Yield the scratch folders of dead processes, each followed by its lock file."""
    for folder in cache_dir.glob(f"{_SCRATCH_FOLDERS}/*"):
        if folder.is_dir() and not is_claimed(folder):
            yield folder
            yield folder.with_suffix(".lock")


def is_scratch(folder: Path) -> bool:
    """Tell whether this is the scratch folder of any process, living or dead."""
    return folder.parent.name == _SCRATCH_FOLDERS


def is_claimed(folder: Path) -> bool:
    """Tell whether a running process holds the lock of this scratch folder."""
    if not folder.with_suffix(".lock").exists():
        return False
    if held := _try_lock(folder.with_suffix(".lock")):
        held.close()
    return held is None


def _try_lock(path: Path) -> IO[bytes] | None:
    """Lock a file and return it, or None if it is already locked. Closing it releases the lock."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("ab", buffering=0)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file
