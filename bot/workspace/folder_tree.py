"""A real folder as a tree: the user's checkout, a linked worktree, or a folder outside git."""

import asyncio
import os
import shutil
import stat
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TypeVar

from bot.core.data.changes import Entry
from bot.core.errors import DiskFull, Refused
from bot.git.content.secret_files import require_no_secrets
from bot.git.errors import GitError, TreeError
from bot.git.files.disk import is_plain_file, overwrite, stat_files
from bot.git.files.paths import is_storable, resolve_inside
from bot.git.repo import Repo
from bot.git.worktree_records import find_git_dir
from bot.workspace import trees
from bot.workspace.git_folder import GitFolder, is_under_any
from bot.workspace.grep import grep
from bot.workspace.history import History
from bot.workspace.trees import GrepHits, HistoryKind

T = TypeVar("T")

_IGNORED_OUTSIDE_GIT = ".env\n.env.*\n.venv/\nnode_modules/\n"


class _SharedState:
    """The state that all of a run's FolderTree objects share."""

    def __init__(self, repo: Repo) -> None:
        self.repo = repo
        self.hidden: dict[Path, set[str]] = {}
        """Each folder's ignored paths before any edit, so that editing .gitignore reveals nothing."""
        self.lock = asyncio.Lock()

    async def ensure_empty_git_dir(self) -> Path:
        """Return an empty git directory, which lets git list, ignore and search in a plain folder."""
        place = self.repo.scratch / "plain.git"
        async with self.lock:
            if not place.exists():
                await self.repo.git("init", "--quiet", "--bare", "--template=", place.name, cwd=place.parent)
                (place / "info").mkdir()
                (place / "info/exclude").write_text(_IGNORED_OUTSIDE_GIT)
        return place


