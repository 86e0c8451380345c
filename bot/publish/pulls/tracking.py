"""The issue that shows the progress of a migration of several batches."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import msgspec

from bot.core.data.sweeps import Batch, Cause, SiteStatus, Sweep
from bot.core.text.plain_text import escape_plain_text, line
from bot.core.text.wording import counted
from bot.github.client import RequestRejected
from bot.github.issues import Issue
from bot.publish.destination import Destination
from bot.publish.hidden import format_hidden_line, pack, read_hidden_line
from bot.publish.issue import create_or_update_issue, find_issue
from bot.publish.pulls.earlier import EarlierPull
from bot.publish.pulls.outcomes import PullOutcome
from bot.report.markdown.escaping import (
    TITLE_LIMIT,
    code_span,
    escape_paragraphs,
    format_bullets,
    join_within_limit,
)
from bot.report.markdown.pull import FULL_REPORT_HINT, format_unmigrated_sites
from bot.report.terminal.migration import describe_near_miss_count, format_status_counts

MAX_LISTED_BATCHES = 250
ENDED = (PullOutcome.MERGED, PullOutcome.CLOSED, PullOutcome.SUPERSEDED)
MAX_UNEDITED_BYTES = 20_000


async def fetch_unedited_paths(destination: Destination, name: str) -> tuple[str, ...]:
    """Return the files that earlier runs worked on without publishing an edit, the longest ago first."""
    try:
        issue = await find_issue(destination, ("migrate", name, destination.target))
        return msgspec.json.decode(
            read_hidden_line("unedited", (issue and issue.body) or ""), type=tuple[str, ...]
        )
    except (RequestRejected, ValueError, msgspec.MsgspecError):
        return ()


class TrackingIssue:
    """Creates and updates the issue that lists a migration's batches. A refusal becomes a warning."""

    def __init__(
        self, destination: Destination, sweep: Sweep, unedited: Sequence[str], warnings: list[str]
    ) -> None:
        self._unedited_line = _record_unedited(sweep, unedited)
        self._destination = destination
        self._sweep = sweep
        self._warnings = warnings
        self._subject = ("migrate", sweep.name, destination.target)
        self._refused = False
        self.issue: Issue | None = None

    async def start(self, batches: Sequence[Batch], earlier: Sequence[EarlierPull]) -> None:
        """Find or create the issue before any pull request is written, so that each can link to it."""
        if batches or earlier or self._unedited_line:
            try:
                self.issue = await find_issue(self._destination, self._subject)
            except RequestRejected as error:
                self._give_up(error)
        if self.issue is None:
            await self.update(batches, earlier)

    async def update(self, batches: Sequence[Batch], earlier: Sequence[EarlierPull]) -> None:
        """Write the current state of the batches, and close the issue if nothing is left to do."""
        parts = [_ChecklistItem(batch.branch, batch.pr, batch.file_count, batch.outcome) for batch in batches]
        parts += [_ChecklistItem(each.branch, each.url, len(each.files), each.outcome) for each in earlier]
        sweep = self._sweep
        to_come = any(row.status is SiteStatus.PENDING for row in sweep.ledger)
        if self._refused or (len(parts) + to_come < 2 and self.issue is None and not self._unedited_line):
            return
        owed = any(row.status in (SiteStatus.FAILED, SiteStatus.PENDING) for row in sweep.ledger)
        done = not owed and all(part.outcome in ENDED for part in parts)
        title = line(escape_plain_text(f"Migration: {sweep.goal or sweep.name}"), TITLE_LIMIT)
        try:
            self.issue = await create_or_update_issue(
                self._destination,
                self._subject,
                self.issue,
                title,
                partial(_format_body, sweep, parts),
                self._unedited_line,
                "closed" if done else None,
            )
        except RequestRejected as error:
            self._give_up(error)

    def _give_up(self, error: RequestRejected) -> None:
        self._refused = True
        self._warnings.append(
            f"The tracking issue was not written: {error.reason}. It needs issues turned on, "
            "and `issues: write` for the token."
        )


class _ChecklistItem(NamedTuple):
    """One batch's line in the tracking issue."""

    branch: str
    url: str | None
    files: int
    outcome: str

    def __str__(self) -> str:
        # Worded by state, not by what this run did, so that a run which changes nothing writes nothing.
        is_open = self.outcome in (PullOutcome.OPENED, PullOutcome.UPDATED, PullOutcome.CURRENT)
        state = "open" if is_open else self.outcome or "being published"
        box = "[x]" if self.outcome == PullOutcome.MERGED else "[ ]"
        branch = code_span(self.branch, 100)
        return f"{box} {branch}, {counted(self.files, 'file')}: {state} {self.url or ''}".strip()


def _record_unedited(sweep: Sweep, earlier: Sequence[str]) -> str:
    """Return a hidden line that lets waiting batches go ahead of those that gave no edit, in the next run."""
    waiting = {row.site.path for row in sweep.ledger if row.cause is Cause.TOO_MANY_PULL_REQUESTS}
    if not waiting:
        return ""
    tried = {row.site.path for row in sweep.ledger if row.status in (SiteStatus.LEFT, SiteStatus.FAILED)}
    paths = [*(path for path in earlier if path in waiting), *sorted(tried)]
    while len(packed := pack(msgspec.json.encode(paths))) > MAX_UNEDITED_BYTES:
        paths = paths[len(paths) // 4 + 1 :]
    return format_hidden_line("unedited", packed) if paths else ""


def _format_body(sweep: Sweep, parts: Sequence[_ChecklistItem], limit: int) -> str:
    merged = sum(part.outcome == PullOutcome.MERGED for part in parts)
    ordered = sorted(parts, key=lambda part: (part.outcome in ENDED, part.branch))
    blocks = [
        escape_paragraphs(sweep.goal),
        f"**{merged:,} of {counted(len(parts), 'batch', 'batches')} merged.** "
        f"Sites found on the last run's base: {format_status_counts(sweep.ledger) or 'none'}."
        + describe_near_miss_count(sweep),
        format_bullets([str(part) for part in ordered], MAX_LISTED_BATCHES, "line"),
        *format_unmigrated_sites(sweep.ledger),
        "Run the migration again to redo conflicted work and to open what is held back.",
    ]
    return join_within_limit(blocks, limit, FULL_REPORT_HINT)
