"""Builds the git directory that unreviewed code sees: HEAD and the index, without the files of secrets.

The repository's own objects cannot be shown. Any of them may be a secret that was deleted, stashed or only
staged, and finding out would take reading them all.
"""

import asyncio
import os
import shutil
from collections.abc import Collection
from pathlib import Path

from bot.core.data.changes import File
from bot.core.secrets.patterns import SECRET_FILE
from bot.git.content.objects import SUBMODULE, ObjectStore
from bot.git.content.secret_files import find_secret_files
from bot.git.files.paths import join_nul
from bot.git.repo import Repo
from bot.sandbox.git_access import GitSettings, GitView
from bot.workspace.git_folder import GitFolder, is_under_any

_PLACEHOLDER = f"(This file {SECRET_FILE}, so it is not shown.)\n".encode()
_Files = Collection[tuple[str, File]]


class _SafeObjects:
    """The objects that unreviewed code may read. All of a run's commands share them."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        folder = repo.scratch / "safe/objects"
        (folder / "pack").mkdir(parents=True)
        self.store = ObjectStore(folder, repo.location.object_format, repo.objects.pipe, durable=False)
        self.placeholder = self.store.write("blob", _PLACEHOLDER)
        self._copied: set[str] = set()
        self._withheld: dict[str, set[str]] = {}
        self._lock = asyncio.Lock()

    async def add(self, head: str, staged: _Files) -> set[str]:
        """Copy a commit, if there is one, and the staged files. Return the blobs that were withheld."""
        async with self._lock:
            if head and head not in self._withheld:
                self._withheld[head] = await self._add_commit(head)
            blobs, withheld = await self._split(
                [(path, file) for path, file in staged if file.blob not in self._copied]
            )
            # These are few and differ from one command to the next, which would make too many packs.
            for blob in blobs:
                await self._repo.thread(self.store.write, "blob", await self._repo.read(blob))
            self._copied |= blobs
            return (withheld | self._withheld.get(head, set())) - self._copied

    async def _add_commit(self, commit: str) -> set[str]:
        repo = self._repo
        blobs, withheld = await self._split((await repo.files(commit)).items())
        listed = ("rev-list", "--objects", "--no-object-names", "--filter=blob:none", "--no-walk", commit)
        missing = {*(await repo.line(*listed)).split(), *blobs} - self._copied
        # git writes a pack among its own objects and then renames it, which fails between file systems.
        env = {"GIT_OBJECT_DIRECTORY": str(self.store.folder), **repo.objects.env_as_alternate()}
        command = (
            "pack-objects",
            "--quiet",
            "--window=0",
            "--compression=1",
            f"{self.store.folder}/pack/pack",
        )
        await repo.git(*command, input="".join(f"{name}\n" for name in missing).encode(), env=env)
        self._copied |= missing
        return withheld

    async def _split(self, files: _Files) -> tuple[set[str], set[str]]:
        """Return the blobs of the ordinary files, and those of the files of secrets."""
        secret = await find_secret_files(self._repo, files)
        ordinary = {file.blob for path, file in files if path not in secret and file.mode != SUBMODULE}
        return ordinary, {file.blob for path, file in files if path in secret}


async def build_snapshot(
    work: GitFolder, settings: GitSettings, staged: _Files, hidden: set[str], git_dir: Path
) -> GitView:
    """Write a shallow repository to `git_dir`, with the folder's HEAD as its only commit, and its index.

    `hidden` are the paths that the command cannot read, which git must not report as changed.
    """
    repo, objects = work.repo, work.repo.part(_SafeObjects)
    head = (await work.git("rev-parse", "--verify", "--quiet", "HEAD", ok=(0, 1))).decode().strip()
    branch = os.fsdecode(await work.git("symbolic-ref", "--quiet", "HEAD", ok=(0, 1))).strip()
    files = {f"refs/replace/{blob}": objects.placeholder for blob in await objects.add(head, staged)}
    if head:
        files |= {"shallow": head, branch or "HEAD": head}
    if branch:
        files["HEAD"] = f"ref: {branch}"
    (git_dir / "refs/heads").mkdir(parents=True)
    for name, text in files.items():
        (git_dir / name).parent.mkdir(parents=True, exist_ok=True)
        (git_dir / name).write_bytes(os.fsencode(f"{text}\n"))
    for index in Path(work.env["GIT_DIR"]).glob("*index*"):
        if index.stem in ("index", "sharedindex"):
            shutil.copy2(index, git_dir)
    if skipped := {path for path, _ in staged if hidden and is_under_any(path, hidden)}:
        copy = GitFolder(repo, work.path, {**work.env, "GIT_INDEX_FILE": str(git_dir / "index")})
        skipped -= {row.partition("\t")[2] for row in await copy.ls_files("--unmerged")}  # git refuses these
        await copy.git("update-index", "--skip-worktree", "-z", "--stdin", input=join_nul(list(skipped)))
    parts = [*git_dir.iterdir(), objects.store.folder, *repo.common_dir.glob("info")]
    return GitView(parts, settings.safe_config)
