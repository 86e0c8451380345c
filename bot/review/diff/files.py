"""What a branch changed, file by file, from local git."""

import asyncio
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bot.core.data.changes import File
from bot.core.data.findings import ReviewedCommits
from bot.core.data.sites import Skipped
from bot.core.secrets.patterns import SECRET_FILE
from bot.git.content.diffs import HUNK, diff_each, entries_between, find_renames
from bot.git.content.secret_files import find_secret_files
from bot.git.repo import Repo
from bot.syntax.file_kinds import is_program
from bot.syntax.skips import SKIPPED_MODES, find_skip_reasons, list_skipped

DECLARED = ("generated", "vendored")


@dataclass(frozen=True)
class Hunk:
    lines: range
    """On the new side, with three lines of context as on GitHub."""
    rows: tuple[str, ...]
    old_start: int


@dataclass(frozen=True)
class FileDiff:
    """One file's old and new versions, and the hunks between them."""

    path: str
    old_path: str
    old: File | None
    new: File | None
    hunks: tuple[Hunk, ...] = ()

    def changes(self) -> tuple[set[int], dict[int, list[str]]]:
        """Return the numbers of the added lines, and the text removed in front of each line."""
        added: set[int] = set()
        removed: dict[int, list[str]] = {}
        for hunk in self.hunks:
            line = hunk.lines.start
            for row in hunk.rows:
                if row.startswith("-"):
                    removed.setdefault(line, []).append(row[1:])
                    continue
                if row.startswith("+"):
                    added.add(line)
                line += 1
        return added, removed

    def removed_line_numbers(self) -> set[int]:
        """Return the numbers that the removed lines had in the old file."""
        return {
            line
            for hunk in self.hunks
            for line, row in enumerate((row for row in hunk.rows if row[:1] != "+"), hunk.old_start)
            if row[:1] == "-"
        }


@dataclass(frozen=True)
class Patch:
    """The changed files between two commits, sorted by whether they can be reviewed."""

    files: tuple[FileDiff, ...]
    skipped: tuple[Skipped, ...]
    unreadable: tuple[Skipped, ...]
    """Source files that should be reviewed but cannot be shown to a model."""


async def read_patch(repo: Repo, base: str, head: str, secret_files: Sequence[str] = ()) -> Patch:
    """Compare two commits. `secret_files` were kept out of the head, and are listed as skipped."""
    entries = {entry.path: entry for entry in await entries_between(repo, base, head)}
    sources = await find_renames(repo, base, head)
    moved = set(sources.values())
    paths = [path for path in entries if path not in moved]
    reasons = await find_skip_reasons(repo, head, paths)
    doubtful = (path for path in paths if reasons.get(path) in DECLARED or not entries[path].new)
    before = await find_skip_reasons(repo, base, (sources.get(path, path) for path in doubtful))
    reasons |= {path: before[path] for path in paths if path in before and not entries[path].new}
    # The diff would show what a file held before, also under the name that it had then.
    old_paths = {path: sources.get(path, path) for path in paths}
    were_secret = await find_secret_files(repo, ((old, entries[old].old) for old in old_paths.values()))
    reasons |= {path: SECRET_FILE for path in paths if old_paths[path] in were_secret}
    files = []
    for path in paths:
        old_path = old_paths[path]
        old = entries[old_path].old
        # A change cannot take a file out of review by calling it generated.
        if path not in reasons or (reasons[path] in DECLARED and old and old_path not in before):
            reasons.pop(path, None)
            files.append(FileDiff(path, old_path, old, entries[path].new))
    unreadable = {
        path: reasons.pop(path)
        for path in list(reasons)
        if is_program(path)
        and entries[path].new
        and reasons[path] not in (*DECLARED, *SKIPPED_MODES.values())
    }
    reasons |= dict.fromkeys(set(secret_files) - {file.path for file in files}, SECRET_FILE)
    return Patch(tuple(await load_hunks(repo, files)), list_skipped(reasons), list_skipped(unreadable))


async def load_hunks(repo: Repo, files: Sequence[FileDiff]) -> list[FileDiff]:
    """Run git diff to fill in the hunks of each file that has none yet."""
    bare, found = [file for file in files if not file.hunks], []
    for file, text in zip(bare, await diff_each(repo, [(each.old, each.new) for each in bare]), strict=True):
        if file.old and file.new and re.search(r"^(Binary files|deleted file mode) ", text, re.MULTILINE):
            found += await diff_each(repo, [(None, file.new)])  # It was no text file before.
        else:
            found.append(text)
    hunks = iter(await asyncio.to_thread(list, map(parse_hunks, found)))
    return [file if file.hunks else replace(file, hunks=next(hunks)) for file in files]


def parse_hunks(text: str) -> tuple[Hunk, ...]:
    """Parse the hunks of one file's unified diff."""

    def hunk(found: re.Match[str]) -> Hunk:
        rows = (row.removesuffix("\r") for row in found["body"].split("\n")[:-1] if not row.startswith("\\"))
        first = max(int(found["new"]), 1)
        return Hunk(range(first, first + int(found["new_length"] or 1)), tuple(rows), int(found["old"]))

    return tuple(map(hunk, HUNK.finditer(text)))


async def diff_since_review(repo: Repo, patch: Patch, head: str, earlier: ReviewedCommits) -> list[FileDiff]:
    """Return the part of a patch that an earlier review has not read.

    Each head is compared with its own merge base, so a rebase adds nothing.
    """
    unreviewed = set(earlier.unreviewed)
    before = (await read_patch(repo, earlier.base, earlier.head)).files
    read = {file.old_path: file for file in before if file.path not in unreviewed}
    fresh = [_unread_part(file, read) for file in patch.files]
    # The rest of the change may have relied on a file's edits that were since taken back.
    files, changed = await repo.files(head), {file.old_path for file in patch.files}
    for path, then in read.items():
        if path not in changed and files.get(path) == then.old and then.old:
            fresh.append(FileDiff(path, then.path, then.new, then.old))
    return await load_hunks(repo, [file for file in fresh if file])


def _unread_part(file: FileDiff, read: Mapping[str, FileDiff]) -> FileDiff | None:
    """Return the part of a file's diff that is not in `read`, or None if all of it is."""
    then = read.get(file.old_path)
    if then is None:
        return file
    if then.old == file.old:
        same = (then.path, then.new) == (file.path, file.new)
        return None if same else FileDiff(file.path, then.path, then.new, file.new)
    # The base has changed this file too, so only whole hunks can be compared.
    known = Counter(hunk.rows for hunk in then.hunks)
    hunks = []
    for hunk in file.hunks:
        known[hunk.rows] -= 1
        if known[hunk.rows] < 0:
            hunks.append(hunk)
    if hunks:
        return replace(file, hunks=tuple(hunks))
    # What remains may have relied on a hunk that is gone.
    return file if any(known.values()) else None
