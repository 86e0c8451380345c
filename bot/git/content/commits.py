"""Builds trees and commits from changed files, with no checkout."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from bot.core.data.changes import Entry, File
from bot.git.content.objects import FOLDER, LINK, PLAIN_MODES, SUBMODULE, ObjectStore, Rows, encode_row
from bot.git.errors import GitError
from bot.git.files.paths import is_storable
from bot.git.repo import Repo

BOT_NAME, BOT_EMAIL = "wf-bot", "wf-bot@localhost"
SIGNING_SECONDS = 60
_MODES = (*PLAIN_MODES, LINK, SUBMODULE)


async def write_tree_with(repo: Repo, base: str, entries: Iterable[Entry]) -> str:
    """Write the base's tree with the entries applied, and return its id.

    Only the folders that the entries touch are read.
    """
    edits = {entry.path: entry.new for entry in entries}
    objects = repo.objects
    blob_id = re.compile(f"[0-9a-f]{{{len(objects.id_of('blob', b''))}}}")
    for path, file in edits.items():
        if not is_storable(path) or (file and not (file.mode in _MODES and blob_id.fullmatch(file.blob))):
            raise GitError(f"{path!r} cannot be stored in a git tree")
    return await objects.pipe.call(
        lambda: objects.write_rows(_apply_edits(objects, f"{base}^{{tree}}", edits))
    )


def _apply_edits(objects: ObjectStore, tree: str, edits: Mapping[str, File | None]) -> Rows:
    """Apply edits to a tree's rows. Other rows are not decoded, since a folder may have thousands."""
    rows = objects.rows(tree) if tree else {}
    deeper: dict[str, dict[str, File | None]] = defaultdict(dict)
    for path, file in edits.items():
        name, _, rest = path.partition("/")
        if rest:
            deeper[name][rest] = file
        elif file:
            rows.update([encode_row(name, file)])
        else:
            rows.pop(os.fsencode(name), None)
    for name, inner in deeper.items():
        below = rows.pop(os.fsencode(f"{name}/"), b"").partition(b"\0")[2].hex()
        if content := _apply_edits(objects, below, inner):
            rows.update([encode_row(name, File(FOLDER, objects.write_rows(content)))])
    for name in sorted({path.partition("/")[0] for path in edits}):
        if os.fsencode(name) in rows and os.fsencode(f"{name}/") in rows:
            raise GitError(f"{name!r} would be both a file and a folder")
    return rows


async def commit(
    repo: Repo, base: str, entries: Iterable[Entry], message: str, *, publish: bool = False
) -> str:
    """Commit the entries on top of the base, and return the commit's id. No branch moves.

    A commit to publish has the user's identity and signature. Any other depends only on its input.
    """
    tree = await write_tree_with(repo, base, entries)
    parent = await repo.read(f"{base}^{{commit}}")
    base = repo.objects.id_of("commit", parent)
    text = message.replace("\0", "").rstrip().encode(errors="replace") + b"\n"
    if publish:
        return await _commit_as_user(repo, tree, base, text)
    committed = re.search(rb"^committer .*> (\d+)", parent, re.MULTILINE)
    stamp = f"{BOT_NAME} <{BOT_EMAIL}> {int(committed[1]) if committed else 0} +0000"
    header = f"tree {tree}\nparent {base}\nauthor {stamp}\ncommitter {stamp}\n\n"
    return await repo.thread(repo.objects.write, "commit", header.encode() + text)


@dataclass(frozen=True)
class StoredCommit:
    """What a commit object says, apart from who made it and when."""

    tree: str
    parents: tuple[str, ...]
    message: str
    signed: bool


async def read_commit(repo: Repo, name: str) -> StoredCommit:
    header, _, message = (await repo.read(f"{name}^{{commit}}")).decode(errors="replace").partition("\n\n")
    tree, *parents = re.findall(r"(?m)^(?:tree|parent) (\w+)$", header)
    return StoredCommit(tree, tuple(parents), message, signed="\ngpgsig" in header)


async def read_identity(repo: Repo, role: str = "COMMITTER") -> tuple[str, str]:
    """Return the name and email address that the user has configured, or else the bot's."""
    command = ("-c", "user.useConfigOnly=true", "var", f"GIT_{role}_IDENT")
    ident = await repo.part(_SettingsCache).ask(*command, unset=128)
    found = re.match(r"(.+) <(.*)>", ident)
    return (found[1], found[2]) if found else (BOT_NAME, BOT_EMAIL)


class _SettingsCache:
    """Caches git's settings, which each of a sweep's hundreds of commits needs."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._answers: dict[tuple[str, ...], str] = {}

    async def ask(self, *args: str, unset: int) -> str:
        """Run a git command once and cache its output. `unset` is its exit code for a missing setting."""
        if args not in self._answers:
            self._answers[args] = await self._repo.line(*args, ok=(0, unset))
        return self._answers[args]


async def _commit_as_user(repo: Repo, tree: str, parent: str, message: bytes) -> str:
    env = {"SSH_ASKPASS_REQUIRE": "never", "GPG_TTY": os.devnull}
    for role in ("AUTHOR", "COMMITTER"):
        env[f"GIT_{role}_NAME"], env[f"GIT_{role}_EMAIL"] = await read_identity(repo, role)
    command = ("commit-tree", tree, "-p", parent)
    if await repo.part(_SettingsCache).ask("config", "--type=bool", "commit.gpgSign", unset=1) != "true":
        return await repo.line(*command, input=message, env=env)
    try:
        return await repo.line(*command, "-S", input=message, env=env, timeout=SIGNING_SECONDS)
    except GitError as error:
        raise GitError(
            f"commit.gpgSign is on, and signing failed. Unlock the key, or turn signing off: {error}"
        ) from error
