"""What one command sees under bubblewrap: the system, the toolchains, its tree, and a git that only reads."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from bot.core.errors import Refused
from bot.core.ids import digest
from bot.git.repo import Repo
from bot.sandbox import access, git_access
from bot.sandbox.backends.bubblewrap import MountTable, can_overlay
from bot.sandbox.ignored import copies
from bot.sandbox.ignored.classify import is_cache, is_offered
from bot.sandbox.toolchains import Toolchains
from bot.workspace.git_folder import GitFolder

_GIT = Path("/run/wf-bot/git")
_MOST_HIDDEN = 2000
"""bubblewrap takes 9,000 arguments, and each hidden file needs three."""


@dataclass
class MountBuilder:
    repo: Repo
    toolchains: Toolchains
    agent: bool
    overlays: bool
    scratch: Path
    """Lasts for this command."""
    private: Path
    """Takes what is written to the home folder and to loans. For the user's commands it lasts, so that a
    check finds what `--setup` installed."""
    view: MountTable = field(default_factory=MountTable)

    def add_system(self) -> None:
        for folder in access.system_folders(agent=self.agent):
            if not folder.is_symlink():
                self.view.bind(folder, folder)
            self.view.follow(folder)
        self.view.blank(Path("/run"))
        for folder in access.TEMPORARY:
            self.view.replace(self.view.follow(folder), self.scratch / _name(folder))
        for folder in map(self.view.follow, self.toolchains.private):
            if folder not in access.TEMPORARY and folder != Path("/"):
                self.view.replace(folder, self.private / _name(folder))
        self.show(access.NEEDED_FROM_RUN)

    def add_toolchains(self, folder: Path, environments: Iterable[Path]) -> None:
        tools = self.toolchains
        installed = [*tools.installed, *(path for env in environments for path in tools.behind(env / "bin"))]
        for path in self._hidden(path for path in installed if not path.is_relative_to(folder)):
            self.lend(path, path)
        for path in self._hidden([*tools.caches, *tools.stores], even_if_shown=True):
            if self.overlays or self.agent:
                self.lend(path, path)
                continue
            own = self.private / _name(path)
            used = path in tools.stores and (folder / tools.stores[path]).exists()
            if used and not own.exists() and copies.is_small_enough(path):
                copies.copy(path, own, whole=True)
            self.view.replace(path, own)
        self.show(tools.searched)
        for path, text in tools.settings():
            self._put(self.view.follow(path), text)

    def add_tree(self, folder: Path, *, writable: bool) -> None:
        """At the checkout's path, where editable installs and workspace links lead."""
        self.view.bind(folder, self.repo.root, writable=writable)
        if not folder.is_relative_to(self.repo.root):
            self.view.link(folder, self.repo.root)

    def add_git(self, work: GitFolder, settings: git_access.GitSettings) -> None:
        dot_git = self.repo.root / ".git"
        git_dir = dot_git if (work.path / ".git").is_dir() else _GIT
        self.view.blank(git_dir)
        for part in git_access.readable(work):
            self.view.bind(part, git_dir / part.name)
        self._put(git_dir / "config", settings.harmless)
        if git_dir != dot_git:
            self._put(dot_git, f"gitdir: {git_dir}\n")
        self.show(git_access.borrowed_objects(self.repo))

    def hide_ours(self, folder: Path, settings: git_access.GitSettings | None) -> None:
        """Call last: it hides only what the rest would show."""
        for path in (*access.always_hidden(self.repo, settings), *_sockets()):
            if not path.is_relative_to(self.repo.root):
                if self.view.shows(path):
                    self.mask(path, path)
            elif (inside := path.relative_to(self.repo.root)).parts[:1] != (".git",):
                self.mask(folder / inside, path)

    def guard(self, folder: Path, ignored: list[str]) -> None:
        """Hides a folder's own ignored files, and keeps those that are offered from being changed."""
        guarded = [
            path for path in ignored if not is_cache(Path(path).name) and not (folder / path).is_symlink()
        ]
        if len(guarded) > _MOST_HIDDEN:
            raise Refused(
                f"{folder} has {len(guarded):,} ignored files and folders, and the sandbox can guard "
                f"{_MOST_HIDDEN:,}; remove some, or give the agent `isolation`"
            )
        for path in guarded:
            guard = self.lend if is_offered(folder / path, agent=self.agent) else self.mask
            guard(folder / path, self.repo.root / path)

    def lend(self, source: Path, at: Path) -> None:
        """Shows a folder that the command may seem to change, where there are overlays, but never does."""
        fit = self.overlays and source.is_dir() and not self.private.is_relative_to(source)
        if fit and can_overlay(source):
            self.view.overlay(source, at, None if self.agent else self.private / _name(at))
        else:
            self.view.bind(source, at)
        for child in access.credentials_in(source):
            self.mask(child, at / child.name)

    def mask(self, source: Path, at: Path) -> None:
        if not os.path.lexists(source) or source.is_symlink():
            return
        if source.is_dir():
            self.view.blank(at)
        else:
            self._put(at, "")

    def show(self, paths: Iterable[Path]) -> None:
        for path in self._hidden(paths):
            self.view.bind(path, path)

    def hand_over(self, values: Iterable[str], command: str) -> None:
        """Shows the paths that the user names: in the variables that they pass, or in their command."""
        for path in self._hidden(access.paths_in_variables(values), even_if_shown=True):
            self.view.bind(path, path)
        self.show(access.paths_in_command(command, self.toolchains))

    def _hidden(self, paths: Iterable[Path], *, even_if_shown: bool = False) -> Iterable[Path]:
        """Outermost first, and lazily, so that a folder once shown spares those in it a mount."""
        real = {self.view.follow(path) for path in paths if os.access(path, os.F_OK)}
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
            if wanted and (even_if_shown or not self.view.shows(path)):
                yield path

    def _put(self, at: Path, text: str) -> None:
        source = self.scratch / f"{digest(text)}.txt"
        source.write_text(text)
        self.view.bind(source, at)


def _name(path: Path) -> str:
    return digest(os.fsencode(path))


def _sockets() -> set[Path]:
    """The host's sockets, to which a read-only mount still lets a command connect."""
    rows = (row.split(maxsplit=7) for row in os.fsdecode(Path("/proc/net/unix").read_bytes()).splitlines())
    named = {row[7] for row in rows if len(row) == 8 and row[7].startswith("/")}
    return {Path(os.path.realpath(path)) for path in named}
