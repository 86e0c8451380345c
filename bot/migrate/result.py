"""Finishes a migration: checks the changes as a whole, commits the batches and draws up the ledger."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from bot.core.data.changes import By, Change, Verdict
from bot.core.data.sites import Site
from bot.core.data.sweeps import Batch, Cause, LedgerRow, SiteStatus, Sweep
from bot.core.errors import RunError, Stopped
from bot.core.text.wording import counted
from bot.migrate.combine.checking import CombinedChecks
from bot.migrate.combine.commits import commit_batch
from bot.migrate.combine.groups import group_changes, lock_group
from bot.migrate.combine.owners import load_owners
from bot.migrate.ledger import Rows, withdraw
from bot.migrate.migration import Migration
from bot.migrate.rounds.loop import AtomicMigrationFailed, resolve_overlaps, retry_failed_sites, run_rounds
from bot.migrate.rounds.rescan import rescan_result
from bot.workflow.schedule.dispatch import run_named_workflow

AFTER_SUFFIX = " after"
"""Ends the id of a site in the result, which must not be taken for one on the same line of the base."""


@dataclass(frozen=True)
class MigrationResult:
    """A finished migration, ready to be delivered."""

    sweep: Sweep
    error: RunError | None = None
    """Why it is not all that was asked for, apart from its failed sites."""
    prepared: Change | None = None
    """The change that `--prepare` made."""


async def finish_migration(migration: Migration, *, summarize: bool = True) -> MigrationResult:
    """Run the remaining rounds and commit the batches. Whatever goes wrong, the result has a ledger.

    With `summarize`, a model is paid to sum up the reviews for the pull requests' descriptions.
    """
    run, plan, ledger = migration.run, migration.plan, migration.ledger
    batches: tuple[Batch, ...] = ()
    error = RunError(migration.pilot_failure) if migration.pilot_failure else None
    try:
        batches, rows = await _make_batches(migration)
    except AtomicMigrationFailed as failure:
        ledger.mark_gone(_list_failure_sites(migration))  # So that they fail with the whole, even those left.
        rows, error = _rows_without_branches(migration, SiteStatus.FAILED, failure.reason), failure
    except RunError as fault:
        rows = _rows_without_branches(migration, SiteStatus.PENDING, Cause.NOT_ON_A_BRANCH)
        resume = f"Once that is fixed, `{run.resume_command}` goes on from here."
        error = fault if isinstance(fault, Stopped) else RunError(f"{fault}\n{resume}")
    prepared = plan.start.prepared
    verdicts = (*(run.journal.verdicts(prepared.id) if prepared else ()), *ledger.verdicts)
    sweep = Sweep(
        plan.recipe.name,
        plan.recipe.goal,
        rows,
        batches,
        verdicts=verdicts,
        skipped=plan.found.skipped,
        near_misses=plan.found.near_misses,
        synthesis=await _summarize_verdicts(migration, verdicts) if batches and summarize else "",
        repaired=ledger.sent_back,
        search=plan.to_record(),
    )
    return MigrationResult(sweep, error, prepared)


async def _make_batches(migration: Migration) -> tuple[tuple[Batch, ...], Rows]:
    plan, recipe = migration.plan, migration.recipe
    await resolve_overlaps(migration)
    if migration.verifier.checks.base_fails and not migration.pilot_failure:
        # The checks decide, and not the sites.
        return await _check_and_commit(migration, only_prepared=False)
    if recipe.atomic and migration.ledger.failures and not migration.pilot_failure:
        await retry_failed_sites(migration)
    if withheld := await _withhold_if_incomplete(migration):
        return (), withheld
    only_prepared = plan.publishes_prepared and all(row.status is SiteStatus.LEFT for row in _rows(migration))
    if not (migration.ledger.edits or only_prepared):
        return (), _rows(migration)
    return await _check_and_commit(migration, only_prepared=only_prepared)


async def _check_and_commit(migration: Migration, *, only_prepared: bool) -> tuple[tuple[Batch, ...], Rows]:
    run, plan, recipe = migration.run, migration.plan, migration.recipe
    await migration.verifier.checks.run_baseline(plan.start.base)
    if recipe.checks:
        run.note("Running the checks with all the changes applied")
    checks = CombinedChecks(run, recipe, migration.verifier.checks, plan.start)
    await run_rounds(migration, checks)
    if withheld := await _withhold_if_incomplete(migration):  # A repair that fails loses its change.
        return (), withheld
    if not (migration.ledger.edits or only_prepared):
        return (), _rows(migration)
    groups = [await lock_group(migration, group) for group in await group_changes(migration, checks)]
    rescan = await rescan_result(migration)
    migration.ledger.mark_gone([*rescan.gone, *_list_failure_sites(migration)])
    found_after = (
        LedgerRow(
            replace(site, id=site.id + AFTER_SUFFIX), SiteStatus.FAILED, cause=Cause.FOUND_AFTER_MIGRATION
        )
        for site in rescan.unexplained
    )
    owners = await load_owners(run.repo, plan.start.base)
    commits = [partial(commit_batch, run, recipe, plan.start, group, owners) for group in groups]
    # The first goes alone: it makes the commit that all share, and fails once if signing does.
    batches = [await commit() for commit in commits[:1]]
    batches += await asyncio.gather(*(commit() for commit in commits[1:]))
    return tuple(batches), (*_rows(migration), *found_after)


async def _withhold_if_incomplete(migration: Migration) -> Rows:
    """Return the ledger's rows if the migration is atomic and not every site is done, and otherwise none."""
    if not migration.recipe.atomic or (migration.verifier.checks.base_fails and not migration.pilot_failure):
        return ()
    if migration.ledger.failures and not migration.pilot_failure:
        migration.ledger.mark_gone((await rescan_result(migration)).gone)
    undone = sum(row.status in (SiteStatus.FAILED, SiteStatus.PENDING) for row in _rows(migration))
    if not (undone or migration.pilot_failure):
        return ()
    reason = f"the changes only work together, and {counted(undone, 'other site')} could not be done"
    return _rows_without_branches(migration, SiteStatus.PENDING, reason)


