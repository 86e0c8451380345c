"""What one command may read and write under nono, where nothing can be mounted or masked."""

import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bot.core.ids import digest
from bot.git.files.disk import erase
from bot.git.repo import Repo
from bot.sandbox import access, git_access
from bot.sandbox.backends.nono import NonoPolicy
from bot.sandbox.ignored import copies
from bot.sandbox.toolchains import Toolchains
from bot.workspace.git_folder import GitFolder

_DEVICES: tuple[str, ...] = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_DEVICES += ("/dev/fd",) if sys.platform == "darwin" else ()  # On Linux it is a link into /proc.
_SHARED_DEVICES = ("/dev/shm", "/dev/ptmx", "/dev/pts")
"""Process pools and pseudo-terminals need these. They are shared with the user's other programs."""


@dataclass
class PolicyBuilder:
    repo: Repo
    toolchains: Toolchains
    agent: bool
    policy: NonoPolicy

    def add_system(self, settings: git_access.GitSettings | None) -> None:
        policy = self.policy
        policy.readable |= {*access.system_folders(agent=self.agent), *access.NEEDED_FROM_RUN, Path("/proc")}
        policy.writable |= set(map(Path, _DEVICES + (_SHARED_DEVICES if policy.network else ())))
        policy.hidden |= {*access.TEMPORARY, Path(tempfile.gettempdir()), Path("/run"), Path("/dev")}
        policy.hidden |= {
            *self.toolchains.private,
            self.repo.root,
            *access.always_hidden(self.repo, settings),
        }

    def add_toolchains(self, environments: Iterable[Path]) -> None:
        tools = self.toolchains
        behind = (path for environment in environments for path in tools.behind(environment / "bin"))
        self.show([*tools.installed, *behind, *tools.searched, *(self._caches if self.agent else ())])
        self.policy.hidden |= {path for path, _ in tools.settings()}

    def add_home(self, private: Path, tree: Path, temporary: Path) -> None:
        """Points the variables that name the home folder, caches and /tmp at folders of the command's own."""
        tools, home = self.toolchains, private / "home"
        outside = (path for path in (*tools.private, *tools.caches) if not _within(path, tools.homes))
        moves = {path: home / f".{digest(os.fsencode(path))}" for path in outside}
        moves |= dict.fromkeys(tools.homes, home)
        for folder in (home, *moves.values()):
            if not os.path.lexists(folder):
                folder.mkdir(parents=True)
        self._fill_home(moves, tree)
        self.policy.writable |= {home, temporary}
        variables = {
            name: moved if (moved := copies.replace_paths(value, moves)) != value else str(home / f".{name}")
            for name, value in tools.writable_variables().items()
        }
        variables |= {"HOME": str(home), **dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(temporary))}
        # Java reads neither HOME nor TMPDIR.
        java = shlex.join([f"-Duser.home={home}", f"-Djava.io.tmpdir={temporary}"])
        variables["JAVA_TOOL_OPTIONS"] = f"{tools.env.get('JAVA_TOOL_OPTIONS', '')} {java}".lstrip()
        self.policy.variables |= variables

    @contextmanager
    def read_only_git(
        self, work: GitFolder, settings: git_access.GitSettings, git_dir: Path
    ) -> Iterator[None]:
        """Points the tree's `.git` file at history without settings or hooks, and restores it afterwards."""
        git_dir.mkdir()
        parts = git_access.readable(work)
        for part in parts:
            if part.name == "HEAD":  # Git would take a link for the name of a branch.
                shutil.copyfile(part, git_dir / part.name)
            else:
                (git_dir / part.name).symlink_to(part)
        (git_dir / "config").write_text(settings.harmless)
        self.policy.readable |= {git_dir, *parts, *git_access.borrowed_objects(self.repo)}
        self.policy.variables["GIT_CONFIG_NOSYSTEM"] = "1"  # Git stops at a file that it may not read.
        pointer = self.policy.cwd / ".git"
        original = pointer.read_bytes() if pointer.exists() else None
        pointer.write_bytes(os.fsencode(f"gitdir: {git_dir}\n"))
        try:
            yield
        finally:
            erase(pointer)
            if original:
                pointer.write_bytes(original)

    def show(self, paths: Iterable[Path]) -> None:
        """Lets the command read paths outside the user's checkout."""
        closed = (self.repo.root, *access.always_hidden(self.repo, None))
        self.lend(path for path in paths if not _within(Path(os.path.realpath(path)), closed))

    def lend(self, paths: Iterable[Path]) -> None:
        """Lets the command read the paths, apart from the credentials at their top."""
        for path in map(Path, map(os.path.realpath, paths)):
            # Like bubblewrap, show nothing that holds the checkout, the home folder or the devices.
            private = (self.repo.root, *self.toolchains.homes, Path("/dev"))
            if os.access(path, os.F_OK) and not any(place.is_relative_to(path) for place in private):
                self.policy.readable.add(path)
                self.policy.hidden.update(access.credentials_in(path))

    @property
    def _caches(self) -> list[Path]:
        return [*self.toolchains.caches, *self.toolchains.stores]

    def _fill_home(self, moves: Mapping[Path, Path], tree: Path) -> None:
        """Writes the settings, copies the packages that the tree builds from, and links the toolchains."""
        tools = self.toolchains

        def places(paths: Iterable[Path]) -> Iterator[tuple[Path, Path]]:
            """Those that are still free, and not behind a link that we or an earlier command made."""
            for path in sorted(path for path in paths if _within(path, moves)):
                place = Path(copies.replace_paths(str(path), moves))
                if not os.path.lexists(place) and os.path.realpath(place) == str(place):
                    place.parent.mkdir(parents=True, exist_ok=True)
                    yield path, place

        settings = dict(tools.settings())
        for path, place in places(settings):
            place.write_text(settings[path])
        if not self.agent:
            for path, place in places(path for path, name in tools.stores.items() if (tree / name).exists()):
                place.mkdir()
                if copies.is_small_enough(path):
                    copies.copy(path, place, whole=True)
        shown = {*self.policy.readable, *tools.installed, *(self._caches if self.agent else ())}
        for path, place in places(path for path in shown if path not in moves):
            place.symlink_to(path)


def _within(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))
