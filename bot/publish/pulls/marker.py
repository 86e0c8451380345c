"""The hidden line that ends a pull request's body and tells a later run what it accounts for.

The changed files are not spelled out: they are the diff from `base` to `pushed`, in order of path.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bot.core.changes import By, Change, Entry, File
from bot.core.plain_text import line
from bot.core.sweeps import Batch, LedgerRow, SiteStatus, Sweep
from bot.publish.hidden import are_commit_ids, hidden_line, pack, read_hidden
from bot.report.causes import explain

LIMIT = 30_000
REASON_LIMIT = 300
BLOB_DIGITS = 10
KIND = "pull"


class Note(Struct, frozen=True, array_like=True):
    """A site that was not migrated."""

    place: str
    """Its id without the path."""
    status: SiteStatus
    reason: str


class Judged(Struct, frozen=True, array_like=True):
    blob: str
    notes: tuple[Note, ...]

    def holds_for(self, file: File | None) -> bool:
        return file is not None and file.blob.startswith(self.blob)


class Made(Struct, frozen=True, array_like=True):
    """One change, whose files are kept or redone together."""

    files: tuple[int, ...]
    by: By
    reviewer: str | None


class Marker(Struct, frozen=True):
    base: str
    pushed: str
    migrated: tuple[int, ...] = ()
    """For each changed file, how many of its sites were migrated."""
    changes: tuple[Made, ...] = ()
    judged: dict[str, Judged] = {}
    search: str = ""

    def __post_init__(self) -> None:
        if not are_commit_ids(self.base, self.pushed):
            raise ValueError("not a commit")


def marker_of(
    sweep: Sweep, batch: Batch, entries: Sequence[Entry], files: Mapping[str, File], left: Collection[str]
) -> Marker:
    """`entries` is the batch's diff, `files` its base, and `left` the unchanged files to account for."""
    index = {entry.path: number for number, entry in enumerate(entries)}
    migrated = [0] * len(entries)
    notes: dict[str, list[Note]] = defaultdict(list)
    for row in sweep.ledger:
        path = row.site.path
        if row.status is SiteStatus.MIGRATED:
            if path in index:
                migrated[index[path]] += 1
        elif path in files and (path in index or path in left):
            notes[path].append(_note(row))
    reviewers = {verdict.change: verdict.model for verdict in sweep.verdicts if verdict.approved}
    changes = _made(batch.changes, index, reviewers)
    # Changed files come first, since `write_marker` drops from the end.
    paths = sorted(notes, key=lambda path: path not in index)
    judged = {path: Judged(files[path].blob[:BLOB_DIGITS], tuple(notes[path])) for path in paths}
    return Marker(batch.base, batch.commit, tuple(migrated), tuple(changes), judged, sweep.search)


def write_marker(marker: Marker) -> str:
    """What does not fit is forgotten, which makes a later run judge it again and never makes it wrong."""
    while len(packed := pack(msgspec.json.encode(marker))) > LIMIT:
        if marker.judged:
            marker = replace(marker, judged=dict(list(marker.judged.items())[: len(marker.judged) * 3 // 4]))
        elif marker.changes:
            marker = replace(marker, changes=marker.changes[: len(marker.changes) * 3 // 4])
        else:
            marker = replace(marker, migrated=(), search="")
    return hidden_line(KIND, packed)


def read_marker(body: str) -> Marker | None:
    """None if it is missing, damaged or of another version."""
    try:
        return msgspec.json.decode(read_hidden(KIND, body), type=Marker)
    except (ValueError, msgspec.DecodeError):
        return None


def _made(
    changes: Sequence[Change], index: Mapping[str, int], reviewers: Mapping[str, str | None]
) -> list[Made]:
    """The diff does not show where one change to a file ended and the next began, so they count as one."""
    holders: dict[int, Made] = {}
    for change in (change for change in changes if change.id in reviewers):
        files = {index[path] for path in change.files if path in index}
        below = {holders[file] for file in files if file in holders}
        made = Made(
            tuple(sorted(files.union(*(each.files for each in below)))),
            change.by if all(each.by is change.by for each in below) else By.AGENT,
            reviewers[change.id] if all(each.reviewer for each in below) else None,
        )
        holders |= dict.fromkeys(made.files, made)
    return list(dict.fromkeys(holders.values()))


def _note(row: LedgerRow) -> Note:
    reason = line(explain(row) or "", REASON_LIMIT)
    return Note(row.site.id.removeprefix(row.site.path), row.status, reason)
