"""Shallow clones in the user's cache, which are refreshed before each use and deleted when space runs out."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from bot.core.errors import Refused
from bot.core.ids import digest
from bot.git.files.disk import erase, stat_files, walk_files
from bot.git.files.locks import FileLock, is_claimed
from bot.git.locate import Location, locate, locate_plain_folder
from bot.git.refs.remote import Remote
from bot.git.repo import Repo

_INSTALLED = ".venv/\nnode_modules/\n"
"""What an install command leaves in a checkout. The repository's own .gitignore may not list it."""


@dataclass
class Clone:
    location: Location
    keep: bool
    """Whether it has work that exists nowhere else, so that it must not be deleted."""


def is_cached_clone(root: Path) -> bool:
    return root.parent == _find_cache_folder()


def _find_cache_folder() -> Path:
    return user_cache_path("wf-bot").resolve() / "clones"


class CloneCache:
    """Beside each clone NAME are NAME.lock, NAME.keep-* and NAME.size, which is written after each use."""

    def __init__(self, max_bytes: int, retry_seconds: float) -> None:
        self._folder = _find_cache_folder()
        self._max_bytes, self._retry_seconds = max_bytes, retry_seconds
        records = sorted(self._folder.glob("*.size"), key=os.path.getmtime)
        self._sizes = {each.with_suffix(""): int(each.read_text() or 0) for each in records}
        """The longest unused first."""
        self._refreshed: set[Path] = set()

    @asynccontextmanager
    async def open(self, url: str, token: str, branch: str | None, work: str) -> AsyncIterator[Clone]:
        """Clone or refresh a branch, by default the default one, and lock the clone during the block.

        `work` names what it is used for. Each work decides for itself whether the clone is kept.
        """
        root = self._folder / digest(url, branch)
        kept = root.with_suffix(f".keep-{digest(work)}")
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        async with FileLock(root.with_suffix(".lock")):
            clone = Clone(await self._fetch(root, url, token, branch), kept.exists())
            try:
                yield clone
            finally:
                kept.touch() if clone.keep else kept.unlink(missing_ok=True)
                size = await asyncio.to_thread(_measure, root)
                root.with_suffix(".size").write_text(str(size))
                self._sizes.pop(root, None)
                self._sizes[root] = size
        await self._make_room()

    async def _fetch(self, root: Path, url: str, token: str, branch: str | None) -> Location:
        if not root.exists():
            await self._clone(root, url, token, branch)
        elif root not in self._refreshed:
            with closing(Repo(await asyncio.to_thread(locate, root))) as repo:
                await Remote(repo, url, token, self._retry_seconds).check_out_tip(branch)
        self._refreshed.add(root)
        return await asyncio.to_thread(locate, root)

    async def _clone(self, root: Path, url: str, token: str, branch: str | None) -> None:
        partial = root.with_suffix(".part")  # A kill must not leave half a clone under the real name.
        await asyncio.to_thread(erase, partial)
        with closing(Repo(locate_plain_folder(self._folder))) as outside:
            await Remote(outside, url, token, self._retry_seconds).clone(partial, branch)
            if not await outside.git("for-each-ref", "--count=1", "refs/heads", cwd=partial):
                erase(partial)
                raise Refused("It is empty: it has no commit on its default branch.")
        (partial / ".git" / "info").mkdir(exist_ok=True)
        (partial / ".git" / "info" / "exclude").write_text(_INSTALLED)
        partial.rename(root)

    async def _make_room(self) -> None:
        """Delete the clones that were unused the longest, apart from those in use or kept."""
        for root in list(self._sizes):
            if sum(self._sizes.values()) <= self._max_bytes:
                return
            if root not in self._sizes or is_claimed(root) or any(self._folder.glob(f"{root.name}.keep-*")):
                continue
            del self._sizes[root]
            async with FileLock(root.with_suffix(".lock")):
                if root.exists():
                    await asyncio.to_thread(_delete, root)
                root.with_suffix(".size").unlink(missing_ok=True)


def _measure(root: Path) -> int:
    return sum(size for _, size, _ in stat_files(root, walk_files(root, ["."])).values())


def _delete(root: Path) -> None:
    erase(locate(root).cache_dir)
    erase(root.with_suffix(".part"))
    erase(root.rename(root.with_suffix(".part")))
