"""Runs git on a real folder, to list its files and to read its changes into git objects."""

import os
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bot.core.data.changes import Entry, File
from bot.git.content.diffs import parse_raw_diff
from bot.git.content.objects import LINK, SUBMODULE
from bot.git.files.disk import is_plain_file
from bot.git.files.paths import is_storable, join_nul, parents, split_nul
from bot.git.repo import Environment, Repo
from bot.git.worktree_records import find_git_dir

# What running tests leaves behind, whether or not the project thought to ignore it.
_CACHES = ("__pycache__/", ".hypothesis/", ".coverage", ".coverage.*", ".nyc_output/", ".eslintcache")


@dataclass(frozen=True)
class GitFolder:
    """A folder with the git directory and index to use for it. Its own `.git` is never consulted.

    No command here enters a submodule or a nested repository, whose configuration could name code to run.
    """

    repo: Repo
    path: Path
    env: Environment
    options: tuple[str, ...] = ()

    @classmethod
    def of(cls, repo: Repo, path: Path, git_dir: Path) -> "GitFolder":
        """Return the folder at `path`, using the given git directory and its index."""
        return cls(repo, path, {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(path)})

    @classmethod
    def at(cls, repo: Repo, path: Path) -> "GitFolder | None":
        """Return the user's checkout or a linked worktree at `path`, or None for any other folder."""
        git_dir = find_git_dir(repo, path)
        return cls.of(repo, path, git_dir) if git_dir else None

    async def git(self, *args: str, **more: Any) -> bytes:
        """Run git in this folder and return its output."""
        return await self.repo.git(*self.options, *args, cwd=self.path, env=self.env, **more)

    async def ls_files(self, *options: str) -> list[str]:
        """Return the rows that `git ls-files` prints with these options."""
        return split_nul(await self.git("ls-files", "-z", *options))

    async def list_staged(self) -> list[tuple[str, File]]:
        """List the index. A path with a conflict is there once for each side."""
        rows = (row.split("\t", 1) for row in await self.ls_files("--stage"))
        return [(path, File(*about.split()[:2])) for about, path in rows]

    async def untracked(self, excluded: Container[str] = ()) -> list[str]:
        """List untracked files, apart from ignored ones, caches and nested repositories."""
        found = await self.ls_files("--others", "--exclude-standard", *(f"--exclude={c}" for c in _CACHES))
        return [path for path in found if is_storable(path) and not is_under_any(path, excluded)]

    async def grep_skips_tracked_files(self, path: str) -> bool:
        """Tell whether `git grep --untracked` would skip tracked files at or under a path."""
        if await self.ls_files("--cached", "--ignored", "--exclude-standard", "--", path or "."):
            return True
        tracked = await self.ls_files("--cached", "--", path or ".")

        def in_nested_repository() -> bool:
            folders = {name[: name.rfind("/") + 1] for name in tracked}
            above = {each for folder in folders for each in parents(folder)}
            return any(os.path.lexists(f"{self.path}/{each}/.git") for each in above)

        return await self.repo.thread(in_nested_repository)

    async def status(self) -> tuple[list[str], list[str]]:
        """Return the ignored paths and the other untracked files. An ignored folder is one path."""
        command = ("status", "--porcelain", "-z", "--no-renames", "--ignore-submodules", "--ignored=matching")
        rows = [row.removesuffix("/") for row in split_nul(await self.git(*command, "--untracked-files=all"))]
        return [row[3:] for row in rows if row[0] == "!"], [row[3:] for row in rows if row[0] == "?"]

    async def ignored(self) -> list[str]:
        """List the ignored files and folders."""
        return (await self.status())[0]

    async def filter_ignored(self, paths: Sequence[str]) -> list[str]:
        """Return those of the paths that git would ignore. A folder's path must end in a slash."""
        if not paths:
            return []
        env = {**self.env, "GIT_LITERAL_PATHSPECS": "0"}  # which check-ignore refuses; ./ turns magic off
        command, listed = ("check-ignore", "-z", "--stdin"), join_nul([f"./{path}" for path in paths])
        found = await self.repo.git(*command, input=listed, cwd=self.path, env=env, ok=(0, 1))
        return [path.removeprefix("./") for path in split_nul(found)]

    async def is_ignored(self, path: str) -> bool:
        """Tell whether git ignores the path. A tracked file is never ignored."""
        return bool(await self.filter_ignored([path]))

    async def read_changes(self, tree: str, excluded: Container[str] = ()) -> tuple[Entry, ...]:
        """Stage the folder's files, and return how they differ from a tree."""
        touched = parse_raw_diff(
            await self.git("diff-files", "-z", "--no-renames", "--ignore-submodules=all")
        )
        if gone := [entry.path for entry in touched if not entry.new]:
            await self.git("update-index", "--force-remove", "-z", "--stdin", input=join_nul(gone))
        if present := [entry.path for entry in touched if entry.new] + await self.untracked(excluded):
            command = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            await self.git(*command, input=join_nul(present))
        found = parse_raw_diff(await self.git("diff-index", "--cached", "-z", "--no-renames", tree, "--"))
        entries = await self.repo.objects.pipe.call(
            lambda: [self._undo_normalization(entry) for entry in found]
        )
        return tuple(entry for entry in entries if entry.old != entry.new)

    def _undo_normalization(self, entry: Entry) -> Entry:
        """Undo git's line-ending conversion for a file that was committed without it."""
        old, new, objects = entry.old, entry.new, self.repo.objects
        place = self.path / entry.path
        if not old or not new or {old.mode, new.mode} & {LINK, SUBMODULE} or not is_plain_file(place):
            return entry
        data = place.read_bytes()
        raw = objects.id_of("blob", data)
        if raw in (old.blob, new.blob):
            return replace(entry, new=File(new.mode, raw))
        before = objects.read(old.blob)
        if b"\r\n" not in before or objects.id_of("blob", data.replace(b"\r\n", b"\n")) != new.blob:
            return entry
        same = objects.id_of("blob", before.replace(b"\r\n", b"\n")) == new.blob
        return replace(entry, new=File(new.mode, old.blob if same else objects.write("blob", data)))


def is_under_any(path: str, names: Container[str]) -> bool:
    """Tell whether the path or a folder above it is among the names."""
    return path in names or any(folder in names for folder in parents(path))
