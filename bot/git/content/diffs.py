"""Produces diffs of entries, all from one long-running git process."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import IO

from bot.core.data.changes import Entry, File
from bot.git.content.objects import ObjectStore
from bot.git.files.disk import erase
from bot.git.files.paths import split_nul
from bot.git.processes import Pipe, next_line
from bot.git.repo import Repo

HUNK = re.compile(
    r"^@@ -(?P<old>\d+)(?:,(?P<old_length>\d+))? \+(?P<new>\d+)(?:,(?P<new_length>\d+))? @@.*\n"
    r"(?P<body>(?:[-+ \\].*\n|\n)*)",
    re.MULTILINE,
)
"""Matches one hunk of a unified diff. Git leaves out a length of 1."""
MAX_PAIRS_PER_DIFF = 200

# `diff-tree --stdin` echoes a line that names no object, and no line of a diff starts like this one.
_END_MARKER = b"#\n"


class _Differ:
    """Compares two throw-away trees that list just the entries, by whole path.

    Git would not store such trees, so they stay out of the repository. The empty working folder keeps any
    `-diff` attribute from hiding a change.
    """

    def __init__(self, repo: Repo) -> None:
        self.folder = repo.scratch / "diffs"
        self.folder.mkdir()
        self.objects = ObjectStore(self.folder, repo.location.object_format, repo.objects.pipe, durable=False)
        self.env = repo.env_for_folder(self.folder) | self.objects.env_as_alternate()

    def diff(self, pipe: Pipe, entries: Sequence[Entry]) -> str:
        """Return the entries as a patch, by comparing two temporary trees."""
        old = self.objects.write_tree({entry.path: entry.old for entry in entries if entry.old})
        new = self.objects.write_tree({entry.path: entry.new for entry in entries if entry.new})
        try:
            return pipe.ask(f"{old} {new}\n".encode() + _END_MARKER, _read_patch).decode(errors="replace")
        finally:
            for tree in (old, new):
                erase(self.folder / tree[:2] / tree[2:])


def _read_patch(stream: IO[bytes]) -> bytes:
    lines = list(iter(lambda: next_line(stream), _END_MARKER))
    if not lines:
        raise EOFError
    return b"".join(lines[1:])  # the first repeats the request


async def diff(repo: Repo, entries: Iterable[Entry], context: int = 3) -> str:
    """Return the unified diff of the entries, with renames detected."""
    return await _run_diff(repo, entries, "-M", f"-U{context}")


async def diff_each(repo: Repo, pairs: Sequence[tuple[File | None, File | None]]) -> list[str]:
    """Return the diff of each pair of files, without its first line and with a number as its path."""
    entries, texts = [Entry(str(number), *pair) for number, pair in enumerate(pairs)], [""] * len(pairs)
    for start in range(0, len(entries), MAX_PAIRS_PER_DIFF):
        text = await _run_diff(repo, entries[start : start + MAX_PAIRS_PER_DIFF], "--no-renames", "-U3")
        _, *parts = re.split(r"\ndiff --git a/(\d+) .*", f"\n{text}".removesuffix("\n"))
        for number, part in zip(parts[::2], parts[1::2], strict=True):
            texts[int(number)] += f"{part[1:]}\n"  # A change of type comes in two parts.
    return texts


async def _run_diff(repo: Repo, entries: Iterable[Entry], *options: str) -> str:
    changed = [entry for entry in entries if entry.old != entry.new]
    if not changed:
        return ""
    differ = repo.part(_Differ)
    command = ("diff-tree", "--stdin", "-r", *options, "--no-ext-diff", "--no-textconv", "--abbrev=7")
    pipe = repo.pipe("-c", f"core.attributesFile={os.devnull}", *command, cwd=differ.folder, env=differ.env)
    return await pipe.call(differ.diff, pipe, changed)


async def entries_between(repo: Repo, old: str, new: str) -> tuple[Entry, ...]:
    """List the files that differ between two commits or trees."""
    command = ("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", "--end-of-options")
    return parse_raw_diff(await repo.git(*command, old, new, "--"))


def parse_raw_diff(output: bytes) -> tuple[Entry, ...]:
    """Parse git's raw diff format."""
    fields = split_nul(output)
    entries = []
    for about, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_blob, new_blob, _ = about[1:].split()
        entries.append(Entry(path, _parse_file(old_mode, old_blob), _parse_file(new_mode, new_blob)))
    return tuple(sorted(entries, key=lambda entry: entry.path))


def _parse_file(mode: str, blob: str) -> File | None:
    return File(mode, blob) if int(mode) else None


async def find_renames(repo: Repo, old: str, new: str) -> dict[str, str]:
    """Map the new path of each renamed file to its old path."""
    command = ("diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", "--end-of-options")
    fields = split_nul(await repo.git(*command, old, new, "--"))
    return dict(zip(fields[2::3], fields[1::3], strict=True))
