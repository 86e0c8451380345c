"""The issue that shows the progress of a migration of several batches."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from bot.core.plain_text import escape_plain_text, line
from bot.core.sweeps import Batch, Cause, SiteStatus, Sweep
from bot.core.wording import counted
from bot.github.client import Rejected
from bot.github.issues import Issue
from bot.publish.destination import Destination
from bot.publish.hidden import hidden_line, pack, read_hidden
from bot.publish.issue import ISSUE_LIMIT, find_issue, keep_issue
from bot.publish.pulls.earlier import Earlier
from bot.publish.pulls.outcomes import Outcome
from bot.report.markdown.escaping import TITLE_LIMIT, bullets, code, paragraphs, shorten
from bot.report.markdown.pull import LEDGER, not_migrated
from bot.report.terminal.migration import by_status

SHOWN = 250
ENDED = (Outcome.MERGED, Outcome.CLOSED, Outcome.SUPERSEDED)
MAX_UNEDITED_BYTES = 20_000


async def read_unedited(destination: Destination, name: str) -> tuple[str, ...]:
    """Return the files that earlier runs worked on without publishing an edit, the longest ago first."""
    try:
        issue = await find_issue(destination, ("migrate", name, destination.target))
        return msgspec.json.decode(
            read_hidden("unedited", (issue and issue.body) or ""), type=tuple[str, ...]
        )
    except (Rejected, ValueError, msgspec.MsgspecError):
        return ()


class Tracker:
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

    async def start(self, batches: Sequence[Batch], earlier: Sequence[Earlier]) -> None:
        """Before any pull request is written, so that each can link to it."""
        if batches or earlier or self._unedited_line:
            try:
                self.issue = await find_issue(self._destination, self._subject)
            except Rejected as error:
                self._give_up(error)
        if self.issue is None:
            await self.update(batches, earlier)

    async def update(self, batches: Sequence[Batch], earlier: Sequence[Earlier]) -> None:
        parts = [_Part(batch.branch, batch.pr, len(batch.files), batch.outcome) for batch in batches]
        parts += [_Part(each.branch, each.url, len(each.files), each.outcome) for each in earlier]
        sweep = self._sweep
        to_come = any(row.status is SiteStatus.PENDING for row in sweep.ledger)
        if self._refused or (len(parts) + to_come < 2 and self.issue is None and not self._unedited_line):
            return
        owed = any(row.status in (SiteStatus.FAILED, SiteStatus.PENDING) for row in sweep.ledger)
        done = not owed and all(part.outcome in ENDED for part in parts)
        title = line(escape_plain_text(f"Migration: {sweep.goal or sweep.name}"), TITLE_LIMIT)
        try:
            self.issue = await keep_issue(
                self._destination,
                self._subject,
                self.issue,
                title,
                await asyncio.to_thread(_body, sweep, parts, self._unedited_line),
                "closed" if done else None,
            )
        except Rejected as error:
            self._give_up(error)

    def _give_up(self, error: Rejected) -> None:
        self._refused = True
        self._warnings.append(
            f"The tracking issue was not written: {error.reason}. It needs issues turned on, "
            "and `issues: write` for the token."
        )


class _Part(NamedTuple):
    branch: str
    url: str | None
    files: int
    outcome: str

    def __str__(self) -> str:
        # Worded by state, not by what this run did, so that a run which changes nothing writes nothing.
        is_open = self.outcome in (Outcome.OPENED, Outcome.UPDATED, Outcome.CURRENT)
        state = "open" if is_open else self.outcome or "being published"
        box = "[x]" if self.outcome == Outcome.MERGED else "[ ]"
        return (
            f"{box} {code(self.branch, 100)}, {counted(self.files, 'file')}: {state} {self.url or ''}".strip()
        )


def _record_unedited(sweep: Sweep, earlier: Sequence[str]) -> str:
    """Return a hidden line that lets waiting batches go ahead of those that gave no edit, in the next run."""
    waiting = {row.site.path for row in sweep.ledger if row.cause is Cause.TOO_MANY_PULL_REQUESTS}
    if not waiting:
        return ""
    tried = {row.site.path for row in sweep.ledger if row.status in (SiteStatus.LEFT, SiteStatus.FAILED)}
    paths = [*(path for path in earlier if path in waiting), *sorted(tried)]
    while len(packed := pack(msgspec.json.encode(paths))) > MAX_UNEDITED_BYTES:
        paths = paths[len(paths) // 4 + 1 :]
    return hidden_line("unedited", packed) if paths else ""


def _body(sweep: Sweep, parts: Sequence[_Part], hidden: str) -> str:
    merged = sum(part.outcome == Outcome.MERGED for part in parts)
    ordered = sorted(parts, key=lambda part: (part.outcome in ENDED, part.branch))
    blocks = [
        paragraphs(sweep.goal),
        f"**{merged:,} of {counted(len(parts), 'batch', 'batches')} merged.** "
        f"Sites found on the last run's base: {by_status(sweep.ledger) or 'none'}.",
        bullets([str(part) for part in ordered], SHOWN, "line"),
        *not_migrated(sweep.ledger),
        "Run the migration again to redo conflicted work and to open what is held back.",
    ]
    return f"{shorten(blocks, ISSUE_LIMIT - len(hidden) - 2, LEDGER)}\n\n{hidden}".rstrip()
