"""Delivers a sweep: as local branches, as pull requests too, or as a shard for `publish`."""

import asyncio
import shlex
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from bot.core.errors import RunError
from bot.core.sites import Site
from bot.core.sweeps import SWEEP, SiteStatus, Sweep
from bot.core.terminal import listed, suggested
from bot.core.wording import counted
from bot.git.branches import require_usable_prefix
from bot.git.refs import PREFIX, branches
from bot.jobs.conclusion import Conclusion
from bot.migrate.assembly import Assembled
from bot.migrate.ledger import withdrawn
from bot.migrate.plan import NO_ROOM
from bot.migrate.prepare import Start
from bot.migrate.request import Publishing
from bot.migrate.shards.files import VERSION, Shard, save_shard
from bot.publish.pulls.local import save_branches
from bot.publish.pulls.outcomes import Outcome
from bot.report.terminal.migration import describe, fields_of
from bot.sites.units import units_of
from bot.workflow.run import Run

if TYPE_CHECKING:
    from bot.publish.destination import Destination
    from bot.publish.pulls.survey import Survey


@dataclass(frozen=True)
class Outlet:
    destination: "Destination"
    survey: "Survey"
    draft: bool

    def for_whole(self, sites: Sequence[Site]) -> "Outlet":
        """For an atomic sweep, whose one pull request must have every site."""
        whole = all(self.survey.rows(unit) for unit in units_of(sites))
        return self if whole else replace(self, survey=self.survey.grown())


@asynccontextmanager
async def outlet_for(
    run: Run, base: str, publishing: Publishing | None, *, writes: bool = True
) -> AsyncIterator[Outlet | None]:
    """Refuses what could not be published, before anything is spent on it."""
    if writes:
        await require_usable_prefix(run.repo, run.recipe.name)
    if publishing is None:
        yield None
        return
    # GitHub's library is slow to load.
    from bot.publish.destination import preflight, require_usable_remote_prefix
    from bot.publish.pulls.survey import survey

    destination = await preflight(run.repo, run.config, base, publishing.target, writes=writes)
    with closing(destination):
        await require_usable_remote_prefix(destination, run.recipe.name)
        run.journal.facts.put("publishing", publishing)
        # Two runs of one migration would both pay for it. The second waits, and then finds the work done.
        async with run.alone(f"working on {run.recipe.name}") if writes else nullcontext():
            earlier = await survey(destination, run.recipe.name, base, reopen=publishing.reopen)
            yield Outlet(destination, earlier, publishing.draft)


async def deliver(run: Run, assembled: Assembled, outlet: Outlet | None, request_id: str = "") -> Conclusion:
    """Put the batches on branches, and publish them if there is an outlet.

    A run replaces the branches of an earlier one with the same `request_id`, and keeps all others.
    """
    sweep = await _vouched(run, assembled.sweep)
    run.journal.facts.put(SWEEP, sweep)  # Saved first, so that `publish` has it even if git fails.
    named, notes = await save_branches(run.repo, sweep, request_id, outlet.survey if outlet else None)
    if named != sweep:
        run.journal.facts.put(SWEEP, sweep := named)
    assembled = Assembled(sweep, assembled.error)
    return await (_published(run, assembled, outlet, notes) if outlet else _local(run, assembled, notes))


async def hand_over(
    run: Run, assembled: Assembled, start: Start, share: tuple[int, int], folder: Path
) -> Conclusion:
    sweep = await _vouched(run, assembled.sweep)
    run.journal.facts.put(SWEEP, sweep)
    path = await save_shard(run.repo, Shard(VERSION, *share, start.base, start.prepared, sweep), folder)
    note = f"Saved as {path}. Nothing is on a branch until `wf-bot publish FOLDER`, with the same options."
    return _concluded(run, assembled, [note], {"shard": str(path)})


async def _vouched(run: Run, sweep: Sweep) -> Sweep:
    for change in (change for batch in sweep.batches for change in batch.changes):
        if not run.journal.approved(change.id):
            raise RunError(f"The change to {', '.join(change.files)} has no record of gates and a verdict.")
        await asyncio.sleep(0)  # The journal's reads block, and thousands add up.
    return sweep


async def _local(run: Run, assembled: Assembled, notes: list[str]) -> Conclusion:
    sweep, record = assembled.sweep, run.journal.record
    # They may hold work that was paid for and that this run did not repeat, so they are not deleted.
    stale = sorted(
        (await branches(run.repo, f"{PREFIX}{sweep.name}/")).keys() - {b.branch for b in sweep.batches}
    )
    notes += listed("Branches of an earlier run, which are no part of this result", stale)
    if stale:
        notes.append(f"To delete them: {shlex.join(['git', 'branch', '-D', *stale])}")
    if sweep.batches:
        against = f" against {target}" if (target := record.options.get("target")) else ""
        notes.append(f"Nothing was pushed. To open pull requests{against}: {_publish_command(run)}")
    return _concluded(run, assembled, notes, {"stale": stale})


async def _published(run: Run, assembled: Assembled, outlet: Outlet, notes: list[str]) -> Conclusion:
    from bot.publish.pulls.batches import publish

    finish = _publish_command(run)
    out = await publish(outlet.destination, outlet.survey, assembled.sweep, draft=outlet.draft, finish=finish)
    sweep = replace(assembled.sweep, batches=out.batches)
    run.journal.facts.put(SWEEP, sweep)
    held = (change for batch in out.batches if batch.outcome == Outcome.HELD_BACK for change in batch.changes)
    waiting = {site.id for change in held for site in change.sites}
    sweep = replace(sweep, ledger=withdrawn(sweep.ledger, waiting, SiteStatus.PENDING, NO_ROOM))
    notes += listed("Earlier pull requests", [f"{each.outcome}: {each.url}" for each in out.earlier])
    notes += [f"Tracked in {out.issue}"] if out.issue else []
    earlier = [{"branch": each.branch, "pr": each.url, "outcome": each.outcome} for each in out.earlier]
    notes += [str(assembled.error)] if out.error and assembled.error else []
    error = out.error or assembled.error
    return _concluded(
        run, Assembled(sweep, error), [*notes, *out.warnings], {"earlier": earlier, "issue": out.issue}
    )


def _publish_command(run: Run) -> str:
    return suggested(run.repo.root, "publish", run.journal.record.id)


def _concluded(run: Run, assembled: Assembled, notes: Sequence[str], fields: dict[str, object]) -> Conclusion:
    sweep, error = assembled
    failed = sum(row.status is SiteStatus.FAILED for row in sweep.ledger)
    return Conclusion(
        "\n".join([describe(sweep), *notes]),
        fields_of(sweep) | fields | {"notes": notes},
        error or run.stopped or (RunError(f"{counted(failed, 'site')} failed.") if failed else None),
    )
