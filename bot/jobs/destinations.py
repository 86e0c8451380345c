"""Where a migration's result goes: local branches, pull requests, or a shard file for `publish`."""

import asyncio
import shlex
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from bot.core.data.sweeps import Cause, SiteStatus, Sweep
from bot.core.errors import RunError, Stopped
from bot.core.ids import digest
from bot.core.text.terminal import folder_arguments, format_command, format_list
from bot.core.text.wording import counted
from bot.git.refs import PREFIX, list_branches
from bot.git.refs.branches import require_usable_prefix
from bot.jobs.conclusion import Conclusion
from bot.journal.checkpoints import SWEEP, Checkpoint
from bot.migrate.ledger import withdraw
from bot.migrate.plan import EarlierWork, Plan
from bot.migrate.planning.proposal import PublishedPlan
from bot.migrate.request import MigrateRequest, Publishing, identify_request
from bot.migrate.result import MigrationResult
from bot.migrate.shards.files import VERSION, Shard, require_shared_sites, require_writable, save_shard
from bot.publish.destination import Destination, connect_for_publishing, require_usable_remote_prefix
from bot.publish.pulls.batches import publish
from bot.publish.pulls.local import save_branches
from bot.publish.pulls.opening import open_saved_pulls
from bot.publish.pulls.outcomes import PullOutcome
from bot.publish.pulls.survey import Survey, fetch_survey
from bot.report.change_history import find_earlier_failures
from bot.report.terminal.migration import describe_sweep, sweep_to_json
from bot.sites.units import group_into_units
from bot.workflow.run import Run

PUBLISHING = Checkpoint("publishing", Publishing)
"""How the run was told to open its pull requests."""
AFTER_PULL_REQUESTS = (
    "Next, review and merge. To act on review comments or failed CI, run the migration again."
)


class ResultDestination(Protocol):
    """A place that takes a migration's result, and knows what earlier runs left there."""

    @property
    def plans(self) -> Sequence[PublishedPlan]:
        """The plans that earlier runs of the migration recorded there."""

    def find_earlier_work(self, plan: Plan) -> EarlierWork:
        """Return what earlier runs have already delivered of the plan's sites."""

    def find_undelivered(self) -> MigrationResult | None:
        """Return the result of an earlier attempt of this run that stopped while it was being delivered."""

    async def deliver(self, result: MigrationResult) -> Conclusion:
        """Write or publish the result, and return what to tell the user."""


@asynccontextmanager
async def open_destination(
    run: Run, request: MigrateRequest, request_id: str | None = None
) -> AsyncIterator[ResultDestination]:
    """Choose the destination that a request asks for. Refuses one that could not be written to.

    A run replaces the branches of an earlier one with the same `request_id`, and keeps all others.
    """
    name = request.recipe.name
    if request_id is None:
        request_id = await identify_request(run.repo, request)
    if request.out:
        require_shared_sites(request)
        if not request.dry_run:
            require_writable(Path(request.out))
    else:
        await require_usable_prefix(run.repo, name)
    async with _open_branches(run, request, request_id) as destination:
        yield ShardFolder(run, request, destination) if request.out else destination


@asynccontextmanager
async def _open_branches(
    run: Run, request: MigrateRequest, request_id: str
) -> AsyncIterator[ResultDestination]:
    name, publishing, writes = request.recipe.name, request.publishing, not request.out
    if publishing is None:
        yield LocalBranches(run, request_id, request.target)
        return
    base = await run.base(request.base)
    with closing(
        await connect_for_publishing(
            run.repo,
            run.config,
            base,
            publishing.target,
            writes=writes,
            access=run.access,
            pace=run.session.github_pace,
        )
    ) as remote:
        await require_usable_remote_prefix(remote, name)
        run.journal.checkpoints.put(PUBLISHING, publishing)
        # Two runs of one migration would both pay for it. The second waits, and then finds the work done.
        async with run.lock_work(f"working on {name}") if writes else nullcontext():
            if writes and not request.dry_run:
                await open_saved_pulls(remote, name)
            earlier = await fetch_survey(remote, name, base, reopen=publishing.reopen)
            yield PullRequests(run, request, request_id, remote, earlier)


