"""The migrate job."""

from bot.core.data.sweeps import LedgerRow, SiteStatus, Sweep
from bot.core.errors import Refused
from bot.jobs.conclusion import Conclusion
from bot.jobs.destinations import open_destination
from bot.migrate.edit import edit_units
from bot.migrate.forecast import estimate
from bot.migrate.learn.saving import check_recipe_path, save_recipe, save_search
from bot.migrate.migration import Migration
from bot.migrate.plan import Plan, find_work, schedule_work
from bot.migrate.prepare import review_prepared
from bot.migrate.request import MigrateRequest
from bot.migrate.result import finish_migration
from bot.migrate.search import remember_search
from bot.report.terminal.migration import sweep_to_json
from bot.report.terminal.plan import describe_plan
from bot.verify.checks.commands import Checks
from bot.workflow.run import Run


async def migrate(run: Run, request: MigrateRequest) -> Conclusion:
    """Find the sites, edit and verify them, and deliver the result as branches, pull requests or a shard."""
    verifier = run.create_verifier(request.recipe)
    await _check_request(run, request)
    async with open_destination(run, request) as destination:
        if undelivered := destination.find_undelivered():
            return await destination.deliver(undelivered)

        plan = await find_work(run, request, verifier.checks, destination.searches)
        plan = await schedule_work(run, request, plan, destination.find_earlier_work(plan))
        run.session.budget.extend_for(estimate(plan.units))
        if request.dry_run:
            return await _conclude_dry_run(run, request, plan)
        await _approve(run, request, plan, verifier.checks)

        migration = Migration(run, plan, verifier)
        await edit_units(migration, learn=request.learn)
        result = await finish_migration(migration)
        if request.save_recipe and not (result.error or run.stopped):
            with run.until_stopped():
                await save_recipe(migration, request.save_recipe, learn=request.learn)
        return await destination.deliver(result)


async def _check_request(run: Run, request: MigrateRequest) -> None:
    """Refuse what could not be carried out, before anything is spent on it."""
    await run.base(request.base)
    if request.save_recipe:
        if request.sites_file:
            raise Refused(
                "--save-recipe cannot keep the list in --sites. Give its command with --sites-from."
            )
        await check_recipe_path(run, request.save_recipe)


async def _conclude_dry_run(run: Run, request: MigrateRequest, plan: Plan) -> Conclusion:
    if request.save_recipe:
        save_search(run, plan.recipe, await check_recipe_path(run, request.save_recipe))
    rows = (plan.settled.get(site.id) or LedgerRow(site, SiteStatus.PENDING) for site in plan.found.sites)
    sweep = Sweep(plan.recipe.name, plan.recipe.goal, tuple(rows), skipped=plan.found.skipped)
    return Conclusion(await describe_plan(run, plan, learn=request.learn), sweep_to_json(sweep))


async def _approve(run: Run, request: MigrateRequest, plan: Plan, checks: Checks) -> None:
    """Have the user approve the plan, and a reviewer the prepared change, before any author is paid."""
    if plan.units or plan.publishes_prepared:
        if run.session.model or (plan.units and not plan.recipe.rules):
            run.session.require_model(run.session.model)
            run.session.require_model(run.session.review_model)
        # The user's own rules run anywhere. What they leave is refused when its author would start.
        if plan.units and not plan.recipe.rules:
            checks.require_sandbox()
        await run.approve(await describe_plan(run, plan, learn=request.learn))
    if plan.start.prepared and (plan.units or plan.reused or plan.publishes_prepared):
        await review_prepared(run, plan.recipe, plan.start.prepared)
    if plan.search:  # Not earlier, so that a user who declines the plan gets a new search next time.
        remember_search(run, plan.search)
