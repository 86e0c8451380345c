"""Finds the files of secrets in a command's folder, which unreviewed code must not read."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from bot.core.data.changes import File
from bot.core.secrets.patterns import (
    MAX_SECRET_FILE_BYTES,
    is_code,
    is_judged_by_settings,
    is_secret_file,
    is_secret_folder,
    list_random_secrets,
)
from bot.core.secrets.redaction import register_secret
from bot.git.content.objects import SUBMODULE
from bot.git.content.secret_files import find_secret_files
from bot.git.files.disk import is_plain_file
from bot.git.files.paths import parents
from bot.git.repo import Repo
from bot.sandbox.ignored.classify import is_environment, looks_secret
from bot.workspace.git_folder import GitFolder


class SecretPaths:
    """Lists the paths to hide. What does not change during a run is looked at once."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._walked: dict[Path, list[str]] = {}

    async def find(
        self,
        work: GitFolder,
        staged: list[tuple[str, File]],
        untracked: list[str],
        sources: Mapping[str, Path],
    ) -> dict[str, Path]:
        """Return the paths of secrets in a folder, each with the place on the host that it is shown from.

        `sources` has that place for each ignored path that the command gets, and for a submodule that the
        folder lacks.
        """
        found = await find_secret_files(self._repo, staged)
        unstaged = [*untracked, *await work.ls_files("--modified")]
        found |= await self._repo.thread(
            lambda: {path for path in unstaged if _holds_secrets(work.path, path)}
        )
        # A folder that makes its files secret is hidden whole, or renaming it would uncover them.
        paths = {next(filter(is_secret_folder, parents(path)), path) for path in found}
        hidden = {path: work.path / path for path in paths}
        # Git does not look into these. An untracked path is a folder only if it is a repository.
        nested = [*untracked, *(path for path, file in staged if file.mode == SUBMODULE)]
        for path, source in ({path: work.path / path for path in nested} | dict(sources)).items():
            if source.is_dir() and not source.is_symlink() and not is_environment(source):
                if source not in self._walked:
                    self._walked[source] = await self._repo.thread(list, walk_secret_paths(source))
                hidden |= {f"{path}/{name}": source / name for name in self._walked[source]}
        return {path: source for path, source in hidden.items() if os.path.realpath(source) == str(source)}


def walk_secret_paths(folder: Path) -> Iterator[str]:
    """Yield the paths of secrets in a folder that git cannot list. Only files of settings are read."""
    for parent, folders, files in os.walk(folder):
        hidden = {name for name in (*folders, *files) if _looks_secret_on_disk(Path(parent), name)}
        yield from (str(Path(parent, name).relative_to(folder)) for name in hidden)
        folders[:] = [
            name for name in folders if name not in hidden and not is_environment(Path(parent, name))
        ]


def register_secret_values(folder: Path, paths: Iterable[str]) -> None:
    """Have the passwords and tokens in a folder's files of secrets redacted, since a test may print one."""
    for path in paths:
        if not is_code(path) and _looks_secret_on_disk(folder, path):
            for value in list_random_secrets(_read_start(folder / path).decode(errors="replace")):
                register_secret(value)


def _looks_secret_on_disk(folder: Path, path: str) -> bool:
    name = path.rpartition("/")[2]
    return looks_secret(name) or (is_judged_by_settings(name) and _holds_secrets(folder, path))


def _holds_secrets(folder: Path, path: str) -> bool:
    return not is_code(path) and is_secret_file(path, _read_start(folder / path))


def _read_start(place: Path) -> bytes:
    """Read as much of a file as it takes to judge it, or nothing if it cannot be read."""
    with suppress(OSError):
        if is_plain_file(place):
            with place.open("rb") as file:
                return file.read(MAX_SECRET_FILE_BYTES + 1)
    return b""
