"""Turns entries into trees and commits, with no checkout."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from bot.core.changes import Entry, File
from bot.git.errors import GitError
from bot.git.objects import FOLDER, LINK, PLAIN_MODES, SUBMODULE, Objects, Rows, row_of
from bot.git.paths import is_storable
from bot.git.repo import Repo

BOT_NAME, BOT_EMAIL = "wf-bot", "wf-bot@localhost"
SIGNING_SECONDS = 60
_MODES = (*PLAIN_MODES, LINK, SUBMODULE)


async def tree_with(repo: Repo, base: str, entries: Iterable[Entry]) -> str:
    """The base's tree with each entry's new file. The work grows with the entries, not the repository."""
    edits = {entry.path: entry.new for entry in entries}
    objects = repo.objects
    blob_id = re.compile(f"[0-9a-f]{{{len(objects.id_of('blob', b''))}}}")
    for path, file in edits.items():
        if not is_storable(path) or (file and not (file.mode in _MODES and blob_id.fullmatch(file.blob))):
            raise GitError(f"{path!r} cannot be stored in a git tree")
    return await objects.pipe.call(lambda: objects.write_rows(_edited(objects, f"{base}^{{tree}}", edits)))


def _edited(objects: Objects, tree: str, edits: Mapping[str, File | None]) -> Rows:
    """Rows that no edit names are not decoded, since a folder may have many thousands."""
    rows = objects.rows(tree) if tree else {}
    deeper: dict[str, dict[str, File | None]] = defaultdict(dict)
    for path, file in edits.items():
        name, _, rest = path.partition("/")
        if rest:
            deeper[name][rest] = file
        elif file:
            rows.update([row_of(name, file)])
        else:
            rows.pop(os.fsencode(name), None)
    for name, inner in deeper.items():
        below = rows.pop(os.fsencode(f"{name}/"), b"").partition(b"\0")[2].hex()
        if content := _edited(objects, below, inner):
            rows.update([row_of(name, File(FOLDER, objects.write_rows(content)))])
    for name in sorted({path.partition("/")[0] for path in edits}):
        if os.fsencode(name) in rows and os.fsencode(f"{name}/") in rows:
            raise GitError(f"{name!r} would be both a file and a folder")
    return rows


async def commit(
    repo: Repo, base: str, entries: Iterable[Entry], message: str, *, publish: bool = False
) -> str:
    """The same input gives the same commit, unless it is to be published."""
    tree = await tree_with(repo, base, entries)
    parent = await repo.read(f"{base}^{{commit}}")
    base = repo.objects.id_of("commit", parent)
    text = message.replace("\0", "").rstrip().encode(errors="replace") + b"\n"
    if publish:
        return await _published(repo, tree, base, text)
    committed = re.search(rb"^committer .*> (\d+)", parent, re.MULTILINE)
    stamp = f"{BOT_NAME} <{BOT_EMAIL}> {int(committed[1]) if committed else 0} +0000"
    header = f"tree {tree}\nparent {base}\nauthor {stamp}\ncommitter {stamp}\n\n"
    return await repo.thread(repo.objects.write, "commit", header.encode() + text)


async def identity(repo: Repo, role: str = "COMMITTER") -> tuple[str, str]:
    """The name and address that the user has configured, or else the bot's."""
    asked = ("-c", "user.useConfigOnly=true", "var", f"GIT_{role}_IDENT")
    ident = await repo.part(_Settings).ask(*asked, unset=128)
    found = re.match(r"(.+) <(.*)>", ident)
    return (found[1], found[2]) if found else (BOT_NAME, BOT_EMAIL)


class _Settings:
    """Git is asked once, and not for each of a sweep's hundreds of commits."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._answers: dict[tuple[str, ...], str] = {}

    async def ask(self, *args: str, unset: int) -> str:
        if args not in self._answers:
            self._answers[args] = await self._repo.line(*args, ok=(0, unset))
        return self._answers[args]


async def _published(repo: Repo, tree: str, parent: str, message: bytes) -> str:
    env = {"SSH_ASKPASS_REQUIRE": "never", "GPG_TTY": os.devnull}
    for role in ("AUTHOR", "COMMITTER"):
        env[f"GIT_{role}_NAME"], env[f"GIT_{role}_EMAIL"] = await identity(repo, role)
    asked = ("commit-tree", tree, "-p", parent)
    if await repo.part(_Settings).ask("config", "--type=bool", "commit.gpgSign", unset=1) != "true":
        return await repo.line(*asked, input=message, env=env)
    try:
        return await repo.line(*asked, "-S", input=message, env=env, timeout=SIGNING_SECONDS)
    except GitError as error:
        raise GitError(
            f"commit.gpgSign is on, and signing failed. Unlock the key, or turn signing off: {error}"
        ) from error
