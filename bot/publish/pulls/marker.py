"""The hidden line that ends a pull request's body and tells a later run what it accounts for.

The changed files are not spelled out: they are the diff from `base` to `pushed`, in order of path.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bot.core.data.changes import By, Change, Entry, File, GateException
from bot.core.data.sweeps import Batch, LedgerRow, SiteStatus, Sweep
from bot.core.ids import digest
from bot.core.text.plain_text import line
from bot.publish.hidden import are_commit_ids, format_hidden_line, pack, read_hidden_line
from bot.report.causes import explain

MAX_PACKED_LENGTH = 30_000
MAX_REASON_LENGTH = 300
BLOB_DIGITS = 10
KIND = "pull"


class SiteNote(Struct, frozen=True, array_like=True):
    """The status of a site that was not migrated, and the reason."""

    place: str
    """The site's id without the path."""
    status: SiteStatus
    reason: str


class FileNotes(Struct, frozen=True, array_like=True):
    """The notes on one file's sites, and the start of the id of the blob that they describe."""

    blob: str
    notes: tuple[SiteNote, ...]

    def matches(self, file: File | None) -> bool:
        """Tell whether the notes describe this version of the file."""
        return file is not None and file.blob.startswith(self.blob)


class RecordedChange(Struct, frozen=True, array_like=True):
    """One change, whose files are kept or redone together. `files` are indexes into the diff."""

    files: tuple[int, ...]
    by: By
    reviewer: str | None
    exceptions: tuple[GateException, ...] = ()


class Marker(Struct, frozen=True):
    """What a pull request records for later runs: its commits, its changes and the sites that it left."""

    base: str
    pushed: str
    migrated: tuple[int, ...] = ()
    """For each changed file, how many of its sites were migrated."""
    changes: tuple[RecordedChange, ...] = ()
    judged: dict[str, FileNotes] = {}
    search: str = ""
    goal: str = ""
    """The digest of the goal that the edits were made for."""

    def __post_init__(self) -> None:
        if not are_commit_ids(self.base, self.pushed):
            raise ValueError("not a commit")


def build_marker(
    sweep: Sweep, batch: Batch, entries: Sequence[Entry], files: Mapping[str, File], left: Collection[str]
) -> Marker:
    """Build the marker for a batch's pull request.

    `entries` is the batch's diff, `files` its base, and `left` the unchanged files to account for.
    """
    index = {entry.path: number for number, entry in enumerate(entries)}
    migrated = [0] * len(entries)
    notes: dict[str, list[SiteNote]] = defaultdict(list)
    for row in sweep.ledger:
        path = row.site.path
        if row.status is SiteStatus.MIGRATED:
            if path in index:
                migrated[index[path]] += 1
        elif path in files and (path in index or path in left):
            notes[path].append(_build_note(row))
    reviewers = {verdict.change: verdict.model for verdict in sweep.verdicts if verdict.approved}
    changes = _record_changes(batch.changes, index, reviewers)
    # Changed files come first, since `write_marker` drops from the end.
    paths = sorted(notes, key=lambda path: path not in index)
    judged = {path: FileNotes(files[path].blob[:BLOB_DIGITS], tuple(notes[path])) for path in paths}
    return Marker(
        batch.base,
        batch.commit,
        tuple(migrated),
        tuple(changes),
        judged,
        sweep.search,
        digest_goal(sweep.goal),
    )


def digest_goal(goal: str) -> str:
    return digest(goal.split())


def replace_marker(body: str, marker: Marker) -> str:
    """Return a body with another marker in place of the one that it has."""
    return re.sub(format_hidden_line(KIND, r"\S+"), lambda _: write_marker(marker), body)


def write_marker(marker: Marker) -> str:
    """Encode a marker as a hidden line, dropping details until it fits.

    A later run redoes the work whose details were dropped, so its result is still right.
    """
    while len(packed := pack(msgspec.json.encode(marker))) > MAX_PACKED_LENGTH:
        if marker.judged:
            marker = replace(marker, judged=dict(list(marker.judged.items())[: len(marker.judged) * 3 // 4]))
        elif marker.changes:
            marker = replace(marker, changes=marker.changes[: len(marker.changes) * 3 // 4])
        else:
            marker = replace(marker, migrated=(), search="")
    return format_hidden_line(KIND, packed)


def read_marker(body: str) -> Marker | None:
    """Decode the marker in a body, or return None if it is missing, damaged or of another version."""
    try:
        return msgspec.json.decode(read_hidden_line(KIND, body), type=Marker)
    except (ValueError, msgspec.DecodeError):
        return None


def _record_changes(
    changes: Sequence[Change], index: Mapping[str, int], reviewers: Mapping[str, str | None]
) -> list[RecordedChange]:
    """Record the approved changes, merging those that share a file, since the diff cannot separate them."""
    holders: dict[int, RecordedChange] = {}
    for change in (change for change in changes if change.id in reviewers):
        files = {index[path] for path in change.files if path in index}
        below = dict.fromkeys(holders[file] for file in sorted(files) if file in holders)
        made = RecordedChange(
            tuple(sorted(files.union(*(each.files for each in below)))),
            change.by if all(each.by is change.by for each in below) else By.AGENT,
            reviewers[change.id] if all(each.reviewer for each in below) else None,
            (*(kept for each in below for kept in each.exceptions), *change.exceptions),
        )
        holders |= dict.fromkeys(made.files, made)
    return list(dict.fromkeys(holders.values()))


def _build_note(row: LedgerRow) -> SiteNote:
    reason = line(explain(row) or "", MAX_REASON_LENGTH)
    return SiteNote(row.site.id.removeprefix(row.site.path), row.status, reason)
