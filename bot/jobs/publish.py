"""The publish job. It needs no model, and runs none of the repository's code where it can write."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bot.core.errors import Refused, Status
from bot.core.sweeps import SWEEP, Sweep
from bot.jobs.conclusion import Conclusion
from bot.jobs.delivery import Outlet, deliver, hand_over, outlet_for
from bot.journal.journal import Journal
from bot.migrate.assembly import Assembled
from bot.migrate.request import MigrateRequest, Publishing
from bot.migrate.shards.files import require_shared_sites, require_writable
from bot.migrate.shards.merge import gather
from bot.report.terminal.migration import describe, fields_of
from bot.verify.verifier import record
from bot.workflow.run import Run


async def publish_run(run: Run, source: Journal, publishing: Publishing, *, dry_run: bool) -> Conclusion:
    """Publishes what another run verified. Its records are copied, so this run can be published in turn."""
    name = source.record.id
    if source.record.status is Status.RUNNING:
        raise Refused(f"Run {name} is still running. Wait for it to end.")
    sweep, base = source.facts.get(SWEEP, Sweep), source.facts.get("base", str)
    if sweep is None or base is None:
        stopped = source.record.status in (Status.STOPPED, Status.WAITING, Status.CANCELLED)
        advice = f"`wf-bot runs resume {name}` finishes it." if stopped else "See `wf-bot runs list`."
        raise Refused(f"Run {name} ({source.record.job}) has no verified changes to publish. {advice}")
    run.recipe = replace(run.recipe, name=sweep.name, goal=sweep.goal)
    run.journal.record.title = sweep.name
    for change in (change for batch in sweep.batches for change in batch.changes):
        if source.approved(change.id):
            await record(run.repo, run.journal, change)
            run.journal.add_verdicts(name, source.verdicts(change.id))
    async with outlet_for(run, base, _as_told(source, publishing)) as outlet:
        run.journal.facts.put("base", base)
        return await _deliver(run, Assembled(sweep), outlet, dry_run)


async def gather_shards(run: Run, request: MigrateRequest, paths: Sequence[Path]) -> Conclusion:
    """Publishes them, or for `migrate --join` saves what passes together as one shard."""
    run.recipe = request.recipe
    run.journal.record.title = run.recipe.name
    require_shared_sites(request)
    base = await run.base(request.base)
    async with outlet_for(run, base, request.publishing, writes=not request.out) as outlet:
        assembled, start = await gather(run, request, paths, outlet.survey if outlet else None)
        if request.out and not request.dry_run:
            require_writable(Path(request.out))
            return await hand_over(run, assembled, start, (1, 1), Path(request.out))
        return await _deliver(run, assembled, outlet, request.dry_run)


def joined(conclusions: Sequence[Conclusion]) -> Conclusion:
    """Lists add up. Of other fields, and of errors, the first counts."""
    fields: dict[str, object] = {}
    for name, value in (item for each in conclusions for item in each.fields.items()):
        before = fields.get(name)
        fields[name] = (
            [*before, *value]
            if isinstance(before, list | tuple) and isinstance(value, list | tuple)
            else before or value
        )
    error = next((each.error for each in conclusions if each.error), None)
    return Conclusion("\n\n".join(each.text for each in conclusions), fields, error)


def _as_told(source: Journal, now: Publishing) -> Publishing:
    """What the run was told about its pull requests holds unless it is said anew."""
    options = source.record.options
    then = source.facts.get("publishing", Publishing) or Publishing(
        options.get("target"), bool(options.get("draft")), bool(options.get("reopen"))
    )
    return Publishing(now.target or then.target, now.draft or then.draft, now.reopen or then.reopen)


async def _deliver(run: Run, assembled: Assembled, outlet: Outlet | None, dry_run: bool) -> Conclusion:
    if dry_run:
        text = f"{describe(assembled.sweep)}\nThis is a dry run: nothing was pushed."
        return Conclusion(text, fields_of(assembled.sweep), assembled.error)
    return await deliver(run, assembled, outlet)
