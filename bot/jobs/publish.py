"""The publish job. It needs no model, and runs none of the repository's code where it can write."""

from collections.abc import Sequence
from pathlib import Path

from bot.core.data.recipes import Recipe
from bot.core.errors import Refused, Status
from bot.jobs.conclusion import Conclusion
from bot.jobs.destinations import PUBLISHING, ResultDestination, open_destination
from bot.journal.checkpoints import REPOSITORIES, SWEEP
from bot.journal.journal import Journal
from bot.migrate.request import MigrateRequest, Publishing
from bot.migrate.result import MigrationResult
from bot.migrate.shards.files import require_shared_sites
from bot.migrate.shards.merge import merge_shards
from bot.report.terminal.migration import describe_sweep, sweep_to_json
from bot.verify.verifier import save_change
from bot.workflow.run import BASE_COMMIT, Run


async def publish_run(run: Run, source: Journal, publishing: Publishing, *, dry_run: bool) -> Conclusion:
    """Publish what another run verified. Its records are copied, so this run can be published in turn."""
    name = source.record.id
    if source.record.status is Status.RUNNING:
        raise Refused(f"Run {name} is still running. Wait for it to end.")
    if source.checkpoints.get(REPOSITORIES):
        raise Refused(
            f"Run {name} worked in many repositories. "
            "Repeat its command with --pr, which pays for nothing twice."
        )
    sweep, base = source.checkpoints.get(SWEEP), source.checkpoints.get(BASE_COMMIT)
    if sweep is None or base is None:
        stopped = source.record.status in (Status.STOPPED, Status.WAITING, Status.CANCELLED)
        advice = f"`wf-bot runs resume {name}` finishes it." if stopped else "See `wf-bot runs list`."
        raise Refused(f"Run {name} ({source.record.job}) has no verified changes to publish. {advice}")
    run.journal.record.title = sweep.name
    for change in (change for batch in sweep.batches for change in batch.changes):
        if source.approved(change.id):
            await save_change(run.repo, run.journal, change)
            run.journal.add_verdicts(name, source.verdicts(change.id))
    run.journal.checkpoints.put(BASE_COMMIT, base)
    request = MigrateRequest(
        Recipe(sweep.goal, sweep.name), base, publishing=_merge_options(source, publishing)
    )
    async with open_destination(run, request, request_id="") as destination:
        return await _deliver(destination, MigrationResult(sweep), dry_run)


async def publish_shards(run: Run, request: MigrateRequest, paths: Sequence[Path]) -> Conclusion:
    """Publish the shards, or for `migrate --join` save what passes together as one shard."""
    run.journal.record.title = request.recipe.name
    require_shared_sites(request)
    await run.base(request.base)
    async with open_destination(run, request, request_id="") as destination:
        result = await merge_shards(run, request, paths, destination.find_earlier_work)
        return await _deliver(destination, result, request.dry_run)


def merge_conclusions(conclusions: Sequence[Conclusion]) -> Conclusion:
    """Merge several results into one. Lists are joined; of other fields and of errors the first is kept."""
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


def _merge_options(source: Journal, now: Publishing) -> Publishing:
    """Combine the pull request options given now with those of the original run."""
    then = source.checkpoints.get(PUBLISHING) or source.record.publish_options
    return Publishing(now.target or then.target, now.draft or then.draft, now.reopen or then.reopen)


async def _deliver(destination: ResultDestination, result: MigrationResult, dry_run: bool) -> Conclusion:
    if dry_run:
        text = f"{describe_sweep(result.sweep)}\nThis is a dry run: nothing was pushed."
        return Conclusion(text, sweep_to_json(result.sweep), result.error)
    return await destination.deliver(result)
