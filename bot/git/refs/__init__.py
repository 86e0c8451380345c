"""Reads and updates refs, including those that keep `git gc` from pruning a run's blobs."""

import os
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import IO

from bot.core.data.changes import Entry, File
from bot.git.content.objects import REGULAR, SUBMODULE, ObjectStore
from bot.git.errors import GitError
from bot.git.files.disk import erase
from bot.git.processes import Pipe, next_line
from bot.git.repo import Repo

PREFIX = "wf-bot/"
HEADS = "refs/heads/"
BLOBS_PER_REF = 64

# The rules of git-check-ref-format.
_MALFORMED = re.compile(r"[\0- \x7f~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|[/.]$|^/|^$")


@dataclass
class _KeptBlobs:
    """A run's blobs, listed in trees that refs point to. Each tree is filled before the next starts."""

    folder: str
    ref: str = ""
    listing: dict[str, File] = field(default_factory=dict)
    waiting: set[str] = field(default_factory=set)
    kept: set[str] = field(default_factory=set)

    def flush(self, objects: ObjectStore, pipe: Pipe) -> None:
        """Store all waiting blobs at once, so that concurrent callers share one write."""
        if not (blobs := self.waiting.copy()):
            return
        if not 0 < len(self.listing) < BLOBS_PER_REF:
            self.ref, self.listing = self.folder + secrets.token_hex(6), {}
        self.listing.update({blob: File(REGULAR, blob) for blob in blobs})
        _transact(pipe, [f"update {self.ref} {objects.write_tree(self.listing)}"])
        self.kept |= blobs
        self.waiting -= blobs


class _KeptBlobsByRun:
    def __init__(self, repo: Repo) -> None:
        self.by_run: dict[str, _KeptBlobs] = {}


async def keep_blobs(repo: Repo, run_id: str, entries: Iterable[Entry]) -> None:
    """Make the entries' blobs reachable, so that `git gc` keeps them until `release_blobs`."""
    store = repo.part(_KeptBlobsByRun).by_run.setdefault(run_id, _KeptBlobs(_run_prefix(run_id)))
    files = (file for entry in entries for file in (entry.old, entry.new) if file)
    if blobs := {file.blob for file in files if file.mode != SUBMODULE} - store.kept:
        store.waiting |= blobs
        pipe = _update_pipe(repo)
        await pipe.call(store.flush, repo.objects, pipe)


async def release_blobs(repo: Repo, run_id: str) -> None:
    """Delete the refs that keep a run's blobs."""
    folder = _run_prefix(run_id)
    repo.part(_KeptBlobsByRun).by_run.pop(run_id, None)
    for lock in (repo.common_dir / folder).glob("*.lock"):  # left by a kill
        erase(lock)
    await update(repo, *(f"delete {ref}" for ref in await _list_refs(repo, folder)))


async def list_branches(repo: Repo, prefix: str) -> dict[str, str]:
    """Map each local branch whose name starts with the prefix to its commit."""
    found = await _list_refs(repo, f"refs/heads/{prefix[: prefix.rfind('/') + 1]}")
    named = {ref.removeprefix("refs/heads/"): commit for ref, commit in found.items()}
    return {name: commit for name, commit in named.items() if name.startswith(prefix)}


async def read_ref(repo: Repo, ref: str) -> str | None:
    """Return the id that a full ref name points to, or None if there is no such ref."""
    if _MALFORMED.search(ref):
        raise GitError(f"{ref!r} is not a name that git allows for a branch")
    pipe = repo.pipe("cat-file", "--batch-check=%(objectname)")
    answer = await pipe.call(pipe.ask, os.fsencode(f"{ref}\n"), next_line)
    return None if b" " in answer else answer.decode().strip()


async def update(repo: Repo, *commands: str) -> None:
    """Run commands of `git update-ref --stdin` as one transaction."""
    pipe = _update_pipe(repo)
    await pipe.call(_transact, pipe, commands)


def _update_pipe(repo: Repo) -> Pipe:
    return repo.pipe("update-ref", "-m", "wf-bot", "--stdin")


def _transact(pipe: Pipe, commands: Iterable[str]) -> None:
    def committed(stream: IO[bytes]) -> None:
        while next_line(stream) != b"commit: ok\n":
            pass

    pipe.ask(os.fsencode("\n".join(["start", *commands, "commit\n"])), committed)


def _run_prefix(run_id: str) -> str:
    if "/" in run_id or _MALFORMED.search(run_id):
        raise GitError(f"{run_id!r} is not a run's id")
    return f"refs/wf-bot/{run_id}/"


async def _list_refs(repo: Repo, folder: str) -> dict[str, str]:
    rows = await repo.line("for-each-ref", "--format=%(refname) %(objectname)", folder)
    return dict(row.split(" ") for row in rows.split("\n") if row)
