"""A tree that is a commit plus edits, and is checked out only when a command must run in it."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import chain
from pathlib import Path

from bot.core.data.changes import Entry, File
from bot.git.content.commits import write_tree_with
from bot.git.content.objects import LINK, REGULAR, SUBMODULE
from bot.git.content.secret_files import require_no_secrets
from bot.git.errors import TreeError
from bot.git.files.paths import parents, resolve_inside
from bot.git.repo import Repo
from bot.workspace import trees
from bot.workspace.checkouts import Checkout, CheckoutPool
from bot.workspace.git_folder import GitFolder
from bot.workspace.grep import grep
from bot.workspace.history import History
from bot.workspace.trees import GrepHits, HistoryKind

FindInstallation = Callable[[str, Sequence[Entry]], Awaitable[Path | None]]
"""Finds the checkout that has the packages of a commit with entries installed."""


class LazyTree:
    """A Tree that keeps its edits as git objects on top of a commit, and changes no folder of the user's."""

    def __init__(
        self,
        repo: Repo,
        checkouts: CheckoutPool,
        base: str,
        entries: Iterable[Entry] = (),
        root: Path | None = None,
        find_installation: FindInstallation | None = None,
    ) -> None:
        self.root = root or repo.root
        """Only the name that absolute paths are read against. Nothing there is touched."""
        self.wrote = False
        self._repo = repo
        self._checkouts = checkouts
        self._base = base
        self._find_installation = find_installation
        self._edits = {entry.path: entry.new for entry in entries}
        self._checkout: Checkout | None = None
        self._lease = AsyncExitStack()
        self._lock = asyncio.Lock()

    async def entries(self) -> tuple[Entry, ...]:
        """Return the files that differ from the base commit."""
        if not self._edits:
            return ()
        files = await self._repo.files(self._base)
        entries = (Entry(path, files.get(path), new) for path, new in sorted(self._edits.items()))
        return tuple(entry for entry in entries if entry.old != entry.new)

    async def paths(self) -> Sequence[str]:
        files = {**await self._repo.files(self._base), **self._edits}
        return sorted(path for path, file in files.items() if file)

    async def read(self, path: str) -> bytes:
        path = await self._resolve(path)
        data = await self._repo.read((await self._require_file(path)).blob)
        trees.require_small(path, len(data))
        require_no_secrets(path, data)
        return data

    async def write(self, path: str, data: bytes) -> None:
        trees.require_small(path, len(data))
        path = await self._resolve(path)
        if await self._find_file(path):
            mode = (await self._require_file(path)).mode
        else:
            await self._require_vacant(path)
            mode = REGULAR
        self._edit({path: File(mode, await self._repo.write(data))})

    async def delete(self, path: str) -> None:
        path = await self._resolve(path, follow=False)
        await self._require_file(path)
        self._edit({path: None})

    async def move(self, path: str, new_path: str) -> None:
        path, new_path = await self._resolve(path, follow=False), await self._resolve(new_path, follow=False)
        file = await self._require_file(path)
        if await self._find_file(new_path):
            raise trees.taken_error(new_path)
        await self._require_vacant(new_path)
        self._edit({path: None, new_path: file})

    async def grep(self, regex: str, path: str = "", glob: str = "") -> GrepHits:
        path = await self._resolve(path)
        if await self._find_file(path):
            glob = ""
        elif not await self._is_folder(path):
            raise trees.missing_error(path)
        tree = await write_tree_with(self._repo, self._base, await self.entries())
        scratch = self._repo.scratch
        return await grep(
            self._repo, regex, path, glob, source=tree, cwd=scratch, env=self._repo.env_for_folder(scratch)
        )

    async def history(self, kind: HistoryKind, ref: str = "", path: str = "") -> str:
        return await History(self._repo, self._base, self.entries).answer(
            kind, ref, await self._resolve(path)
        )

    async def find_installation(self) -> Path | None:
        if self._find_installation is None:
            return None
        return await self._find_installation(self._base, await self.entries())

    @asynccontextmanager
    async def on_disk(self) -> AsyncIterator[Path]:
        """Yield a checkout of the tree, and record what the caller changes in it as edits.

        The checkout is held until `close`, so that build outputs last from one command to the next.
        """
        async with self._lock:
            before = await self.entries()
            if self._checkout:
                await self._checkout.switch_to(before)
            else:
                self._checkout = await self._lease.enter_async_context(
                    self._checkouts.lease(self._base, before)
                )
                await self._lease.enter_async_context(self._checkout.guarded())
            yield self._checkout.path
            after = await self._checkout.entries()
            if after != before:
                self._edits = {entry.path: entry.new for entry in after}
                self.wrote = True

    async def close(self) -> None:
        self._checkout = None
        await self._lease.aclose()

    def _edit(self, edits: dict[str, File | None]) -> None:
        self._edits.update(edits)
        self.wrote = True

    async def _resolve(self, path: str, follow: bool = True) -> str:
        return await resolve_inside(self.root, path, self._link_target, follow=follow)

    async def _link_target(self, path: str) -> str | None:
        file = await self._find_file(path)
        return os.fsdecode(await self._repo.read(file.blob)) if file and file.mode == LINK else None

    async def _find_file(self, path: str) -> File | None:
        return self._edits[path] if path in self._edits else (await self._repo.files(self._base)).get(path)

    async def _is_folder(self, path: str) -> bool:
        files, start = await self._repo.files(self._base), f"{path}/"
        inside = (other for other in chain(self._edits, files) if other.startswith(start))
        return not path or any(self._edits.get(other, True) for other in inside)

    async def _require_file(self, path: str) -> File:
        file = await self._find_file(path)
        if file is None:
            raise trees.not_a_file_error(path) if await self._is_folder(path) else trees.missing_error(path)
        if file.mode == SUBMODULE:
            raise TreeError(f"{path} is a submodule, whose files are not in this tree.")
        return file

    async def _require_vacant(self, path: str) -> None:
        if await self._is_folder(path):
            raise trees.not_a_file_error(path)
        for folder in parents(path):
            if await self._find_file(folder):
                raise TreeError(f"{path} cannot be made, because {folder} is a file or a submodule.")
        if path not in await self._repo.files(self._base) and await self._is_ignored(path):
            raise trees.ignored_error(path)

    async def _is_ignored(self, path: str) -> bool:
        """Tell whether git would ignore the path, given the tree's .gitignore files above it."""
        with tempfile.TemporaryDirectory(dir=self._repo.scratch) as name:
            folder = Path(name)
            for rules in (".gitignore", *(f"{above}/.gitignore" for above in parents(path))):
                (folder / rules).parent.mkdir(exist_ok=True)
                if (file := await self._find_file(rules)) and file.mode not in (LINK, SUBMODULE):
                    (folder / rules).write_bytes(await self._repo.read(file.blob))
            return await GitFolder(self._repo, folder, self._repo.env_for_folder(folder)).is_ignored(path)
