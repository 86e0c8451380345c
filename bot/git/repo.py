"""A repository, and the one way that git is run in it."""

import asyncio
import os
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from bot.core.data.changes import File
from bot.core.errors import Refused
from bot.git.content.objects import ObjectStore
from bot.git.errors import GitError
from bot.git.files.locks import FileLock, ScratchFolder
from bot.git.files.paths import join_nul, split_nul
from bot.git.locate import Location
from bot.git.processes import Pipe, Process, git_environment

T = TypeVar("T")
Environment = Mapping[str, str]
LISTINGS_CACHED = 8
MIN_PACKED_BLOBS = 101
"""git unpacks a smaller pack again."""


class Repo:
    """A git repository with an async interface. It starts and creates nothing until it is used."""

    def __init__(self, location: Location, others: Sequence[Path] = ()) -> None:
        self.location = location
        self.others = others
        """The folders of other repositories in the same migration, which its commands may not read."""
        self.root = location.root
        self.lock = FileLock(location.state_dir / "git.lock")
        """Held while worktrees are added or removed and branches are moved."""
        self._threads = ThreadPoolExecutor(8, "git")
        self._pipes: dict[tuple[str, ...], Pipe] = {}
        self._parts: dict[type, Any] = {}
        self._listings: dict[str, asyncio.Future[Mapping[str, File]]] = {}
        self._running: set[Process] = set()
        self._scratch_folder: ScratchFolder | None = None

    def close(self) -> None:
        """Stop this repository's git processes and delete its scratch folder."""
        for process in list(self._running):
            process.kill()
        self._threads.shutdown(cancel_futures=True)
        for pipe in self._pipes.values():
            pipe.close()
        if self._scratch_folder:
            self._scratch_folder.release()

    @property
    def common_dir(self) -> Path:
        """The git directory that all worktrees share. Raises Refused outside a repository."""
        if self.location.common_dir is None:
            raise Refused(f"{self.root} is not a git repository")
        return self.location.common_dir

    @property
    def shallow_file(self) -> Path:
        """The file in which a shallow clone lists the commits whose parents are missing."""
        return self.common_dir / "shallow"

    @property
    def scratch(self) -> Path:
        """This process's temporary folder, created on first use and removed by `close`."""
        self._scratch_folder = self._scratch_folder or ScratchFolder(self.location.cache_dir)
        return self._scratch_folder.folder

    @cached_property
    def objects(self) -> ObjectStore:
        return ObjectStore(
            self.common_dir / "objects", self.location.object_format, self.pipe("cat-file", "--batch")
        )

    @cached_property
    def _environment(self) -> Environment:
        return git_environment()

    def part(self, kind: type[T]) -> T:
        """Return this repository's one instance of `kind`, in which another module keeps its state."""
        if kind not in self._parts:
            self._parts[kind] = kind(self)  # type: ignore[call-arg]
        part: T = self._parts[kind]
        return part

    def pipe(self, *args: str, cwd: Path | None = None, env: Environment | None = None) -> Pipe:
        """Return the shared long-running git process for these arguments."""
        if args not in self._pipes:
            self._pipes[args] = Pipe(lambda: self._start(args, cwd, env))
        return self._pipes[args]

    async def git(
        self,
        *args: str,
        input: bytes | None = None,
        cwd: Path | None = None,
        env: Environment | None = None,
        ok: Sequence[int] = (0,),
        timeout: float | None = None,
        limit: int | None = None,
        with_stderr: bool = False,
    ) -> bytes:
        """Run git and return its output, cut at `limit` bytes. A command with a limit takes no input."""

        def run() -> bytes:
            process = self._start(args, cwd, env)
            self._running.add(process)
            try:
                with process.popen:
                    if limit:
                        return process.head(limit, ok)
                    return process.finish(input, ok, timeout, with_stderr)
            finally:
                self._running.discard(process)

        return await self.thread(run)

    async def line(self, *args: str, **options: Any) -> str:
        """Run git and return its output as text, without the final line break."""
        return os.fsdecode(await self.git(*args, **options)).removesuffix("\n")

    async def thread(self, function: Callable[..., T], *args: object) -> T:
        """Run a blocking function on one of the repository's threads."""
        return await asyncio.get_running_loop().run_in_executor(self._threads, function, *args)

    def _start(self, args: Sequence[str], cwd: Path | None, env: Environment | None) -> Process:
        if cwd is None:
            # Named outright, since a command may have rewritten the checkout's `.git` file.
            own = self.location.git_dir or self.common_dir
            env = {"GIT_DIR": str(own), "GIT_WORK_TREE": str(self.root), **(env or {})}
        return Process(args, cwd or self.root, {**self._environment, **(env or {})})

    def env_for_folder(self, folder: Path, index: Path | None = None) -> dict[str, str]:
        """Return the variables that point git at another folder and index than the user's."""
        return {
            "GIT_DIR": str(self.common_dir),
            "GIT_WORK_TREE": str(folder),
            "GIT_INDEX_FILE": str(index or self.scratch / "no-index"),
        }

    async def version(self) -> str:
        """Return git's version, such as `git version 2.43.0`."""
        return await self.line("version")

    async def resolve(self, ref: str) -> str:
        """Return the id of the commit that `ref` names, or raise Refused."""
        command = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        found = "" if "\0" in ref else await self.line(*command, ok=(0, 1, 128))
        if found.isalnum():
            return found
        if ref == "HEAD":
            raise Refused(f"{self.root} has no commit yet; make one first")
        raise Refused(f"{ref!r} is not a commit, branch or tag of {self.root}")

    async def branch(self) -> str:
        """Return the current branch, or "" when HEAD is detached."""
        return await self.line("branch", "--show-current")

    async def full_name(self, ref: str) -> str:
        """Return the full name of the branch or tag that `ref` means, or else the id of its commit."""
        verify = ("rev-parse", "--verify", "--quiet")
        name = await self.line(*verify, "--symbolic-full-name", "--end-of-options", ref, ok=(0, 1))
        return (
            name if name.startswith("refs/") else await self.line(*verify, "--end-of-options", ref, ok=(0, 1))
        )

    async def head_tree(self) -> str:
        """Return the id of HEAD's tree, or "" if there is no commit."""
        if self.location.common_dir is None:
            return ""
        return await self.line("rev-parse", "--verify", "--quiet", "HEAD^{tree}", ok=(0, 1))

    async def tree_of(self, commit: str) -> str:
        """Return the id of a commit's tree."""
        return self.objects.id_of("tree", await self.read(f"{commit}^{{tree}}"))

    async def files(self, commit: str) -> Mapping[str, File]:
        """List a commit's files, links and submodules, in git's order."""
        if len(commit) < 40 or not commit.isalnum():  # a name may move, so only ids are cached
            commit = await self.tree_of(commit)
        listing = self._listings.pop(commit, None) or asyncio.ensure_future(self._list(commit))
        self._listings[commit] = listing
        if len(self._listings) > LISTINGS_CACHED:
            del self._listings[next(iter(self._listings))]
        try:
            return await asyncio.shield(listing)
        except GitError:
            self._listings.pop(commit, None)
            raise

    async def _list(self, commit: str) -> Mapping[str, File]:
        def parse(output: bytes) -> dict[str, File]:
            rows = (row.split("\t", 1) for row in split_nul(output))
            return {path: File(about[:6], about.rpartition(" ")[2]) for about, path in rows}

        return await self.thread(parse, await self.git("ls-tree", "-r", "-z", "--full-tree", commit))

    async def read(self, blob: str) -> bytes:
        """Return the content of a blob or other git object."""
        return await self.objects.pipe.call(self.objects.read, blob)

    async def read_each(self, blobs: Mapping[str, str], use: Callable[[str, bytes], T]) -> list[T]:
        """Return `use(key, content)` for each key's blob. Only one content is in memory at a time."""
        return await self.objects.pipe.call(lambda: self.objects.read_each(blobs, use))

    async def write(self, data: bytes) -> str:
        """Store the bytes as a blob, through no filter, and return its id."""
        return await self.thread(self.objects.write, "blob", data)

    async def write_all(self, blobs: Sequence[bytes]) -> None:
        """Store blobs. Many go into one pack, which spares a file and a wait for the disk for each."""
        if len(blobs) < MIN_PACKED_BLOBS:
            await asyncio.gather(*map(self.write, blobs))
            return
        stream = b"".join(b"blob\ndata %d\n%b\n" % (len(data), data) for data in blobs)
        await self.git("-c", "pack.compression=1", "fast-import", "--quiet", "--depth=0", input=stream)

    async def is_dirty(self, apart_from: Collection[str] = ()) -> bool:
        """Tell whether there are uncommitted changes or untracked files outside these top folders."""
        rows = split_nul(
            await self.git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal")
        )
        return any(row[3:].partition("/")[0] not in apart_from for row in rows)

    async def untracked(self, *paths: str) -> list[str]:
        """List the untracked files at or under these paths, ignored ones included."""
        return split_nul(await self.git("ls-files", "-z", "--others", "--", *paths))

    async def attributes(
        self, commit: str, paths: Iterable[str], names: Iterable[str]
    ) -> dict[str, dict[str, str]]:
        """Read the paths' attributes at a commit. A value is "set", "unset" or text, or is absent."""
        found: dict[str, dict[str, str]] = {path: {} for path in paths}
        if not found:
            return found
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            folder = Path(name)
            env = self.env_for_folder(folder, folder / "index")
            await self.git("read-tree", commit, cwd=folder, env=env)
            command = ("check-attr", "--cached", "-z", "--stdin", *names)
            fields = split_nul(await self.git(*command, input=join_nul(list(found)), cwd=folder, env=env))
        for path, attribute, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
            if value != "unspecified":
                found[path][attribute] = value
        return found

    async def files_containing(self, commit: str, words: Iterable[str]) -> list[str]:
        """List the commit's files that hold any of the words."""
        if not (patterns := [part for word in words for part in ("-e", word)]):
            return []
        command = ("grep", "--no-color", "--no-textconv", "-z", "-l", "-F")
        found = split_nul(await self.git(*command, *patterns, commit, "--", ok=(0, 1)))
        return [name.removeprefix(f"{commit}:") for name in found]

    async def is_ancestor(self, a: str, b: str) -> bool:
        """Tell whether commit `a` is `b` or one of its ancestors."""
        return not await self.git("rev-list", "--max-count=1", "--end-of-options", a, f"^{b}", "--")

    async def merge_base(self, a: str, b: str) -> str:
        """Return the merge base, or "" if none is here. `Remote.merge_base` deepens a shallow clone."""
        return await self.line("merge-base", a, b, ok=(0, 1))
