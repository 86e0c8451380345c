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

_DEVICES: tuple[str, ...] = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_DEVICES += ("/dev/fd",) if sys.platform == "darwin" else ()  # On Linux it is a link into /proc.
_SHARED_DEVICES = ("/dev/shm", "/dev/ptmx", "/dev/pts")
"""Process pools and pseudo-terminals need these. They are shared with the user's other programs."""
_TEMPORARY_VARIABLES = ("TMPDIR", "TMP", "TEMP", "JOBLIB_TEMP_FOLDER")
"""joblib would use /dev/shm, and fail to clean up where it cannot list."""


@dataclass
class PolicyBuilder:
    """Fills in the nono policy of one command."""

    repo: Repo
    toolchains: Toolchains
    agent: bool
    policy: NonoPolicy

    def add_system(self, settings: git_access.GitSettings | None) -> None:
        """Allow reading the system, and hide the home folder, the checkout and wf-bot's state."""
        policy = self.policy
        policy.readable |= {
            *access.list_system_folders(unreviewed=not policy.network),
            *access.NEEDED_FROM_RUN,
            Path("/proc"),
        }
        policy.devices |= set(map(Path, _DEVICES + (_SHARED_DEVICES if policy.network else ())))
        policy.hidden |= {*access.TEMPORARY, Path(tempfile.gettempdir()), Path("/run"), Path("/dev")}
        policy.hidden |= {
            *self.toolchains.private,
            self.repo.root,
            *access.list_hidden_paths(self.repo, settings),
        }

    def add_toolchains(self, environments: Iterable[Path]) -> None:
        """Allow reading the installed tools, and hide their settings files."""
        tools = self.toolchains
        behind = (
            path for environment in environments for path in tools.find_installations(environment / "bin")
        )
        self.show([*tools.installed, *behind, *tools.searched, *(self._caches if self.agent else ())])
        self.policy.hidden |= {path for path, _ in tools.read_settings()}

    def add_home(self, private: Path, tree: Path, temporary: Path) -> None:
        """Give the command its own home, cache and temporary folders, through its variables."""
        tools, home = self.toolchains, private / "home"
        outside = (path for path in (*tools.private, *tools.caches) if not _is_within(path, tools.homes))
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
        variables |= {"HOME": str(home), **dict.fromkeys(_TEMPORARY_VARIABLES, str(temporary))}
        # Java reads neither HOME nor TMPDIR.
        java = shlex.join([f"-Duser.home={home}", f"-Djava.io.tmpdir={temporary}"])
        variables["JAVA_TOOL_OPTIONS"] = f"{tools.env.get('JAVA_TOOL_OPTIONS', '')} {java}".lstrip()
        self.policy.variables |= variables

    @contextmanager
    def read_only_git(self, view: git_access.GitView, git_dir: Path, *, own_index: bool) -> Iterator[None]:
        """Point the tree's `.git` file at a view of git, then restore it."""
        git_dir.mkdir()
        linked = view.parts
        if own_index:
            linked = git_access.make_own_index(view, git_dir, view.objects)
            self.policy.writable.add(git_dir)
        for part in linked:
            if part.name == "HEAD":  # Git would take a link for the name of a branch.
                shutil.copyfile(part, git_dir / part.name)
            else:
                (git_dir / part.name).symlink_to(part)
        (git_dir / "config").write_text(view.config)
        self.policy.readable |= {git_dir, *view.parts, *view.alternates}
        pointer = self.policy.cwd / ".git"
        original = pointer.read_bytes() if pointer.exists() else None
        pointer.write_bytes(os.fsencode(f"gitdir: {git_dir}\n"))
        try:
            yield
        finally:
            erase(pointer)
            if original and pointer.parent.is_dir():  # An interrupted run may have removed its checkouts.
                pointer.write_bytes(original)

    def skip_system_git_settings(self, scripts: Path) -> None:
        """Keep git from the system's settings. They are hidden, and git stops at a file that it may not read.

        The variable is not enough, since tools such as setuptools-scm and pre-commit run git without it.
        """
        variables = self.policy.variables
        variables["GIT_CONFIG_NOSYSTEM"] = "1"
        folders = variables["PATH"].split(os.pathsep)
        if git := shutil.which("git", path=os.pathsep.join(filter(os.path.isabs, folders))):
            scripts.mkdir()
            (scripts / "git").write_text(f'#!/bin/sh\nGIT_CONFIG_NOSYSTEM=1 exec {shlex.quote(git)} "$@"\n')
            (scripts / "git").chmod(0o755)
            self.policy.readable.add(scripts)
            folders.insert(list(map(Path, folders)).index(Path(git).parent), str(scripts))
            variables["PATH"] = os.pathsep.join(folders)

    def show(self, paths: Iterable[Path]) -> None:
        """Allow reading those of the paths that are outside the checkout and not always hidden."""
        closed = (self.repo.root, *access.list_hidden_paths(self.repo, None))
        closed += (Path("/dev"), Path("/proc"))
        self.expose(path for path in paths if not _is_within(Path(os.path.realpath(path)), closed))

    def expose(self, paths: Iterable[Path]) -> None:
        """Allow reading the paths, apart from the credentials at their top."""
        for path in map(Path, map(os.path.realpath, paths)):
            # Like bubblewrap, show nothing that holds the checkout, the home folder or the devices.
            private = (self.repo.root, *self.toolchains.homes, Path("/dev"))
            if os.access(path, os.F_OK) and not any(place.is_relative_to(path) for place in private):
                self.policy.readable.add(path)
                self.policy.hidden.update(access.find_credentials(path))

    @property
    def _caches(self) -> list[Path]:
        return [*self.toolchains.caches, *self.toolchains.stores]

    def _fill_home(self, moves: Mapping[Path, Path], tree: Path) -> None:
        """Write the settings, copy the packages that the tree needs, and link the toolchains."""
        tools = self.toolchains

        def places(paths: Iterable[Path]) -> Iterator[tuple[Path, Path]]:
            """Yield each path with its new place, unless that exists or is behind a link."""
            moved = (path for path in paths if _is_within(path, moves))
            # Where HOME is not the account's home folder and both have a path, HOME's is the one in use.
            for path in sorted(moved, key=lambda path: (not path.is_relative_to(Path.home()), path)):
                place = Path(copies.replace_paths(str(path), moves))
                if not os.path.lexists(place) and os.path.realpath(place) == str(place):
                    place.parent.mkdir(parents=True, exist_ok=True)
                    yield path, place

        settings = dict(tools.read_settings())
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


def _is_within(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))
