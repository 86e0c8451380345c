"""Publishes a migration's batches, each as a branch and a pull request."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bot.core.data.changes import Entry, File
from bot.core.data.sweeps import Batch, SiteStatus, Sweep
from bot.core.errors import RunError, Stopped
from bot.git.content.diffs import entries_between
from bot.git.refs import HEADS
from bot.git.refs.remote import AccessDenied, PushDeclined, RefMoved
from bot.github.pulls import convert_to_draft, edit_pull
from bot.publish.destination import Destination, find_advice
from bot.publish.notes import write_body
from bot.publish.pulls.earlier import EarlierPull
from bot.publish.pulls.marker import Marker, build_marker, write_marker
from bot.publish.pulls.opening import NewPull, PullSaved, label_and_request_reviews, open_or_save_pull
from bot.publish.pulls.outcomes import NEEDS_REDO, PullOutcome, decide_batch_outcome
from bot.publish.pulls.signing import Signer
from bot.publish.pulls.survey import RECEIPTS, Survey, fetch_survey
from bot.publish.pulls.tracking import TrackingIssue
from bot.report.markdown import pull as report


@dataclass(frozen=True)
class PublishResult:
    """The outcome of each batch after publishing, with any warnings and error."""

    batches: tuple[Batch, ...]
    earlier: tuple[EarlierPull, ...]
    """The pull requests of earlier runs that no batch of this one belongs to."""
    issue: str | None
    warnings: tuple[str, ...]
    error: RunError | None
    """The caller raises this after it has recorded what was published."""


async def publish(
    destination: Destination,
    surveyed: Survey,
    sweep: Sweep,
    *,
    draft: bool = False,
    finish: str = "wf-bot publish",
) -> PublishResult:
    """Push each batch, open or update its pull request, and update the tracking issue.

    An error is returned in the result, not raised. Its message names `finish` as the command to run next.
    """
    publisher = _Publisher(destination, surveyed, sweep, draft)
    try:
        await publisher.run()
    except RunError as error:
        publisher.errors.append(error)
    return PublishResult(
        tuple(replace(batch, outcome=batch.outcome or PullOutcome.FAILED) for batch in publisher.batches),
        tuple(publisher.others),
        publisher.tracker.issue.html_url if publisher.tracker.issue else None,
        tuple(publisher.warnings),
        _combine_errors(publisher.errors, finish, destination.github.renewal_advice)
        if publisher.errors
        else None,
    )


def _combine_errors(errors: list[RunError], finish: str, renewal_advice: str) -> RunError:
    """Join errors into one, with advice on how to fix them and finish publishing."""
    problems = " ".join(dict.fromkeys(f"{str(error).rstrip('.')}." for error in errors))
    advice = find_advice(problems)
    if isinstance(errors[-1], AccessDenied):
        advice.append(renewal_advice)
    kind = Stopped if isinstance(errors[-1], Stopped) else RunError
    if any(isinstance(error, PullSaved) for error in errors):
        advice.append("The next run, on any machine, opens the pushed branches without redoing them.")
    return kind(
        " ".join([problems, *advice, f"The work is kept in this clone: `{finish}` finishes the job."])
    )


def _write_superseded(urls: str, marker: str, old_body: str) -> str:
    return write_body(lambda _: f"Superseded by {urls}.", marker, old_body)


def _has_new_exceptions(batch: Batch, earlier: EarlierPull) -> bool:
    """Tell whether a batch has an exception that its pull request did not show before."""
    recorded = earlier.marker.changes if earlier.marker else ()
    shown = {(each.gate, each.path) for change in recorded for each in change.exceptions}
    return any((each.gate, each.path) not in shown for each in batch.exceptions)


class _Publisher:
    """Publishes one migration, and keeps the outcomes so far in case it fails partway."""

    def __init__(self, destination: Destination, surveyed: Survey, sweep: Sweep, draft: bool) -> None:
        self._destination = destination
        self._survey = surveyed
        self._sweep = sweep
        self._draft = draft
        self._signer = Signer(destination)
        self._recorded: set[str] = set()
        self.batches = [replace(batch, outcome="", pr=None) for batch in sweep.batches]
        self.others: list[EarlierPull] = []
        self.warnings: list[str] = []
        self.errors: list[RunError] = []
        self.tracker = TrackingIssue(destination, sweep, surveyed.unedited, self.warnings)

    async def run(self) -> None:
        # Survey again, since people may have merged, closed or pushed during the run.
        old = self._survey
        now = await fetch_survey(self._destination, old.name, old.base, reopen=old.reopen)
        now = self._survey = now.mark_outgrown() if old.outgrown else now
        self.batches = list(now.assign_branches(replace(self._sweep, batches=tuple(self.batches))))
        self._sweep = replace(self._sweep, batches=tuple(self.batches))
        branches = {batch.branch for batch in self.batches}
        self.others = [earlier for earlier in now.earlier if earlier.branch not in branches]
        await self.tracker.start(self.batches, self.others)
        room = now.count_free_slots(self._destination.config.max_prs)
        for index, batch in enumerate(self.batches):
            try:
                self.batches[index] = await self._publish(batch, room)
                room -= self.batches[index].outcome == PullOutcome.OPENED
            except PullSaved as error:  # The other batches must be saved too.
                self.errors.append(error)
                self.batches[index] = replace(batch, outcome=PullOutcome.FAILED)
                room -= 1
        await self._close_superseded()
        await self.tracker.update(self.batches, self.others)

    async def _publish(self, batch: Batch, room: int) -> Batch:
        earlier = next((each for each in self._survey.earlier if each.branch == batch.branch), None)
        outcome = decide_batch_outcome(
            earlier=earlier.outcome if earlier else None,
            covered=earlier is not None and earlier.files.keys() >= set(batch.files),
            branch=self._survey.branch(batch.branch),
            commit=batch.commit,
            room=room,
        )
        batch = replace(batch, outcome=outcome, pr=earlier.url if earlier else None)
        if outcome not in (PullOutcome.OPENED, PullOutcome.UPDATED):
            return batch
        try:
            return replace(batch, pr=await self._write(batch, earlier))
        except RefMoved:
            return replace(batch, outcome=PullOutcome.TAKEN_OVER)
        except PushDeclined as error:
            self.errors.append(RunError(f"GitHub declined the push of {batch.branch}: {error}"))
            return replace(batch, outcome=PullOutcome.FAILED)

    async def _write(self, batch: Batch, earlier: EarlierPull | None) -> str:
        """Push a batch and open or update its pull request. Return the pull request's URL."""
        github, remote, config = self._destination.github, self._destination.remote, self._destination.config
        repo = self._destination.repo
        batch = replace(batch, commit=await self._signer.sign_if_required(batch))
        entries, files = await entries_between(repo, batch.base, batch.commit), await repo.files(batch.base)
        old_body = (earlier and earlier.pull.body) or ""
        body = await asyncio.to_thread(self._build_body, batch, entries, files, old_body)
        branch, receipt = self._survey.branch(batch.branch), RECEIPTS + batch.branch
        await remote.push(batch.commit, {HEADS + batch.branch: branch.head, receipt: branch.receipt})
        if earlier:
            pull = await edit_pull(github, earlier.pull.number, body=body)
            if not pull.draft and _has_new_exceptions(batch, earlier):
                self.warnings += await convert_to_draft(github, pull)
        else:
            title = report.format_title(config.pr_title, self._sweep, batch)
            new = NewPull(
                self._destination.target, title, body, self._draft or bool(batch.exceptions), batch.owners
            )
            pull = await open_or_save_pull(self._destination, batch.branch, batch.commit, new)
        if not earlier or earlier.outcome is PullOutcome.UNFINISHED:
            self.warnings += await label_and_request_reviews(self._destination, pull, batch.owners)
        await remote.push(None, {receipt: batch.commit})
        return pull.html_url

    def _build_body(
        self, batch: Batch, entries: Sequence[Entry], files: Mapping[str, File], old_body: str
    ) -> str:
        sweep = self._sweep
        # A file that was left as it is belongs to no branch, so the first pull request records it.
        worked = {row.site.path for row in sweep.ledger if row.status is not SiteStatus.LEFT}
        idle = {row.site.path for row in sweep.ledger} - worked - self._recorded - self._survey.holders.keys()
        left = {path for path in idle if self._survey.find_recording_branch(path) in (None, batch.branch)}
        self._recorded |= left
        marker = write_marker(build_marker(sweep, batch, entries, files, left))
        issue = self.tracker.issue.number if self.tracker.issue else None
        return write_body(
            lambda room: report.format_body(sweep, batch, issue=issue, limit=room), marker, old_body
        )

    async def _close_superseded(self) -> None:
        """Close the pull requests that needed redoing and whose files are now all in other ones."""
        fresh = [
            batch for batch in self.batches if batch.outcome in (PullOutcome.OPENED, PullOutcome.UPDATED)
        ]
        homes = {
            path: each.url
            for path, each in self._survey.holders.items()
            if each.outcome is PullOutcome.CURRENT
        }
        homes |= {path: batch.pr or "" for batch in fresh for path in batch.files}
        for index, earlier in enumerate(self.others):
            if earlier.outcome in NEEDS_REDO and earlier.files and earlier.files.keys() <= homes.keys():
                urls = ", ".join(sorted({homes[path] for path in earlier.files}))
                # Its marker now claims no file, so that this is not taken for a person's refusal.
                nothing = write_marker(Marker(self._survey.base, self._survey.base))
                body = _write_superseded(urls, nothing, earlier.pull.body or "")
                await edit_pull(self._destination.github, earlier.pull.number, state="closed", body=body)
                self.others[index] = replace(earlier, outcome=PullOutcome.SUPERSEDED)
