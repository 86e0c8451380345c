"""A copy of a folder for one command, since nono cannot hide or protect the files within a folder."""

import os
import shutil
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class _FileState(NamedTuple):
    mode: int
    size: int = 0
    changed_at: int = 0


class WorkingCopy:
    """A temporary copy of a folder, whose changes can be written back.

    Paths in `excluded`, and anything named `.git`, are neither copied nor written back.
    """

    def __init__(self, folder: Path, path: Path, excluded: Collection[str]) -> None:
        self._folder, self.path, self._excluded = folder, path, excluded
        self._by_lower_case = {name.lower(): name for name in excluded}
        path.mkdir()
        for name, state in self._walk(folder):
            _copy(folder / name, path / name, state)
        self._before = dict(self._walk(path))

    def write_back(self) -> None:
        """Apply the copy's changes to the folder, keeping what others changed there meanwhile."""
        after = dict(self._walk(self.path))
        changed = {name: state for name, state in after.items() if self._before.get(name) != state}
        for name in sorted({*changed, *(self._before.keys() - after.keys())}, reverse=True):
            if self._is_inside(name):
                _remove(self._folder / name)
        for name, state in changed.items():
            if self._is_inside(name) and not os.path.lexists(self._folder / name):
                _copy(self.path / name, self._folder / name, state)

    def _is_excluded(self, name: str) -> bool:
        """Tell whether the path is excluded, also under another letter case, as on macOS."""
        if name in self._excluded:
            return True
        if twin := self._by_lower_case.get(name.lower()):
            with suppress(OSError):
                return (self._folder / name).samefile(self._folder / twin)
        return False

    def _is_inside(self, name: str) -> bool:
        """Tell whether the path's parent is reached without a symbolic link."""
        parent = (self._folder / name).parent
        return Path(os.path.realpath(parent)) == parent

    def _walk(self, top: Path, prefix: str = "") -> Iterator[tuple[str, _FileState]]:
        """Yield files, links and folders, each folder before its content."""
        with suppress(FileNotFoundError, PermissionError):
            for entry in list(os.scandir(top / prefix)):
                name = prefix + entry.name
                if entry.name.lower() == ".git" or self._is_excluded(name):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    yield name, _FileState(stat.S_IFDIR)
                    yield from self._walk(top, f"{name}/")
                elif entry.is_symlink() or entry.is_file():
                    found = entry.stat(follow_symlinks=False)
                    yield name, _FileState(found.st_mode, found.st_size, found.st_ctime_ns)


def _copy(source: Path, target: Path, state: _FileState) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if stat.S_ISDIR(state.mode):
        target.mkdir(exist_ok=True)
        return
    with suppress(FileNotFoundError, PermissionError):  # Another agent removed it, or it cannot be read.
        shutil.copy2(source, target, follow_symlinks=False)


def _remove(path: Path) -> None:
    """Remove a file or an empty folder. What remains in a folder was hidden from the command, and stays."""
    with suppress(OSError):
        if path.is_dir() and not path.is_symlink():
            path.rmdir()
        else:
            path.unlink()
