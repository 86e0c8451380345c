"""Worktrees that keep an agent's edits after the run.

Each starts sparse, with only its changed files. It is then filled, up to MAX_FILES_IN_ALL for a run.
"""

import asyncio
import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bot.core.data.changes import Entry
from bot.core.errors import DiskFull
from bot.git import refs, worktree_records
from bot.git.content.commits import commit
from bot.git.content.diffs import entries_between
from bot.git.errors import GitError, TreeError
from bot.git.files.disk import erase
from bot.git.files.locks import FileLock, find_abandoned_scratch, is_claimed, is_scratch
from bot.git.files.paths import join_nul
from bot.git.refs import branches
from bot.git.repo import Repo
from bot.workspace.folder_tree import FolderTree
from bot.workspace.git_folder import GitFolder

MAX_FILES_IN_ALL = 20_000
"""How many files one run may check out into all of its worktrees together."""
FILL_COMMAND = "git sparse-checkout disable"
"""What the user runs in a sparse worktree to get the rest of its files."""
_SPARSE = "wf-bot-sparse"
MAX_PATHSPECS = 100
"""Git compares each of them with every file."""


@dataclass(frozen=True)
class Worktree:
    """A worktree's folder and branch."""

    path: Path
    branch: str

    def __str__(self) -> str:
        """Return the form that scripts see and the journal stores."""
        return f"{self.path} (branch {self.branch})"

    @classmethod
    def parse(cls, text: str) -> "Worktree":
        path, _, branch = text.removesuffix(")").rpartition(" (branch ")
        return cls(Path(path), branch)


class _SparseIndexes:
    """Caches, for each base commit, an index in which every file is marked skip-worktree."""

    def __init__(self, repo: Repo) -> None:
        self.repo = repo
        self.made: set[str] = set()
        self.lock = asyncio.Lock()

    async def of(self, base: str) -> Path:
        repo = self.repo
        index = repo.scratch / f"{await repo.tree_of(base)}.index"
        async with self.lock:
            if index.name not in self.made:
                folder = GitFolder(repo, repo.scratch, repo.env_for_folder(repo.scratch, index))
                await folder.git("-c", "index.version=4", "read-tree", base)
                paths = join_nul(list(await repo.files(base)))
                await folder.git("update-index", "--skip-worktree", "-z", "--stdin", input=paths)
                self.made.add(index.name)
        return index


class _FileCount:
    """How many files the run has checked out into its worktrees."""

    def __init__(self, repo: Repo) -> None:
        self._used = 0

    def try_add(self, files: int) -> bool:
        fits = self._used + files <= MAX_FILES_IN_ALL
        if fits:
            self._used += files
        return fits


async def prepare_index(repo: Repo, base: str) -> None:
    """Build the index that worktrees of this base start from, so `save_worktree` need not wait."""
    await repo.part(_SparseIndexes).of(base)


async def save_worktree(repo: Repo, name: str, base: str, entries: Iterable[Entry]) -> Worktree:
    """Commit the entries on the branch wf-bot/NAME, and return a worktree of that branch.

    Repeating the call returns the same worktree, with whatever has been done there since. Other entries
    under the same name replace it, unless that would lose somebody's work, which raises BranchTaken.
    """
    try:
        return await _save_worktree(repo, name, base, tuple(entries))
    except OSError as error:
        DiskFull.raise_for(error)
        raise GitError(str(error)) from error


async def _save_worktree(repo: Repo, name: str, base: str, entries: Sequence[Entry]) -> Worktree:
    worktree = Worktree(
        _worktrees_folder(repo) / worktree_records.folder_name(name, name), refs.PREFIX + name
    )
    wanted = await commit(repo, base, entries, f"Keep the work of {name}")
    template = await repo.part(_SparseIndexes).of(base)
    async with repo.lock:
        tip = await refs.read_ref(repo, f"refs/heads/{worktree.branch}")
        if tip and tip != wanted and await repo.is_ancestor(wanted, tip):
            wanted, entries = tip, await entries_between(repo, base, tip)
        record = await _link_worktree(repo, worktree, wanted, tip)
    async with FileLock(record / "wf-bot.lock"):
        if not (record / "index").exists():
            (record / _SPARSE).touch()
            await _check_out(await _start_draft_index(repo, worktree.path, record, template), wanted, entries)
            _finish_draft_index(record)
    if (record / _SPARSE).exists() and repo.part(_FileCount).try_add(len(await repo.files(base))):
        with suppress(GitError):  # A filter such as Git LFS may fail. The edits are safe without the rest.
            await _fill(repo, worktree.path, record)
    return worktree


def is_sparse(repo: Repo, worktree: Worktree) -> bool:
    """Tell whether wf-bot left out the worktree's unchanged files."""
    record = worktree_records.find_record(repo, worktree.path)
    return record is not None and (record / _SPARSE).exists()


async def _link_worktree(repo: Repo, worktree: Worktree, wanted: str, tip: str | None) -> Path:
    """Point the branch at the wanted commit, add its worktree if needed, and return the worktree's record."""
    path, branch = worktree.path, worktree.branch
    record = worktree_records.find_record(repo, path) if tip or path.exists() else None
    if record and path.is_dir() and not worktree_records.is_half_made(record):
        if tip == wanted:
            return record
        if not (tip and await branches.is_own_commit(repo, branch, tip)) or await _has_uncommitted_work(
            repo, path, record
        ):
            raise branches.BranchTaken(
                f"{path} holds work that replacing {branch} would lose. Move or remove it."
            )
    if record or path.exists():
        await worktree_records.drop(repo, path)
    await branches.set_branch(repo, branch, wanted)
    return await worktree_records.add(repo, path, branch)


