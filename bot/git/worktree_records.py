"""Adds, finds and removes linked worktrees. A record is a worktree's folder under .git/worktrees/.

Records are removed one by one, because `git worktree prune` would remove the user's too.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from bot.core.ids import digest
from bot.git.files.disk import erase
from bot.git.repo import Repo

_OURS = re.compile(r"wf-bot-[\w-]*-[0-9a-f]{12}\d*")  # git adds a number to a name that is taken


def folder_name(label: str, identity: object) -> str:
    """Name a worktree's folder. Git names the record after it, so even a half-made one is recognized."""
    return f"wf-bot-{re.sub(r'[^A-Za-z0-9]+', '-', label)[:40]}-{digest(identity)}"


def list_records(repo: Repo) -> dict[Path, Path | None]:
    """Map each record to its worktree, or to None if git was killed before it wrote that."""
    return {record: _read_worktree_path(record / "gitdir") for record in repo.common_dir.glob("worktrees/*")}


def find_record(repo: Repo, folder: Path) -> Path | None:
    """Find a worktree's record without its `.git` file, which a command may have rewritten."""
    likely = repo.common_dir / "worktrees" / folder.name
    if _read_worktree_path(likely / "gitdir") == folder:
        return likely
    return next((record for record, place in list_records(repo).items() if place == folder), None)


def find_git_dir(repo: Repo, folder: Path) -> Path | None:
    """Return the git directory of the user's checkout or a linked worktree, or else None."""
    if repo.location.common_dir is None:
        return None
    return (repo.location.git_dir or repo.common_dir) if folder == repo.root else find_record(repo, folder)


def is_ours(record: Path) -> bool:
    """Tell from its name whether a worktree's record was made by wf-bot."""
    return bool(_OURS.fullmatch(record.name))


def is_half_made(record: Path) -> bool:
    """Tell whether `git worktree add` has not finished writing this record."""
    with suppress(OSError):
        return (record / "locked").read_bytes().strip() == b"initializing"
    return not (record / "commondir").exists()


async def add(repo: Repo, folder: Path, *start: str) -> Path:
    """Add an empty worktree and return its record. Needs `repo.lock`, because concurrent adds can fail."""
    await repo.git("worktree", "add", "--quiet", "--no-checkout", str(folder), *start)
    record = find_record(repo, folder)
    assert record
    erase(record / "config.worktree")  # a copy of the user's, with their sparse checkout
    return record


async def drop(repo: Repo, folder: Path) -> None:
    """Remove a worktree and its record. Needs `repo.lock`."""
    if record := find_record(repo, folder):
        erase(record)
    await repo.thread(erase, folder)


def _read_worktree_path(file: Path) -> Path | None:
    try:
        text = os.fsdecode(file.read_bytes()).rstrip("\n")
    except OSError:
        return None
    return (file.parent / text).parent.resolve() if text else None
