"""Chooses a command's mounts under bubblewrap: the system, toolchains, its folder and read-only git data."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bot.core.errors import Refused
from bot.core.ids import digest
from bot.git.repo import Repo
from bot.sandbox import access, git_access
from bot.sandbox.backends.bubblewrap import MountTable, can_overlay
from bot.sandbox.ignored import copies
from bot.sandbox.ignored.classify import is_cache, may_use
from bot.sandbox.toolchains import Toolchains, hash_path

_GIT = Path("/run/wf-bot/git")
_MAX_HIDDEN = 2000
"""bubblewrap takes 9,000 arguments, and each hidden file needs three."""
_MAX_PACKAGES = 900


class TooManyToHide(Refused):
    """A folder has more files to hide than bubblewrap can mount over."""


@dataclass
class MountBuilder:
    """Builds the mount table of one command."""

    repo: Repo
    toolchains: Toolchains
    agent: bool
    overlays: bool
    scratch: Path
    """Lasts for this command."""
    private: Path
    """Takes what is written to the home folder and to overlays. For the user's commands it lasts, so that a
    check finds what `--setup` installed."""
    table: MountTable = field(default_factory=MountTable)
    _packages_mounted: int = 0

    def add_system(self, *, unreviewed: bool) -> None:
        """Mount the system read-only, with private home and temporary folders."""
        for folder in access.list_system_folders(unreviewed=unreviewed):
            if not folder.is_symlink():
                self.table.bind(folder, folder)
            self.table.follow(folder)
        self.table.mount_empty(Path("/run"))
        for folder in access.TEMPORARY:
            self.table.replace(self.table.follow(folder), self.scratch / hash_path(folder))
        for folder in map(self.table.follow, self.toolchains.private):
            if folder not in access.TEMPORARY and folder != Path("/"):
                self.table.replace(folder, self.private / hash_path(folder))
        self.show(access.NEEDED_FROM_RUN)

    def add_toolchains(self, folder: Path, environments: Iterable[Path]) -> None:
        """Mount the installed tools, their caches, and their settings without credentials."""
        tools = self.toolchains
        installed = [
            *tools.installed,
            *(path for env in environments for path in tools.find_installations(env / "bin")),
        ]
        for path in self._paths_to_mount(path for path in installed if not path.is_relative_to(folder)):
            self.expose(path, path)
        for path in self._paths_to_mount([*tools.caches, *tools.stores], even_if_shown=True):
            if self.overlays or self.agent:
                self.expose(path, path)
                continue
            own = self.private / hash_path(path)
            used = path in tools.stores and (folder / tools.stores[path]).exists()
            if used and not own.exists() and copies.is_small_enough(path):
                copies.copy(path, own, whole=True)
            self.table.replace(path, own)
        self.show(tools.searched)
        for path, text in tools.read_settings():
            self._mount_text(self.table.follow(path), text)

    def add_tree(self, folder: Path, *, writable: bool) -> None:
        """Mount the folder at the checkout's path, where editable installs and links lead."""
        self.table.bind(folder, self.repo.root, writable=writable)
        if not folder.is_relative_to(self.repo.root):
            self.table.link(folder, self.repo.root)

    def add_git(self, folder: Path, view: git_access.GitView, *, own_index: bool) -> None:
        """Mount a view of git as the folder's git directory."""
        dot_git = self.repo.root / ".git"
        git_dir = dot_git if (folder / ".git").is_dir() else _GIT
        if own_index:
            objects = _GIT.with_name("objects")
            parts = git_access.make_own_index(view, self.scratch / "git", objects)
            self.table.replace(git_dir, self.scratch / "git")
            self.table.bind(view.objects, objects)
        else:
            parts = view.parts
            self.table.mount_empty(git_dir)
        for part in parts:
            self.table.bind(part, git_dir / part.name)
        self._mount_text(git_dir / "config", view.config)
        if git_dir != dot_git:
            self._mount_text(dot_git, f"gitdir: {git_dir}\n")
        self.show(view.alternates)

    def hide_sensitive_paths(self, folder: Path, settings: git_access.GitSettings | None) -> None:
        """Hide wf-bot's state, git's settings, system keys and the host's sockets.

        Call it after the system and toolchains are added, since it hides only what is mounted.
        """
        for path in (*access.list_hidden_paths(self.repo, settings), *_list_host_sockets()):
            if not path.is_relative_to(self.repo.root):
                if self.table.is_visible(path):
                    self.mask(path, path)
            elif (inside := path.relative_to(self.repo.root)).parts[:1] != (".git",):
                self.mask(folder / inside, path)

    def guard(self, folder: Path, ignored: list[str], secret: Mapping[str, Path]) -> None:
        """Hide a folder's secret and ignored files, or protect from change those that the command may use."""
        guarded = [
            path for path in ignored if not is_cache(Path(path).name) and not (folder / path).is_symlink()
        ]
        if (count := len({*guarded, *secret})) > _MAX_HIDDEN:
            raise TooManyToHide(
                f"{folder} has {count:,} ignored or secret files and folders, and the sandbox can guard "
                f"{_MAX_HIDDEN:,}; remove some, or give the agent `isolation`"
            )
        for path in guarded:
            guard = self.expose if may_use(folder / path, agent=self.agent) else self.mask
            guard(folder / path, self.repo.root / path)
        for path, source in secret.items():
            self.mask(source, self.repo.root / path)

    def expose(self, source: Path, at: Path) -> None:
        """Mount `source` under an overlay, or else read-only, and hide the credentials at its top."""
        suitable = self.overlays and source.is_dir() and not self.private.is_relative_to(source)
        if suitable and can_overlay(source):
            self.table.overlay(source, at, None if self.agent else self.private / hash_path(at))
        elif not (self.agent and at.name == "node_modules" and self._expose_each_package(source, at)):
            self.table.bind(source, at)
        for child in access.find_credentials(source):
            self.mask(child, at / child.name)

    def _expose_each_package(self, source: Path, at: Path) -> bool:
        """Mount the packages read-only in a writable folder. Return False if there are too many to mount.

        Vite and other tools cannot start unless they can write a cache into node_modules.
        """
        children = list(source.iterdir()) if source.is_dir() else []
        packages = [child for child in children if not child.name.startswith((".vite", ".cache"))]
        if not packages or self._packages_mounted + len(packages) > _MAX_PACKAGES:
            return False
        self._packages_mounted += len(packages)
        folder = self.private / hash_path(at)
        self.table.replace(at, folder)
        for package in packages:
            if not package.is_symlink():
                self.table.bind(package, at / package.name)
            elif not (folder / package.name).is_symlink():
                (folder / package.name).symlink_to(package.readlink())
        return True

    def mask(self, source: Path, at: Path) -> None:
        """Hide `source` by mounting an empty file or folder at `at`."""
        if not os.path.lexists(source) or source.is_symlink():
            return
        if source.is_dir():
            self.table.mount_empty(at)
        else:
            self._mount_text(at, "")

    def show(self, paths: Iterable[Path]) -> None:
        """Mount the paths read-only, unless they are visible already or must stay hidden."""
        for path in self._paths_to_mount(paths):
            self.table.bind(path, path)

    def add_command_paths(self, command: str) -> None:
        """Mount the paths that a command names. It may be a stranger's, so what is hidden stays hidden."""
        hidden = access.list_hidden_paths(self.repo, None)
        named = access.find_paths_in_command(command, self.toolchains)
        self.show(path for path in named if not any(map(Path(os.path.realpath(path)).is_relative_to, hidden)))

    def add_passed_paths(self, values: Iterable[str]) -> None:
        """Mount the paths in the variables that the user passes to commands."""
        for path in self._paths_to_mount(access.find_paths_in_variables(values), even_if_shown=True):
            self.table.bind(path, path)

    def _paths_to_mount(self, paths: Iterable[Path], *, even_if_shown: bool = False) -> Iterable[Path]:
        """Yield the real paths that may be mounted and are not yet visible.

        They come lazily and outermost first, so that a path in a folder just mounted is skipped.
        """
        real = {self.table.follow(path) for path in paths if os.access(path, os.F_OK)}
        stay_hidden = (
            *self.toolchains.private,
            *access.TEMPORARY,
            Path("/run"),
            Path("/dev"),
            self.repo.root,
        )
        for path in sorted(real):
            wanted = not any(path.is_relative_to(place) for place in (self.repo.root, "/dev", "/proc"))
            wanted = wanted and not any(place.is_relative_to(path) for place in stay_hidden)
            if wanted and (even_if_shown or not self.table.is_visible(path)):
                yield path

    def _mount_text(self, at: Path, text: str) -> None:
        source = self.scratch / f"{digest(text)}.txt"
        source.write_text(text)
        self.table.bind(source, at)


def _list_host_sockets() -> set[Path]:
    """List the host's Unix sockets, to which a read-only mount still lets a command connect."""
    rows = (row.split(maxsplit=7) for row in os.fsdecode(Path("/proc/net/unix").read_bytes()).splitlines())
    named = {row[7] for row in rows if len(row) == 8 and row[7].startswith("/")}
    return {Path(os.path.realpath(path)) for path in named}