async def _check_out(folder: GitFolder, source: str, entries: Sequence[Entry]) -> None:
    # One process costs half as much as the two below, but refuses a folder that has become a file.
    if 0 < len(entries) <= MAX_PATHSPECS and all(entry.new for entry in entries):
        restore = ("restore", "--source", source, "--staged", "--worktree", "--ignore-skip-worktree-bits")
        paths = join_nul([entry.path for entry in entries])
        await folder.git(*restore, "--pathspec-from-file=-", "--pathspec-file-nul", input=paths)
        return
    rows = [f"0 {entry.old.blob}\t{entry.path}" for entry in entries if entry.old and not entry.new]
    rows += [f"{entry.new.mode} {entry.new.blob}\t{entry.path}" for entry in entries if entry.new]
    await folder.git("update-index", "-z", "--index-info", input=join_nul(rows))
    present = join_nul([entry.path for entry in entries if entry.new])
    await folder.git("checkout-index", "--force", "-z", "--stdin", input=present)


async def open_linked_worktree(repo: Repo, path: Path | str) -> Path:
    """Return the real path of a linked worktree, checking out any files that were left out.

    Raises TreeError if the path is not a linked worktree of this repository.
    """
    refusal = f"{path} is not a linked worktree of {repo.root}"
    if repo.location.common_dir is None or "\0" in str(path):
        raise TreeError(refusal)
    folder = Path(os.path.realpath(repo.root / path))
    record = worktree_records.find_record(repo, folder)
    if record is None or not (folder / ".git").is_file():
        raise TreeError(f"{refusal}. `git worktree list` shows them; the main checkout does not count.")
    if worktree_records.is_ours(record) and is_scratch(folder.parent):
        raise TreeError(f"{path} is a checkout that a run is using for its commands.")
    if (record / _SPARSE).exists():
        await _fill(repo, folder, record)
    return folder


async def _fill(repo: Repo, path: Path, record: Path) -> None:
    """Check out the files that were left out, apart from any that somebody has written since."""
    async with FileLock(record / "wf-bot.lock"):
        if not (record / _SPARSE).exists():
            return
        folder = await _start_draft_index(repo, path, record, record / "index")
        skipped = await _list_skipped_files(folder)
        await folder.git("update-index", "--no-skip-worktree", "-z", "--stdin", input=join_nul(skipped))
        absent = await repo.thread(lambda: [name for name in skipped if not os.path.lexists(path / name)])
        await folder.git("checkout-index", "-u", "-z", "--stdin", input=join_nul(absent))
        _finish_draft_index(record)
        erase(record / _SPARSE)


async def _list_skipped_files(folder: GitFolder) -> list[str]:
    return [row[2:] for row in await folder.ls_files("-t") if row.startswith("S ")]


async def _start_draft_index(repo: Repo, path: Path, record: Path, start: Path) -> GitFolder:
    """Return the folder with a copy of an index, so that work cut off by a kill can be done again."""
    draft = record / "wf-bot-draft"
    erase(draft.with_suffix(".lock"))
    await repo.thread(shutil.copy2, start, draft)
    return GitFolder(repo, path, repo.env_for_folder(path, draft))


def _finish_draft_index(record: Path) -> None:
    (record / "wf-bot-draft").replace(record / "index")


async def remove(repo: Repo, path: Path, *, force: bool = False) -> bool:
    """Remove a saved worktree but not its branch. Return False if uncommitted work keeps it in place."""
    path = path.resolve()
    if path.parent != _worktrees_folder(repo):
        raise GitError(f"{path} is not a worktree that wf-bot made")
    async with repo.lock:
        record = worktree_records.find_record(repo, path)
        if not force and record and path.is_dir() and await _has_uncommitted_work(repo, path, record):
            return False
        await worktree_records.drop(repo, path)
    return True


async def _has_uncommitted_work(repo: Repo, path: Path, record: Path) -> bool:
    if not (record / "index").exists():
        return False
    if (record / _SPARSE).exists():
        # Git does not see a write to a path that was left out.
        skipped = await _list_skipped_files(
            GitFolder(repo, path, repo.env_for_folder(path, record / "index"))
        )
        if await repo.thread(lambda: any(os.path.lexists(f"{path}/{name}") for name in skipped)):
            return True
    return bool(await FolderTree(repo, path).entries("HEAD"))


async def remove_leftovers(repo: Repo) -> None:
    """Remove the checkouts, half-made worktrees and ref locks of dead processes."""
    for left in await repo.thread(lambda: list(find_abandoned_scratch(repo.location.cache_dir))):
        await repo.thread(erase, left)
    if repo.location.common_dir is None:
        return
    # Whoever adds a worktree or moves a branch holds this lock, so what is half done is a dead process's.
    async with repo.lock:
        await repo.thread(_remove_stale_records, repo)


def _remove_stale_records(repo: Repo) -> None:
    for record, folder in worktree_records.list_records(repo).items():
        if not worktree_records.is_ours(record):
            continue
        if (
            not folder
            or worktree_records.is_half_made(record)
            or (is_scratch(folder.parent) and not is_claimed(folder.parent))
        ):
            erase(record)
    for place in (f"refs/heads/{refs.PREFIX}", f"logs/refs/heads/{refs.PREFIX}", branches.WRITTEN):
        for lock in (repo.common_dir / place).rglob("*.lock"):
            erase(lock)


def _worktrees_folder(repo: Repo) -> Path:
    return repo.location.cache_dir / "worktrees"