@dataclass(frozen=True)
class LocalBranches:
    """Writes each batch to a local branch, and pushes nothing."""

    run: Run
    request_id: str
    target: str | None
    plans: Sequence[PublishedPlan] = ()
    is_fix: bool = False
    """The result belongs on the branch that it started from, and not in a pull request of its own."""

    def find_earlier_work(self, plan: Plan) -> EarlierWork:
        return EarlierWork()

    def find_undelivered(self) -> MigrationResult | None:
        return None

    async def deliver(self, result: MigrationResult) -> Conclusion:
        sweep, notes = await _write_branches(self.run, result.sweep, self.request_id, None)
        # They may hold work that was paid for and that this run did not repeat, so they are not deleted.
        existing = await list_branches(self.run.repo, f"{PREFIX}{sweep.name}/")
        stale = sorted(existing.keys() - {batch.branch for batch in sweep.batches})
        notes += format_list("Branches of an earlier run, which are no part of this result", stale)
        if stale:
            notes.append(f"To delete them: {shlex.join(['git', 'branch', '-D', *stale])}")
        if sweep.batches:
            first = sweep.batches[0]
            read = shlex.join(["git", *folder_arguments(self.run.repo.root), "log", "-p"])
            which = "the first branch" if len(sweep.batches) > 1 else "the changes"
            notes.append(f"To read {which}: {read} {first.base[:10]}..{shlex.quote(first.branch)}")
        if sweep.batches and self.is_fix:
            merge = shlex.join(["git", "merge", "--ff-only", sweep.batches[0].branch])
            notes.append(f"Nothing was pushed. To add the fix to the failing branch: {merge}")
        elif sweep.batches:
            against = f" against {self.target}" if self.target else ""
            notes.append(f"Nothing was pushed. To open pull requests{against}: {_publish_command(self.run)}")
        return _conclude(self.run, sweep, result.error, notes, {"stale": stale})


@dataclass
class PullRequests:
    """Pushes each batch, and opens or updates its pull request."""

    run: Run
    request: MigrateRequest
    request_id: str
    remote: Destination
    survey: Survey

    @property
    def plans(self) -> Sequence[PublishedPlan]:
        return self.survey.plans

    def find_earlier_work(self, plan: Plan) -> EarlierWork:
        units = group_into_units(plan.found.sites)
        if plan.recipe.atomic and not self.request.out and not all(map(self.survey.find_settled_rows, units)):
            # An atomic migration's one pull request must have every site.
            self.survey = self.survey.mark_outgrown()
        return self.survey.summarize(units, self.run.config.max_prs)

    def find_undelivered(self) -> MigrationResult | None:
        sweep = self.run.journal.checkpoints.get(self._undelivered)
        return MigrationResult(sweep) if sweep else None

    async def deliver(self, result: MigrationResult) -> Conclusion:
        # The result is journaled until it is published. Planned anew around the pull requests that it has
        # opened so far, it would get another pilot, and a resume would pay for the rest again.
        checkpoints = self.run.journal.checkpoints
        if not (result.error or self.run.stopped or self.survey.outgrown):
            checkpoints.put(self._undelivered, result.sweep)
        conclusion = await self._publish(result)
        if not isinstance(conclusion.error, Stopped):
            checkpoints.drop(self._undelivered)  # A resume now means another try at what failed.
        return conclusion

    @property
    def _undelivered(self) -> Checkpoint[Sweep]:
        return Checkpoint(f"finished {digest(self.request)}", Sweep)

    async def _publish(self, result: MigrationResult) -> Conclusion:
        run, draft = self.run, bool(self.request.publishing and self.request.publishing.draft)
        sweep, notes = await _write_branches(run, result.sweep, self.request_id, self.survey)
        out = await publish(self.remote, self.survey, sweep, draft=draft, finish=_publish_command(run))
        sweep = replace(sweep, batches=out.batches)
        run.journal.checkpoints.put(SWEEP, sweep)
        held = (
            change
            for batch in out.batches
            if batch.outcome == PullOutcome.HELD_BACK
            for change in batch.changes
        )
        waiting = {site.id for change in held for site in change.sites}
        rows = withdraw(sweep.ledger, waiting, SiteStatus.PENDING, Cause.TOO_MANY_PULL_REQUESTS)
        notes += format_list("Earlier pull requests", [f"{each.outcome}: {each.url}" for each in out.earlier])
        notes += [f"Tracked in {out.issue}"] if out.issue else []
        notes += [str(result.error)] if out.error and result.error else []
        if not out.error and any(batch.pr for batch in out.batches):
            notes.append(AFTER_PULL_REQUESTS)
        earlier = [{"branch": each.branch, "pr": each.url, "outcome": each.outcome} for each in out.earlier]
        fields: dict[str, object] = {"earlier": earlier, "issue": out.issue}
        return _conclude(
            run, replace(sweep, ledger=rows), out.error or result.error, [*notes, *out.warnings], fields
        )


