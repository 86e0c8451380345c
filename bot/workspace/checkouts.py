"""A pool of full checkouts for running commands.

A checkout is reused by changing only what differs, so disk use grows only with concurrency.
"""

import asyncio
import glob
import itertools
import os
import shutil
from collections.abc import AsyncIterator, Container, Iterable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from bot.core.data.changes import Entry, combine_entries
from bot.git import refs, worktree_records
from bot.git.content.commits import write_tree_with
from bot.git.content.objects import SUBMODULE
from bot.git.errors import GitError
from bot.git.files.disk import erase, stat_files, walk_files
from bot.git.repo import Repo
from bot.workspace.git_folder import GitFolder

# The user's settings describe their checkout's file system, and may have git overlook a change.
_STRICT_SETTINGS = (
    "core.fileMode=true",
    "core.symlinks=true",
    "core.trustctime=true",
    "core.ignoreStat=false",
)
_OPTIONS = tuple(
    word for setting in (*_STRICT_SETTINGS, "core.checkStat=default") for word in ("-c", setting)
)
_BYTECODE = "__pycache__"
_numbers = itertools.count()


class Checkout:
    """A linked worktree whose HEAD is the base, with the entries staged."""

    def __init__(self, repo: Repo, path: Path, record: Path) -> None:
        self.path = path
        self.environment: str | None = None
        """The key of the environment that is installed here, or None if the checkout needs setting up."""
        self.quarantine: str | None = None
        """Once unreviewed code may have run here, the name of the environment that it ran in. Such code can
        leave anything among the ignored files, so no later command in this folder gets the network."""
        self._repo = repo
        self._record = record
        # Commands get a copy of the index, so that nothing they do with git can hide a change from us.
        self._index = path.with_suffix(".index")
        self._folder = GitFolder(repo, path, repo.env_for_folder(path, self._index), _OPTIONS)
        self._kept: set[str] = set()
        self._base = self._tree = ""
        self._applied: tuple[Entry, ...] = ()
        self._touched: set[str] = set()

    async def entries(self) -> tuple[Entry, ...]:
        """Return what differs from the base now, apart from ignored files and those kept."""
        changed = await self._folder.read_changes(self._tree, self._kept)
        self._touched.update(entry.path for entry in changed)
        return combine_entries(self._applied, changed)

    async def keep_untracked(self) -> None:
        """Keep the present untracked files and submodules across reuse, and out of `entries`."""
        found = await self._folder.ls_files("--others", "--directory")
        # Git lists nothing inside a submodule as untracked.
        staged = await self._folder.ls_files("--stage")
        found += [row.partition("\t")[2] for row in staged if row.startswith(SUBMODULE)]
        self._kept = {path.removesuffix("/") for path in found if Path(path).name != _BYTECODE}

    @asynccontextmanager
    async def guarded(self) -> AsyncIterator[None]:
        """Keep an agent's commands from affecting later checks through the kept untracked files.

        On exit, files added among them are removed. If one was altered, none is kept any longer, and the
        checkout must be set up again.
        """
        environment, kept = self.environment, self._kept
        before = await self._repo.thread(stat_files, self.path, walk_files(self.path, kept))
        try:
            yield
        finally:
            self._kept, self.environment = set(), None  # until shown otherwise, in case we are cancelled
            if await self._repo.thread(self._remove_additions, kept, before):
                self._kept, self.environment = kept, environment

    def _remove_additions(self, kept: set[str], before: Mapping[str, object]) -> bool:
        """Remove files added among the kept ones, and tell whether the rest are unchanged."""
        if any(os.path.realpath(place) != str(place) for place in {(self.path / p).parent for p in kept}):
            return False
        after = stat_files(self.path, walk_files(self.path, kept))
        for path in after.keys() - before.keys():
            erase(self.path / path)
        return before.items() <= after.items()

    async def switch_to(self, entries: Iterable[Entry]) -> None:
        """Replace the applied entries with these. Ignored files, such as build outputs, stay."""
        entries = tuple(entries)
        touched = self._touched | {entry.path for entry in (*self._applied, *entries)}
        await self._sync(self._base, entries)
        await self._repo.thread(self._remove_stale_files, await self._folder.untracked(self._kept), touched)

    async def reset(self, base: str, entries: Iterable[Entry]) -> None:
        """Check out the base with the entries, and remove all else but the kept untracked files."""
        if self._tree:
            # Files of the index go or are restored by `read-tree`.
            kept = set(await self._folder.ls_files("--cached"))
            await self._repo.thread(self._remove_untracked, "", kept)
        await self._sync(base, tuple(entries))

    async def _sync(self, base: str, entries: tuple[Entry, ...]) -> None:
        tree = await write_tree_with(self._repo, base, entries)
        await self._folder.git("read-tree", "--reset", "-u", tree)
        self._base, self._tree, self._applied, self._touched = base, tree, entries, set()
        await self._repo.thread(self._restore_git_files)
        await refs.update(self._repo, "option no-deref", f"update worktrees/{self._record.name}/HEAD {base}")

    def _restore_git_files(self) -> None:
        """Rewrite the `.git` file and the copy of the index that commands use."""
        for place in (self.path / ".git", self._record / "index"):
            erase(place)
        (self.path / ".git").write_bytes(os.fsencode(f"gitdir: {self._record}\n"))
        shutil.copy2(self._index, self._record / "index")  # git reads meaning into its time

    def _remove_untracked(self, prefix: str, tracked: Container[str]) -> bool:
        """Remove files under `prefix` that are neither tracked nor kept. Tell whether any remain."""
        with os.scandir(f"{self.path}/{prefix}") as found:
            items = list(found)
        left = False
        for item in items:
            path = prefix + item.name
            is_folder = item.is_dir(follow_symlinks=False)
            if path in self._kept or (
                self._remove_untracked(f"{path}/", tracked) if is_folder else path in tracked
            ):
                left = True
            else:
                erase(Path(item))
        return left

    def _remove_stale_files(self, untracked: Iterable[str], touched: Iterable[str]) -> None:
        for path in untracked:
            erase(self.path / path)
        # Python trusts bytecode whose source has the same size and was written in the same second.
        for source in (self.path / path for path in touched if path.endswith(".py")):
            cache = source.parent / _BYTECODE
            if os.path.realpath(cache) == str(cache):
                for stale in cache.glob(f"{glob.escape(source.stem)}.*.pyc"):
                    erase(stale)


