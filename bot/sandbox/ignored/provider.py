"""Provides the folders that commands run in with the ignored files and submodules of the user's checkout."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bot.core.ids import digest
from bot.core.secrets.patterns import may_be_secret
from bot.git.files.disk import erase
from bot.git.repo import Repo
from bot.sandbox import git_access
from bot.sandbox.backends import bubblewrap
from bot.sandbox.ignored import copies, placement
from bot.sandbox.ignored.classify import is_cache
from bot.workspace.git_folder import GitFolder, is_under_any


@dataclass
class ProvidedFiles:
    """The files that the sandbox must make visible to a command, beyond those copied into its folder."""

    private: Path
    in_place: list[str] = field(default_factory=list)
    """The paths that the sandbox must show where they are, by a mount or through links."""
    venvs: dict[Path, Path] = field(default_factory=dict)
    """Copies of virtual environments from outside the checkout."""


@dataclass(frozen=True)
class CheckoutSnapshot:
    """The ignored files, submodules and git settings of the user's checkout at the first command."""

    ignored: list[str]
    submodules: list[str]
    settings: git_access.GitSettings | None
    tracked_secrets: list[str]
    """The submodules' tracked files whose names look secret, such as a test's `key.pem`."""


class IgnoredFiles:
    """Makes ignored files, such as `.venv`, available to commands without letting them be committed."""

    def __init__(self, repo: Repo, *, sandboxed: bool, can_mount: bool) -> None:
        self._repo = repo
        self._sandboxed = sandboxed
        self._can_mount = can_mount
        self._provided: dict[Path, ProvidedFiles] = {}
        self._snapshot: CheckoutSnapshot | None = None

    async def install(self, folder: Path, *, setup: bool = False, shared: bool = False) -> None:
        """Provide a folder with the ignored files that the user's commands need.

        What earlier commands installed outside the folder is discarded. With `setup`, packages can be
        installed into its environments without changing the user's.
        """
        root = self._repo.root
        provided = ProvidedFiles(self._repo.scratch / f"private-{digest(os.fsencode(folder))}")
        paths = await self._find_needed_paths(folder, agent=False)

        def place() -> None:
            erase(provided.private)
            overlays = self.overlays
            if setup and not overlays:
                provided.venvs = placement.find_outside_venvs(root, os.environ, provided.private)
            for venv, own in provided.venvs.items():
                copies.copy(venv, own)
            if self._can_mount:
                provided.in_place = list(
                    placement.copy_in(root, folder, paths, overlays=overlays, setup=setup)
                )
                return
            provided.in_place = paths
            moves = {root: folder, **provided.venvs}
            placement.copy_and_relocate(root, folder, paths, moves)
            for own in provided.venvs.values():
                copies.relocate(own, moves)

        await asyncio.to_thread(place)
        for path in (await self.snapshot()).tracked_secrets:
            # A copy leaves out what looks secret, and a test that loops over such files would see fewer.
            target = folder / path
            if is_under_any(path, paths) and target.resolve() == target and not target.exists():
                await asyncio.to_thread(copies.copy, root / path, target)
        self._provided[folder] = provided

    async def remove_caches(self, folder: Path) -> None:
        """Remove untracked caches that the repository does not ignore, so none is committed."""
        work = GitFolder.at(self._repo, folder)
        if work and folder.is_relative_to(self._repo.location.cache_dir):
            _, files = await work.status()
            caches = (path for path in files if any(map(is_cache, path.split("/"))))
            await asyncio.to_thread(copies.remove, folder, caches)

    @property
    def overlays(self) -> bool:
        """Whether overlay mounts can be used."""
        return self._can_mount and bubblewrap.supports_overlays(self._repo.scratch)

    @asynccontextmanager
    async def for_check(self, folder: Path) -> AsyncIterator[ProvidedFiles]:
        """Yield the files provided for a user's command. They are installed once and then stay."""
        if folder not in self._provided:
            await self.install(folder)
        yield self._provided[folder]

    @asynccontextmanager
    async def for_agent(self, folder: Path, scratch: Path) -> AsyncIterator[ProvidedFiles]:
        """Provide ignored files for one command of an agent, and remove them afterwards.

        They cannot stay, since the agent's folder may be one that the user keeps.
        """
        provided = ProvidedFiles(scratch / "private")
        paths = await self._find_needed_paths(folder, agent=True)
        made = [path for path in paths if not (folder / path).exists()]
        try:
            for path in paths:
                source = self._repo.root / path
                if not source.is_dir():
                    await asyncio.to_thread(copies.copy, source, folder / path)
                elif self._sandboxed:
                    provided.in_place.append(path)
                elif path in made:
                    copies.link_into(source, folder / path)
            yield provided
        finally:
            copies.remove(folder, made)
        await self.remove_caches(folder)

    async def snapshot(self) -> CheckoutSnapshot:
        """Return the snapshot of the user's checkout, taking it on the first call."""
        repo = self._repo
        if (checkout := GitFolder.at(repo, repo.root)) is None:
            return CheckoutSnapshot([], [], None, [])
        if self._snapshot is None:
            submodules = await git_access.list_submodules(repo)
            tracked = await checkout.ls_files("--recurse-submodules", "--", *submodules) if submodules else []
            secrets = [path for path in tracked if any(map(may_be_secret, path.split("/")))]
            self._snapshot = CheckoutSnapshot(
                await checkout.ignored(), submodules, await git_access.read_settings(repo), secrets
            )
        return self._snapshot

    async def _find_needed_paths(self, folder: Path, *, agent: bool) -> list[str]:
        if folder == self._repo.root:
            return []
        snapshot = await self.snapshot()
        offered = await asyncio.to_thread(
            placement.select_usable, self._repo.root, snapshot.ignored, agent=agent
        )
        return await placement.select_needed(self._repo, folder, offered, snapshot.submodules)
