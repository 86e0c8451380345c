"""Git's records of linked worktrees. Ours go one by one: `worktree prune` would take the user's too."""

import os
import re
from contextlib import suppress
from pathlib import Path

from bot.core.ids import digest
from bot.git.disk import erase
from bot.git.repo import Repo

_OURS = re.compile(r"wf-bot-[\w-]*-[0-9a-f]{12}\d*")  # git adds a number to a name that is taken


def folder_name(label: str, identity: object) -> str:
    """Git names a record after its folder, which is how ours are known even when half made."""
    return f"wf-bot-{re.sub(r'[^A-Za-z0-9]+', '-', label)[:40]}-{digest(identity)}"


def records(repo: Repo) -> dict[Path, Path | None]:
    """Each record with its folder, or None if git was killed before it wrote that."""
    return {record: _pointer(record / "gitdir") for record in repo.common_dir.glob("worktrees/*")}


def record_of(repo: Repo, folder: Path) -> Path | None:
    """Asks the repository, not the folder's `.git` file, which a command may have rewritten."""
    likely = repo.common_dir / "worktrees" / folder.name
    if _pointer(likely / "gitdir") == folder:
        return likely
    return next((record for record, place in records(repo).items() if place == folder), None)


def git_dir_of(repo: Repo, folder: Path) -> Path | None:
    """Of the user's checkout or a linked worktree. None for any other folder."""
    if repo.location.common_dir is None:
        return None
    return (repo.location.git_dir or repo.common_dir) if folder == repo.root else record_of(repo, folder)


def is_ours(record: Path) -> bool:
    return bool(_OURS.fullmatch(record.name))


def is_half_made(record: Path) -> bool:
    with suppress(OSError):
        return (record / "locked").read_bytes().strip() == b"initializing"
    return not (record / "commondir").exists()


async def add(repo: Repo, folder: Path, *start: str) -> Path:
    """Makes an empty worktree and returns its record. Needs `repo.lock`: unlocked adds race."""
    await repo.git("worktree", "add", "--quiet", "--no-checkout", str(folder), *start)
    record = record_of(repo, folder)
    assert record
    erase(record / "config.worktree")  # a copy of the user's, with their sparse checkout
    return record


async def drop(repo: Repo, folder: Path) -> None:
    """Removes a worktree and its record. Needs `repo.lock`."""
    if record := record_of(repo, folder):
        erase(record)
    await repo.thread(erase, folder)


def _pointer(file: Path) -> Path | None:
    try:
        text = os.fsdecode(file.read_bytes()).rstrip("\n")
    except OSError:
        return None
    return (file.parent / text).parent.resolve() if text else None
