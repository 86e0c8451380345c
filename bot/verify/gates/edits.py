"""A change as the gates see it: each file's bytes before and after, with moves paired up."""

import asyncio
import posixpath
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import PurePosixPath

from bot.core.data.changes import Entry, File
from bot.core.text.lines import count_changed_lines
from bot.git.content.objects import PLAIN_MODES
from bot.git.repo import Repo

Violations = Iterator[tuple[str, str]]
"""What a gate yields: a path, and what the author must do about it."""


@dataclass(frozen=True)
class FileEdit:
    """One file before and after a change. A missing side, a link and a submodule have empty bytes."""

    old_path: str
    path: str
    old_file: File | None
    new_file: File | None
    old: bytes
    new: bytes
    is_parsed: bool = False
    """Whether the rules made all of the edit, and so have seen that it adds no syntax error."""

    @cached_property
    def old_lines(self) -> list[bytes]:
        return BytesIO(self.old).readlines()

    @cached_property
    def new_lines(self) -> list[bytes]:
        return BytesIO(self.new).readlines()

    @cached_property
    def _changed_lines(self) -> tuple[Counter[bytes], Counter[bytes]]:
        return count_changed_lines(self.old_lines, self.new_lines)

    @property
    def removed(self) -> Counter[bytes]:
        return self._changed_lines[0]

    @property
    def added(self) -> Counter[bytes]:
        return self._changed_lines[1]

    @cached_property
    def kept(self) -> dict[int, int]:
        """Map the old number of each unchanged line to its new number."""
        return _align_lines(self.old_lines, self.new_lines)

    def changes_lines(self, first: int, last: int) -> bool:
        """Say whether one of these old lines changed, or a line was put between them."""
        numbers = [self.kept.get(line) for line in range(first, min(last, len(self.old_lines)) + 1)]
        start = numbers[0] if numbers else None
        return start is None or numbers != list(range(start, start + len(numbers)))

    @cached_property
    def anchors(self) -> tuple[list[int], list[int]]:
        """Map each old and each new line to the new number of the nearest unchanged line at or above it.

        A line that was rewritten in place has the same anchor on both sides.
        """
        return _find_anchors(self.kept, len(self.old_lines), len(self.new_lines))

    def find_line(self, text: bytes) -> int:
        """Return the number of the first line of the new file that holds `text`."""
        return self.new.count(b"\n", 0, self.new.find(text)) + 1


async def read_edits(repo: Repo, entries: Sequence[Entry]) -> list[FileEdit]:
    """Read an edit for each changed file. A deletion and an addition that are a move become one edit."""
    sides = {file for entry in entries for file in (entry.old, entry.new) if file}
    blobs = {file: await repo.read(file.blob) for file in sides if file.mode in PLAIN_MODES}
    return await asyncio.to_thread(_build_edits, entries, blobs)


async def find_moved_files(repo: Repo, entries: Sequence[Entry]) -> dict[str, str]:
    """Return the old path of each moved file, by its new path."""
    edits = await read_edits(repo, [entry for entry in entries if not (entry.old and entry.new)])
    return {edit.path: edit.old_path for edit in edits if edit.path != edit.old_path}


def _build_edits(entries: Sequence[Entry], blobs: Mapping[File, bytes]) -> list[FileEdit]:
    def content(file: File | None) -> bytes:
        return blobs.get(file, b"") if file else b""

    sources = _find_moves(
        {entry.path: (entry.old, content(entry.old)) for entry in entries if entry.old and not entry.new},
        {entry.path: (entry.new, content(entry.new)) for entry in entries if entry.new and not entry.old},
    )
    moved = set(sources.values())
    olds = {entry.path: entry.old for entry in entries}
    edits = []
    for entry in entries:
        if entry.path not in moved:
            source = sources.get(entry.path, entry.path)
            old = olds[source]
            edits.append(FileEdit(source, entry.path, old, entry.new, content(old), content(entry.new)))
    return edits


def _find_moves(
    deleted: dict[str, tuple[File, bytes]], added: dict[str, tuple[File, bytes]]
) -> dict[str, str]:
    """Map each added path to the deleted one that has the same blob, half of its lines, or its name."""
    partners: defaultdict[str, deque[str]] = defaultdict(deque)
    for path, (file, _) in deleted.items():
        partners[file.blob].append(path)
    sources = {
        path: partners[file.blob].popleft() for path, (file, _) in added.items() if partners[file.blob]
    }
    lines = {path: _collect_distinct_lines(deleted[path][1]) for paths in partners.values() for path in paths}

    def pair_by_name(name: Callable[[str], str]) -> None:
        namesakes = {name(path): path for path in lines}
        for path in added:
            if path not in sources and (old := namesakes.pop(name(path), None)):
                sources[path] = old
                del lines[old]

    pair_by_name(lambda path: posixpath.splitext(path)[0])
    holders: defaultdict[bytes, list[str]] = defaultdict(list)
    for path, distinct in lines.items():
        for line in distinct:
            holders[line].append(path)
    for path in [path for path in added if path not in sources]:
        distinct = _collect_distinct_lines(added[path][1])
        # Lines that many files share, such as a licence, tell nothing and would make this quadratic.
        votes = Counter(old for line in distinct if len(holders[line]) <= 8 for old in holders[line])
        best = max(sorted(old for old in votes if old in lines), key=votes.__getitem__, default=None)
        if best and 2 * len(distinct & lines[best]) >= len(lines[best]):
            sources[path] = best
            del lines[best]
    pair_by_name(lambda path: PurePosixPath(path).stem)
    return sources


def _collect_distinct_lines(data: bytes) -> set[bytes]:
    return {line.strip() for line in data.split(b"\n")} - {b""}


def _align_lines(old: list[bytes], new: list[bytes]) -> dict[int, int]:
    """Map the old number of each unchanged line to its new number.

    It pairs lines that occur once on each side, then their equal neighbours, then equal lines in between.
    difflib is quadratic on files of repeated lines, which tests often are.
    """
    before, after = [b"", *old, b""], [b"", *new, b""]
    old_counts, new_counts = Counter(old), Counter(new)
    unique = {line: n for n, line in enumerate(after) if old_counts[line] == new_counts[line] == 1}
    kept = {n: unique[line] for n, line in enumerate(before) if line in unique}
    kept |= {0: 0, len(old) + 1: len(new) + 1}
    taken = set(kept.values())
    for step, numbers in ((1, range(1, len(old) + 1)), (-1, range(len(old), 0, -1))):
        for n in numbers:
            if n not in kept and n - step in kept:
                partner = kept[n - step] + step
                if partner not in taken and before[n] == after[partner]:
                    kept[n] = partner
                    taken.add(partner)
    del kept[0], kept[len(old) + 1]
    old_anchors, new_anchors = _find_anchors(kept, len(old), len(new))
    free: defaultdict[tuple[int, bytes], deque[int]] = defaultdict(deque)
    for n, line in enumerate(new, 1):
        if n not in taken:
            free[new_anchors[n], line].append(n)
    for n, line in enumerate(old, 1):
        if n not in kept and (partners := free.get((old_anchors[n], line))):
            kept[n] = partners.popleft()
    return kept


def _find_anchors(kept: dict[int, int], old_size: int, new_size: int) -> tuple[list[int], list[int]]:
    def anchors(numbers: dict[int, int], size: int) -> list[int]:
        found = [0]
        for n in range(1, size + 2):
            found.append(numbers.get(n, found[-1]))
        return found

    return anchors(kept, old_size), anchors({n: n for n in kept.values()}, new_size)