class CheckoutPool:
    """Creates checkouts on demand and reuses those that are free."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._folders: set[Path] = set()
        self._free: list[Checkout] = []

    @asynccontextmanager
    async def lease(
        self,
        base: str,
        entries: Iterable[Entry] = (),
        *,
        quarantine: str | None = None,
        prefer: str | None = None,
    ) -> AsyncIterator[Checkout]:
        """Yield a checkout of the base with the entries applied, for the caller's sole use.

        A quarantined checkout goes only to a caller that names the same `quarantine`. One that is set up
        with the environment `prefer` is chosen first.
        """
        checkout = await self.acquire(base, tuple(entries), quarantine, prefer)
        try:
            yield checkout
        except asyncio.CancelledError:
            raise  # git may still be at work in it, so it is not offered again
        except Exception:
            self._free.append(checkout)
            raise
        self._free.append(checkout)

    async def close(self) -> None:
        """Delete every checkout."""
        self._free.clear()
        for folder in list(self._folders):
            await self._discard(folder)

    async def acquire(
        self, base: str, entries: tuple[Entry, ...], quarantine: str | None = None, prefer: str | None = None
    ) -> Checkout:
        """Return a checkout as `lease` does, which the caller keeps until the pool is closed."""
        if usable := [free for free in reversed(self._free) if free.quarantine in (None, quarantine)]:
            # Clean checkouts are spared where possible. Among them, one that is set up saves the most.
            checkout = max(
                usable,
                key=lambda free: (
                    free.quarantine is not None,
                    free.environment == (prefer or ""),
                    bool(free.environment),
                ),
            )
            self._free.remove(checkout)
            try:
                await checkout.reset(base, entries)
            except (GitError, OSError, RecursionError):  # a command left it beyond repair
                await self._discard(checkout.path)
            else:
                return checkout
        folder = self._repo.scratch / worktree_records.folder_name(
            "checkout", (self._repo.scratch.name, next(_numbers))
        )
        self._folders.add(folder)
        async with self._repo.lock:
            checkout = Checkout(
                self._repo, folder, await worktree_records.add(self._repo, folder, "--detach", base)
            )
        await checkout.reset(base, entries)
        return checkout

    async def _discard(self, folder: Path) -> None:
        await self._repo.thread(erase, folder)  # the slow part needs no lock
        async with self._repo.lock:
            await worktree_records.drop(self._repo, folder)
        self._folders.discard(folder)
