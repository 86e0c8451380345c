"""Reads a real folder back into git objects, through an index that is ours."""

import os
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bot.core.changes import Entry, File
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
        return cls(repo, path, {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(path)})

    @classmethod
    def at(cls, repo: Repo, path: Path) -> "GitFolder | None":
        """The user's checkout or a linked worktree, with its own index. None for any other folder."""
        git_dir = find_git_dir(repo, path)
        return cls.of(repo, path, git_dir) if git_dir else None

    async def git(self, *args: str, **more: Any) -> bytes:
        return await self.repo.git(*self.options, *args, cwd=self.path, env=self.env, **more)

    async def listed(self, *options: str) -> list[str]:
        return split_nul(await self.git("ls-files", "-z", *options))

    async def untracked(self, excluded: Container[str] = ()) -> list[str]:
        """Apart from ignored files, caches and nested repositories."""
        found = await self.listed("--others", "--exclude-standard", *(f"--exclude={c}" for c in _CACHES))
        return [path for path in found if is_storable(path) and not is_under_any(path, excluded)]

    async def walk_misses(self, path: str) -> bool:
        """Whether `git grep --untracked` would pass over tracked files at or under a path."""
        if await self.listed("--cached", "--ignored", "--exclude-standard", "--", path or "."):
            return True
        tracked = await self.listed("--cached", "--", path or ".")

        def in_nested_repository() -> bool:
            folders = {name[: name.rfind("/") + 1] for name in tracked}
            above = {each for folder in folders for each in parents(folder)}
            return any(os.path.lexists(f"{self.path}/{each}/.git") for each in above)

        return await self.repo.thread(in_nested_repository)

    async def status(self) -> tuple[list[str], list[str]]:
        """What is ignored, a folder standing for its content, and each of the other untracked files."""
        asked = ("status", "--porcelain", "-z", "--no-renames", "--ignore-submodules", "--ignored=matching")
        rows = [row.removesuffix("/") for row in split_nul(await self.git(*asked, "--untracked-files=all"))]
        return [row[3:] for row in rows if row[0] == "!"], [row[3:] for row in rows if row[0] == "?"]

    async def ignored(self) -> list[str]:
        return (await self.status())[0]

    async def ignoring(self, paths: Sequence[str]) -> list[str]:
        """Those of the paths that are or would be ignored. A folder's must end in a slash."""
        if not paths:
            return []
        env = {**self.env, "GIT_LITERAL_PATHSPECS": "0"}  # which check-ignore refuses; ./ turns magic off
        asked, listed = ("check-ignore", "-z", "--stdin"), join_nul([f"./{path}" for path in paths])
        found = await self.repo.git(*asked, input=listed, cwd=self.path, env=env, ok=(0, 1))
        return [path.removeprefix("./") for path in split_nul(found)]

    async def is_ignored(self, path: str) -> bool:
        """A tracked file never is."""
        return bool(await self.ignoring([path]))

    async def read_back(self, tree: str, excluded: Container[str] = ()) -> tuple[Entry, ...]:
        """How the folder differs from a tree. Brings the index up to date."""
        touched = parse_raw_diff(
            await self.git("diff-files", "-z", "--no-renames", "--ignore-submodules=all")
        )
        if gone := [entry.path for entry in touched if not entry.new]:
            await self.git("update-index", "--force-remove", "-z", "--stdin", input=join_nul(gone))
        if present := [entry.path for entry in touched if entry.new] + await self.untracked(excluded):
            asked = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            await self.git(*asked, input=join_nul(present))
        found = parse_raw_diff(await self.git("diff-index", "--cached", "-z", "--no-renames", tree, "--"))
        entries = await self.repo.objects.pipe.call(lambda: [self._unnormalized(entry) for entry in found])
        return tuple(entry for entry in entries if entry.old != entry.new)

    def _unnormalized(self, entry: Entry) -> Entry:
        """Undoes what `git add` does to a file that was committed without its attributes' conversion."""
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
    """Whether the path or a folder above it is among the names."""
    return path in names or any(folder in names for folder in parents(path))
