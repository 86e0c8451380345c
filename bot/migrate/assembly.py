"""Makes a sweep of finished work: batches with their commits, the ledger and the reviewers' verdicts."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from bot.core.errors import RunError, Stopped
from bot.core.sweeps import Batch, SiteStatus, Sweep
from bot.core.terminal import suggested
from bot.core.wording import counted
from bot.migrate.combine.atomic import WholeFails
from bot.migrate.combine.combining import combine
from bot.migrate.combine.commits import batch_of
from bot.migrate.combine.owners import load_owners
from bot.migrate.ledger import Ledger, ledger_of, leftover_rows, withdrawn
from bot.migrate.leftovers import leftovers
from bot.migrate.plan import SweepPlan
from bot.migrate.prepare import Start
from bot.migrate.search import search_of
from bot.migrate.work import Work
from bot.workflow.schedule.dispatch import run_saved


class Assembled(NamedTuple):
    sweep: Sweep
    error: RunError | None = None
    """Why it is not all that was asked for, apart from its failed sites."""


async def assemble(work: Work, start: Start, plan: SweepPlan) -> Assembled:
    """Whatever goes wrong this late, the ledger is there to show."""
    run = work.run
    batches: tuple[Batch, ...] = ()
    error = RunError(work.halted) if work.halted else None
    try:
        batches, ledger = await _batches(work, start, plan)
    except WholeFails as failure:
        ledger, error = _unpublished(work, plan, SiteStatus.FAILED, failure.reason), failure
    except RunError as fault:
        ledger = _unpublished(work, plan, SiteStatus.PENDING, "its edit is approved, but on no branch yet")
        command = suggested(run.repo.root, "runs", "resume", run.journal.record.id)
        resume = f"Once that is mended, `{command}` goes on from here."
        error = fault if isinstance(fault, Stopped) else RunError(f"{fault}\n{resume}")
    first = run.journal.verdicts(start.prepared.id) if start.prepared else []
    verdicts = (*first, *work.verdicts)
    sweep = Sweep(run.recipe.name, run.recipe.goal, ledger, batches, verdicts, plan.found.skipped)
    synthesis = await _synthesis(work) if batches else ""
    return Assembled(
        replace(sweep, synthesis=synthesis, repaired=work.repaired, search=search_of(run)), error
    )


async def _batches(work: Work, start: Start, plan: SweepPlan) -> tuple[tuple[Batch, ...], Ledger]:
    run = work.run
    ledger = ledger_of(plan.found.sites, work, plan.settled)
    owed = sum(row.status in (SiteStatus.FAILED, SiteStatus.PENDING) for row in ledger)
    if run.recipe.atomic and (owed or work.halted):
        reason = f"the sweep is atomic, and {counted(owed, 'other site')} could not be done"
        return (), _unpublished(work, plan, SiteStatus.PENDING, reason)
    if not (work.edits or (plan.owes_prepared and all(row.status is SiteStatus.LEFT for row in ledger))):
        return (), ledger
    groups = await combine(work, start, plan.batches)
    remaining = await leftovers(run, start.commit, [change for group in groups for change in group.changes])
    ledger = ledger_of(plan.found.sites, work, plan.settled) + leftover_rows(remaining)
    owners = await load_owners(run.repo, start.base)
    return tuple([await batch_of(run, start, group, owners) for group in groups]), ledger


def _unpublished(work: Work, plan: SweepPlan, status: SiteStatus, reason: str) -> Ledger:
    ours = {site.id for site in plan.found.sites} - plan.settled.keys()
    return withdrawn(ledger_of(plan.found.sites, work, plan.settled), ours, status, reason)


async def _synthesis(work: Work) -> str:
    run = work.run
    if not run.model or run.stopped:
        return ""
    verdicts = []
    for verdict in (verdict for verdict in work.verdicts if verdict.model):
        await asyncio.sleep(0)  # The journal's reads block, and thousands add up.
        if change := run.journal.change(verdict.change):
            state = "published" if change.id in work.approved else "not published in this form"
            files = change.files or list(change.scope)
            verdicts.append(
                {"files": files, "approved": verdict.approved, "state": state, "reason": verdict.reason}
            )
    with suppress(Stopped):
        text = await run_saved(run, "synthesize", {"goal": run.recipe.goal, "verdicts": verdicts})
        return text if isinstance(text, str) else ""
    run.stopped = None  # The work is whole without it.
    return ""