@dataclass(frozen=True)
class ShardFolder:
    """Saves the result as a shard file in the folder of `--out`."""

    run: Run
    request: MigrateRequest
    final: ResultDestination
    """Where `publish` will deliver the shard. It is only read."""

    @property
    def plans(self) -> Sequence[PublishedPlan]:
        return self.final.plans

    def find_earlier_work(self, plan: Plan) -> EarlierWork:
        return self.final.find_earlier_work(plan)

    def find_undelivered(self) -> MigrationResult | None:
        return None

    async def deliver(self, result: MigrationResult) -> Conclusion:
        run, sweep = self.run, result.sweep
        await _require_approved(run, sweep)
        run.journal.checkpoints.put(SWEEP, sweep)
        index, total = self.request.shard or (1, 1)
        shard = Shard(VERSION, index, total, await run.base(), result.prepared, sweep)
        path = await save_shard(run.repo, shard, Path(self.request.out or ""))
        note = (
            f"Saved as {path}. Nothing is on a branch until `wf-bot publish FOLDER`, with the same options."
        )
        return _conclude(run, sweep, result.error, [note], {"shard": str(path)})


async def _write_branches(
    run: Run, sweep: Sweep, request_id: str, earlier: Survey | None
) -> tuple[Sweep, list[str]]:
    """Put each batch on a local branch. Return the sweep with the final branch names, and any notes."""
    await _require_approved(run, sweep)
    run.journal.checkpoints.put(SWEEP, sweep)  # Saved first, so that `publish` has it even if git fails.
    named, notes = await save_branches(run.repo, sweep, request_id, earlier)
    if named != sweep:
        run.journal.checkpoints.put(SWEEP, named)
    return named, notes


async def _require_approved(run: Run, sweep: Sweep) -> None:
    """Raise unless the journal shows that every change passed its gates and was approved."""
    for change in (change for batch in sweep.batches for change in batch.changes):
        if not run.journal.approved(change.id):
            raise RunError(f"The change to {', '.join(change.files)} has no record of gates and a verdict.")
        await asyncio.sleep(0)  # The journal's reads block, and thousands add up.


def _publish_command(run: Run) -> str:
    return format_command(run.repo.root, "publish", run.journal.record.id)


def _conclude(
    run: Run, sweep: Sweep, error: RunError | None, notes: Sequence[str], fields: dict[str, object]
) -> Conclusion:
    failed = sum(row.status is SiteStatus.FAILED for row in sweep.ledger)
    earlier = find_earlier_failures(run.journal, sweep)
    return Conclusion(
        "\n".join([describe_sweep(sweep, earlier), *notes]),
        sweep_to_json(sweep, earlier) | fields | {"notes": notes},
        error or run.stopped or (RunError(f"{counted(failed, 'site')} failed.") if failed else None),
        sweep,
    )
