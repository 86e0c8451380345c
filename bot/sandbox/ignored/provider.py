"""Provides the folders that commands run in with the ignored files and submodules of the user's checkout."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bot.core.secrets.patterns import may_be_secret
from bot.core.secrets.redaction import clean_environment
from bot.git.files.disk import erase
from bot.git.repo import Repo
from bot.sandbox import git_access
from bot.sandbox.backends import bubblewrap
from bot.sandbox.ignored import copies, placement
from bot.sandbox.ignored.classify import is_cache, is_environment
from bot.sandbox.secret_paths import register_secret_values
from bot.sandbox.toolchains import Toolchains, find_pnpm_store, hash_path
from bot.workspace.git_folder import GitFolder, is_under_any


@dataclass
class ProvidedFiles:
    """The files that the sandbox must make visible to a command, beyond those copied into its folder."""

    private: Path
    overlays: bool
    """Whether folders are shown behind overlays, rather than copied or read-only."""
    in_place: dict[str, Path] = field(default_factory=dict)
    """The paths that the sandbox must show by a mount or through links, each with its source."""
    stores: dict[Path, Path] = field(default_factory=dict)
    """By a package store in the home folder, the one to show in its place."""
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
    variables: dict[str, str] = field(default_factory=dict)
    """What commands must be told for the installed packages to work."""


class IgnoredFiles:
    """Makes ignored files, such as `.venv`, available to commands without letting them be committed."""

    def __init__(self, repo: Repo, *, sandboxed: bool, can_mount: bool) -> None:
        self.repo = repo
        self._sandboxed = sandboxed
        self._can_mount = can_mount
        self._provided: dict[Path, ProvidedFiles] = {}
        self._installed: dict[Path, list[str]] = {}
        self._snapshot: CheckoutSnapshot | None = None

    async def install(self, folder: Path, *, setup: bool = False, shared: bool = False) -> None:
        """Provide a folder with the ignored files that the user's commands need.

        What earlier commands installed outside the folder is discarded. With `setup`, packages can be
        installed into its environments without changing the user's. With `shared`, they are real files and
        not an overlay, so that agents can be given the folder as an `installation`.
        """
        root = self.repo.root
        overlays = self.overlays and not shared
        provided = ProvidedFiles(self.repo.scratch / f"private-{hash_path(folder)}", overlays)
        paths = await self._find_needed_paths(folder, agent=False)

        def place() -> None:
            erase(provided.private)
            if setup and not overlays:
                provided.venvs = placement.find_outside_venvs(root, os.environ, provided.private)
            for venv, own in provided.venvs.items():
                copies.copy(venv, own)
            if self._can_mount:
                left = placement.copy_in(root, folder, paths, overlays=overlays, setup=setup)
                provided.in_place = {path: root / path for path in left}
                return
            provided.in_place = {path: root / path for path in paths}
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
        work = GitFolder.at(self.repo, folder)
        if work and folder.is_relative_to(self.repo.location.cache_dir):
            _, files = await work.status()
            caches = (path for path in files if any(map(is_cache, path.split("/"))))
            await asyncio.to_thread(copies.remove, folder, caches)

    @property
    def overlays(self) -> bool:
        """Whether overlay mounts can be used."""
        return self._can_mount and bubblewrap.supports_overlays(self.repo.scratch)

    @asynccontextmanager
    async def for_check(self, folder: Path) -> AsyncIterator[ProvidedFiles]:
        """Yield the files provided for a user's command. They are installed once and then stay."""
        if folder not in self._provided:
            await self.install(folder)
        yield self._provided[folder]

    @asynccontextmanager
    async def for_agent(
        self, folder: Path, scratch: Path, installation: Path | None = None
    ) -> AsyncIterator[ProvidedFiles]:
        """Provide ignored files for one command of an agent, and remove them afterwards.

        They cannot stay, since the agent's folder may be one that the user keeps.
        """
        provided = ProvidedFiles(scratch / "private", self.overlays)
        sources = {path: self.repo.root / path for path in await self._find_needed_paths(folder, agent=True)}
        if installation:
            own = await self.list_installed(installation)
            sources |= {
                path: installation / path for path in own if (folder / path).resolve() == folder / path
            }
            provided.venvs = self.list_copied_venvs(installation)
            provided.stores = self.find_stores(installation)
        made = [path for path in sources if not (folder / path).exists()]
        try:
            for path, source in sources.items():
                if not source.is_dir():
                    await asyncio.to_thread(copies.copy, source, folder / path)
                elif self._sandboxed:
                    provided.in_place[path] = source
                elif path in made:
                    copies.link_into(source, folder / path)
            yield provided
        finally:
            copies.remove(folder, made)
        await self.remove_caches(folder)

    def list_copied_venvs(self, installation: Path) -> dict[Path, Path]:
        """Return the copies of virtual environments from outside the checkout that an installation uses."""
        return self._provided[installation].venvs

    async def list_installed(self, checkout: Path) -> list[str]:
        """List a checkout's environments, and the ignored files that an agent may use with them."""
        if checkout not in self._installed:
            work = GitFolder.at(self.repo, checkout) if checkout != self.repo.root else None
            ignored = await work.ignored() if work else (await self.snapshot()).ignored
            paths = placement.select_usable(checkout, ignored, agent=True)
            self._installed[checkout] = [
                path for path in paths if is_environment(checkout / path) or (checkout / path).is_file()
            ]
        return self._installed[checkout]

    def find_stores(self, installation: Path) -> dict[Path, Path]:
        """Find where the commands in a checkout have put the packages that belong in the home folder."""
        tools, private = Toolchains(clean_environment()), self._provided[installation].private
        found = {store: tools.find_private_copy(private, store) for store in tools.store_places}
        return {store: copy for store, copy in found.items() if copy}

    async def snapshot(self) -> CheckoutSnapshot:
        """Return the snapshot of the user's checkout, taking it on the first call."""
        repo = self.repo
        if (checkout := GitFolder.at(repo, repo.root)) is None:
            return CheckoutSnapshot([], [], None, [])
        if self._snapshot is None:
            submodules = await git_access.list_submodules(repo)
            tracked = await checkout.ls_files("--recurse-submodules", "--", *submodules) if submodules else []
            secrets = [path for path in tracked if any(map(may_be_secret, path.split("/")))]
            ignored = await checkout.ignored()
            await repo.thread(
                register_secret_values, repo.root, await checkout.ls_files("--cached") + secrets
            )
            self._snapshot = CheckoutSnapshot(
                ignored,
                submodules,
                await git_access.read_settings(repo),
                secrets,
                find_pnpm_store(repo.root, ignored),
            )
        return self._snapshot

    async def _find_needed_paths(self, folder: Path, *, agent: bool) -> list[str]:
        if folder == self.repo.root:
            return []
        snapshot = await self.snapshot()
        offered = await asyncio.to_thread(
            placement.select_usable, self.repo.root, snapshot.ignored, agent=agent
        )
        return await placement.select_needed(self.repo, folder, offered, snapshot.submodules)