class FolderTree:
    """A Tree that reads and writes the files of a real folder directly."""

    def __init__(self, repo: Repo, root: Path) -> None:
        self.root = root if root == repo.root else root.resolve()
        self.wrote = False
        self._repo = repo
        self._shared = repo.part(_SharedState)

    async def entries(self, base: str) -> tuple[Entry, ...]:
        """Return how the folder differs from a commit, uncommitted and untracked files included."""
        git_dir = self._require_git_dir()
        with tempfile.TemporaryDirectory(dir=self._repo.scratch) as name:
            index = Path(name, "index")
            with suppress(FileNotFoundError):
                await self._repo.thread(shutil.copy2, git_dir / "index", index)
            env = {**(await self._folder()).env, "GIT_INDEX_FILE": str(index)}
            return await GitFolder(self._repo, self.root, env).read_changes(base, self._hidden)

    async def paths(self) -> Sequence[str]:
        found = await self._list_files()
        return await self._run_in_thread(
            lambda: sorted(path for path in found if os.path.lexists(f"{self.root}/{path}"))
        )

    async def read(self, path: str) -> bytes:
        path = await self._resolve(path)

        def read() -> bytes:
            trees.require_small(path, self._require_file(path).stat().st_size)
            data = (self.root / path).read_bytes()
            require_no_secrets(path, data)
            return data

        return await self._run_in_thread(read)

    async def write(self, path: str, data: bytes) -> None:
        trees.require_small(path, len(data))
        path = await self._resolve(path)

        def write() -> None:
            place = (
                self._require_file(path)
                if os.path.lexists(self.root / path)
                else self._prepare_new_path(path)
            )
            overwrite(place, data)

        await self._change(write, path)

    async def delete(self, path: str) -> None:
        path = await self._resolve(path, follow=False)
        await self._change(lambda: self._require_file(path).unlink(), path)

    async def move(self, path: str, new_path: str) -> None:
        path, new_path = await self._resolve(path, follow=False), await self._resolve(new_path, follow=False)
        await self._change(
            lambda: self._require_file(path).rename(self._prepare_new_path(new_path)), path, new_path
        )

    async def grep(self, regex: str, path: str = "", glob: str = "") -> GrepHits:
        path = await self._resolve(path)
        if not (self.root / path).exists():
            raise trees.missing_error(path)
        glob = glob if (self.root / path).is_dir() else ""
        folder, found = await self._folder(), dict[str, bytes]()
        for source in (
            (None, "--untracked") if await folder.grep_skips_tracked_files(path) else ("--untracked",)
        ):
            hits = await grep(self._repo, regex, path, glob, source=source, cwd=self.root, env=folder.env)
            found |= hits.printed

        def filter_hits() -> GrepHits:
            safe = (name for name in found if is_storable(name) and is_plain_file(self.root / name))
            return GrepHits(
                {name: found[name] for name in sorted(safe) if not is_under_any(name, self._hidden)}
            )

        return await self._run_in_thread(filter_hits)

    async def history(self, kind: HistoryKind, ref: str = "", path: str = "") -> str:
        try:
            self._require_git_dir()
            head = (await (await self._folder()).git("rev-parse", "--verify", "HEAD")).decode().strip()
        except (Refused, GitError) as error:
            raise TreeError("There is no history: the folder is outside git, or has no commit.") from error
        return await History(self._repo, head, lambda: self.entries(head)).answer(
            kind, ref, await self._resolve(path)
        )

    async def find_installation(self) -> Path | None:
        return None

    @asynccontextmanager
    async def on_disk(self) -> AsyncIterator[Path]:
        await self._remember_ignored()
        before = None if self.wrote else await self._stat_files()
        try:
            yield self.root
        finally:
            self.wrote = self.wrote or before != await self._stat_files()

    async def close(self) -> None:
        """Do nothing, since this tree holds no resources."""

    @property
    def _hidden(self) -> set[str]:
        return self._shared.hidden.get(self.root, set())

    def _require_git_dir(self) -> Path:
        if git_dir := find_git_dir(self._repo, self.root):
            return git_dir
        raise Refused(f"{self.root} is not a git repository")

    async def _folder(self) -> GitFolder:
        git_dir = find_git_dir(self._repo, self.root) or await self._shared.ensure_empty_git_dir()
        return GitFolder.of(self._repo, self.root, git_dir)

    async def _list_files(self) -> set[str]:
        """List tracked files, even deleted ones, and untracked files that are not ignored."""
        folder = await self._folder()
        return {*await folder.ls_files("--cached"), *await folder.untracked(self._hidden)}

    async def _stat_files(self) -> object:
        return await self._repo.thread(stat_files, self.root, await self._list_files())

    async def _remember_ignored(self) -> None:
        folder = await self._folder()
        async with self._shared.lock:
            if self.root not in self._shared.hidden:
                self._shared.hidden[self.root] = set(await folder.ignored())

    async def _resolve(self, given: str, follow: bool = True) -> str:
        path = await resolve_inside(self.root, given, self._link_target, follow=follow)
        try:
            if path and (is_under_any(path, self._hidden) or await (await self._folder()).is_ignored(path)):
                raise trees.ignored_error(given)
        except GitError as error:
            raise TreeError(f"{given} is not in this repository: {str(error).rpartition(': ')[2]}") from error
        return path

    async def _link_target(self, path: str) -> str | None:
        try:
            return str((self.root / path).readlink())
        except OSError:
            return None

    def _require_file(self, path: str) -> Path:
        place = self.root / path
        if not os.path.lexists(place):
            raise trees.missing_error(path)
        if stat.S_IFMT(place.lstat().st_mode) not in (stat.S_IFREG, stat.S_IFLNK):
            raise trees.not_a_file_error(path)
        return place

    def _prepare_new_path(self, path: str) -> Path:
        place = self.root / path
        if os.path.lexists(place):
            raise trees.taken_error(path)
        place.parent.mkdir(parents=True, exist_ok=True)
        return place

    async def _change(self, action: Callable[[], object], *paths: str) -> None:
        if any(Path(path).name.lower() == ".gitignore" for path in paths):
            await self._remember_ignored()
        await self._run_in_thread(action)
        self.wrote = True

    async def _run_in_thread(self, action: Callable[[], T]) -> T:
        try:
            return await self._repo.thread(action)
        except OSError as error:
            DiskFull.raise_for(error)
            raise TreeError(f"{error.strerror}: {error.filename or self.root}") from error