def _list_failure_sites(migration: Migration) -> list[Site]:
    """List the sites of a fix that are only where a check failed, and so are gone once the checks pass."""
    if not migration.verifier.checks.base_fails:
        return []
    return [*migration.plan.failure_sites, *migration.ledger.added_sites]


def _rows(migration: Migration) -> Rows:
    return migration.ledger.rows(Cause.PILOT_FAILED if migration.pilot_failure else Cause.RUN_STOPPED)


def _rows_without_branches(migration: Migration, status: SiteStatus, why: Cause | str) -> Rows:
    """Return the ledger's rows for a run whose approved edits reach no branch."""
    return withdraw(_rows(migration), migration.ledger.approved_sites(), status, why)


async def _summarize_verdicts(migration: Migration, all_verdicts: Sequence[Verdict]) -> str:
    """Pay a model to summarize what the reviewers said, for the pull requests."""
    run, ledger, prepared = migration.run, migration.ledger, migration.plan.start.prepared
    if not run.session.model or run.stopped:
        return ""
    if migration.lessons.rules and all(change.by is By.RULE for change in ledger.edits):
        return ""  # The rules did here what they did elsewhere, so the reviewers have nothing new to say.
    verdicts = []
    for verdict in (verdict for verdict in all_verdicts if verdict.model):
        await asyncio.sleep(0)  # The journal's reads block, and thousands add up.
        if (change := run.journal.change(verdict.change)) and (change.entries or change.sites):
            published = ledger.is_approved(change.id) or (prepared is not None and change.id == prepared.id)
            state = "published" if published else "not published in this form"
            files = change.files or list(change.scope)
            verdicts.append(
                {"files": files, "approved": verdict.approved, "state": state, "reason": verdict.reason}
            )
    with suppress(Stopped):
        text = await run_named_workflow(
            run, "synthesize", {"goal": migration.recipe.goal, "verdicts": verdicts}
        )
        return text if isinstance(text, str) else ""
    run.stopped = None  # The work is complete without a summary.
    return ""
