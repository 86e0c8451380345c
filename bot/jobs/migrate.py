"""The migrate job."""

from dataclasses import replace

from bot.jobs.conclusion import Conclusion
from bot.jobs.destinations import ResultDestination, open_destination
from bot.jobs.feedback.migration import follow_up_on_pulls
from bot.jobs.preflight import approve_plan, check_request, conclude_dry_run
from bot.migrate.editing.edit import edit_units
from bot.migrate.forecast import estimate
from bot.migrate.learn.saving import save_recipe
from bot.migrate.migration import Migration
from bot.migrate.plan import Plan, add_groundwork, find_work, schedule_work
from bot.migrate.request import MigrateRequest
from bot.migrate.result import MigrationResult, finish_migration
from bot.workflow.run import Run


async def migrate(run: Run, request: MigrateRequest) -> Conclusion:
    """Find the sites, edit and verify them, and deliver the result as branches, pull requests or a shard."""
    verifier = replace(run.create_verifier(request.recipe), regression_tests=request.regression_tests)
    await check_request(run, request)
    async with open_destination(run, request) as destination:
        if undelivered := destination.find_undelivered():
            return await destination.deliver(undelivered)

        plan = await find_work(run, request, verifier.checks, destination.plans)
        if follow_up := await follow_up_on_pulls(run, plan.recipe, destination, dry_run=request.dry_run):
            plan = replace(plan, recipe=follow_up.add_guidance(plan.recipe))
        plan = await _schedule(run, request, plan, destination)

        if request.dry_run:
            conclusion = await conclude_dry_run(run, request, plan)
        else:
            await approve_plan(run, request, plan, verifier.checks)
            if plan.needs_groundwork:
                plan = await add_groundwork(run, request, verifier, plan)
                plan = await _schedule(run, request, plan, destination)
            result = await _carry_out(Migration(run, plan, verifier, request.lessons), request)
            conclusion = await destination.deliver(result)
        return follow_up.add_results(conclusion) if follow_up else conclusion


async def _schedule(run: Run, request: MigrateRequest, plan: Plan, destination: ResultDestination) -> Plan:
    """Choose this run's share of the sites, and fit the default budget to it."""
    plan = await schedule_work(run, request, plan, destination.find_earlier_work(plan))
    if run.session.model:
        run.session.budget.extend_for(estimate(plan.units, run.config.files_per_author))
    return plan


async def _carry_out(migration: Migration, request: MigrateRequest) -> MigrationResult:
    """Pay for the edits and their repairs, commit the batches, and save the recipe if asked."""
    await edit_units(migration, learn=request.learn)
    result = await finish_migration(migration)
    if request.save_recipe and not (result.error or migration.run.stopped):
        with migration.run.until_stopped():
            await save_recipe(migration, request.save_recipe, learn=request.learn)
    return result
