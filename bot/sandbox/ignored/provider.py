"""Keeps track of what each folder has been lent of the user's checkout, and for how long."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bot.core.ids import digest
from bot.core.secret_patterns import may_be_secret
from bot.git.files.disk import erase
from bot.git.repo import Repo
from bot.sandbox import git_access as views
from bot.sandbox.backends import bubblewrap
from bot.sandbox.ignored import copies
from bot.sandbox.ignored import placement as loans
from bot.sandbox.ignored.classify import is_cache
from bot.workspace.git_folder import GitFolder, is_under_any


@dataclass
class ProvidedFiles:
    """What a folder has of the user's checkout, apart from what was copied into it."""

    private: Path
    in_place: list[str] = field(default_factory=list)
    """The paths that the sandbox must show where they are, by a mount or through links."""
    venvs: dict[Path, Path] = field(default_factory=dict)
    """Copies of virtual environments from outside the checkout."""


@dataclass(frozen=True)
class CheckoutSnapshot:
    """The user's checkout as the first command found it."""

    ignored: list[str]
    submodules: list[str]
    settings: views.GitSettings | None
    tracked_secrets: list[str]
    """The submodules' tracked files whose names look secret, such as a test's `key.pem`."""


class IgnoredFiles:
    def __init__(self, repo: Repo, *, sandboxed: bool, can_mount: bool) -> None:
        self._repo = repo
        self._sandboxed = sandboxed
        self._can_mount = can_mount
        self._loans: dict[Path, ProvidedFiles] = {}
        self._originals: CheckoutSnapshot | None = None

    async def install(self, folder: Path, *, setup: bool = False) -> None:
        """Readies a folder for the user's commands, forgetting what earlier ones installed outside it.
        With `setup`, its environments can be installed into without that reaching the user's."""
        root = self._repo.root
        lent = ProvidedFiles(self._repo.scratch / f"private-{digest(os.fsencode(folder))}")
        paths = await self._wanted(folder, agent=False)

        def place() -> None:
            erase(lent.private)
            overlays = self.overlays
            if setup and not overlays:
                lent.venvs = loans.outside_venvs(root, os.environ, lent.private)
            for venv, own in lent.venvs.items():
                copies.copy(venv, own)
            if self._can_mount:
                lent.in_place = list(loans.copy_in(root, folder, paths, overlays=overlays, setup=setup))
                return
            lent.in_place = paths
            moves = {root: folder, **lent.venvs}
            loans.copy_and_relocate(root, folder, paths, moves)
            for own in lent.venvs.values():
                copies.relocate(own, moves)

        await asyncio.to_thread(place)
        for path in (await self.originals()).tracked_secrets:
            # A copy leaves out what looks secret, and a test that loops over such files would see fewer.
            target = folder / path
            if is_under_any(path, paths) and target.resolve() == target and not target.exists():
                await asyncio.to_thread(copies.copy, root / path, target)
        self._loans[folder] = lent

    async def remove_caches(self, folder: Path) -> None:
        """Removes the caches that the repository forgot to ignore, so that they enter no change."""
        work = GitFolder.at(self._repo, folder)
        if work and folder.is_relative_to(self._repo.location.cache_dir):
            _, files = await work.status()
            litter = (path for path in files if any(map(is_cache, path.split("/"))))
            await asyncio.to_thread(copies.remove, folder, litter)

    @property
    def overlays(self) -> bool:
        return self._can_mount and bubblewrap.supports_overlays(self._repo.scratch)

    @asynccontextmanager
    async def stay(self, folder: Path) -> AsyncIterator[ProvidedFiles]:
        if folder not in self._loans:
            await self.install(folder)
        yield self._loans[folder]

    @asynccontextmanager
    async def visit(self, folder: Path, scratch: Path) -> AsyncIterator[ProvidedFiles]:
        """An agent's loans last for one command, since its folder may be one that the user keeps."""
        lent = ProvidedFiles(scratch / "private")
        paths = await self._wanted(folder, agent=True)
        made = [path for path in paths if not (folder / path).exists()]
        try:
            for path in paths:
                source = self._repo.root / path
                if not source.is_dir():
                    await asyncio.to_thread(copies.copy, source, folder / path)
                elif self._sandboxed:
                    lent.in_place.append(path)
                elif path in made:
                    copies.link_into(source, folder / path)
            yield lent
        finally:
            copies.remove(folder, made)
        await self.remove_caches(folder)

    async def originals(self) -> CheckoutSnapshot:
        repo = self._repo
        if (checkout := GitFolder.at(repo, repo.root)) is None:
            return CheckoutSnapshot([], [], None, [])
        if self._originals is None:
            submodules = await views.submodules(repo)
            tracked = await checkout.listed("--recurse-submodules", "--", *submodules) if submodules else []
            secrets = [path for path in tracked if any(map(may_be_secret, path.split("/")))]
            self._originals = CheckoutSnapshot(
                await checkout.ignored(), submodules, await views.settings(repo), secrets
            )
        return self._originals

    async def _wanted(self, folder: Path, *, agent: bool) -> list[str]:
        if folder == self._repo.root:
            return []
        users = await self.originals()
        offered = await asyncio.to_thread(loans.offered, self._repo.root, users.ignored, agent=agent)
        return await loans.wanted(self._repo, folder, offered, users.submodules)
