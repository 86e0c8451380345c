"""What comes before a migration's first edit: checking the request, and showing or approving the plan."""

from bot.core.data.sweeps import LedgerRow, SiteStatus, Sweep
from bot.core.errors import Refused
from bot.jobs.conclusion import Conclusion
from bot.migrate.learn.saving import check_recipe_path, save_search
from bot.migrate.plan import Plan
from bot.migrate.planning.planner import remember_plan
from bot.migrate.planning.protected import remember_approval
from bot.migrate.prepare import review_prepared
from bot.migrate.request import MigrateRequest
from bot.report.terminal.migration import sweep_to_json
from bot.report.terminal.plan import describe_plan, plan_to_json
from bot.verify.checks.commands import Checks
from bot.workflow.run import Run


async def check_request(run: Run, request: MigrateRequest) -> None:
    """Refuse what could not be carried out, before anything is spent on it."""
    await run.base(request.base)
    if request.save_recipe:
        if request.sites_file:
            raise Refused(
                "--save-recipe cannot keep the list in --sites. Give its command with --sites-from."
            )
        await check_recipe_path(run, request.save_recipe)


async def conclude_dry_run(run: Run, request: MigrateRequest, plan: Plan) -> Conclusion:
    """Describe the plan and its sites. With `--save-recipe`, also save its search."""
    if request.save_recipe:
        save_search(run, plan.recipe, await check_recipe_path(run, request.save_recipe))
    rows = (plan.settled.get(site.id) or LedgerRow(site, SiteStatus.PENDING) for site in plan.found.sites)
    sweep = Sweep(
        plan.recipe.name,
        plan.recipe.goal,
        tuple(rows),
        skipped=plan.found.skipped,
        near_misses=plan.found.near_misses,
    )
    text = await describe_plan(run, plan, learn=request.learn)
    return Conclusion(text, sweep_to_json(sweep) | {"plan": plan_to_json(plan)}, plan=plan)


async def approve_plan(run: Run, request: MigrateRequest, plan: Plan, checks: Checks) -> None:
    """Have the user approve the plan, and a reviewer the prepared change, before any author is paid."""
    needs_author = plan.needs_groundwork or bool(plan.units and not (plan.recipe.rules or plan.recipe.fixer))
    if plan.units or plan.publishes_prepared or plan.needs_groundwork:
        if run.session.model or needs_author:
            run.session.require_model(run.session.model)
            run.session.require_model(run.session.review_model)
        # The user's own rules run anywhere. What they leave is refused when its author would start.
        if needs_author:
            checks.require_sandbox()
        await run.approve(await describe_plan(run, plan, learn=request.learn))
        remember_approval(run, plan.protected)
    elif plan.protected.closed or (plan.proposal and not plan.found.sites):
        run.note(await describe_plan(run, plan, learn=request.learn))
    if plan.proposal:  # Not earlier, so that a user who declines the plan gets a new one next time.
        remember_plan(run, plan.proposal)
    is_used = plan.units or plan.reused or plan.publishes_prepared or plan.needs_groundwork
    if plan.start.prepared and is_used and not (plan.groundwork and plan.groundwork.change.entries):
        await review_prepared(run, plan.recipe, plan.start.prepared)
