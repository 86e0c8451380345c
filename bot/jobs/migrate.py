"""The migrate job."""

from dataclasses import replace

from bot.core.data.sweeps import LedgerRow, SiteStatus, Sweep
from bot.core.errors import Refused
from bot.jobs.conclusion import Conclusion
from bot.jobs.destinations import PullRequests, ResultDestination, ShardFolder, open_destination
from bot.jobs.feedback.migration import FollowUp, build_follow_up_recipe
from bot.migrate.edit import edit_units
from bot.migrate.forecast import estimate
from bot.migrate.learn.saving import check_recipe_path, save_recipe, save_search
from bot.migrate.migration import Migration
from bot.migrate.plan import Plan, add_groundwork, find_work, schedule_work
from bot.migrate.planning.planner import remember_plan
from bot.migrate.planning.protected import remember_approval
from bot.migrate.prepare import review_prepared
from bot.migrate.request import MigrateRequest
from bot.migrate.result import finish_migration
from bot.publish.pulls.survey import fetch_survey
from bot.report.terminal.migration import sweep_to_json
from bot.report.terminal.plan import describe_plan, plan_to_json
from bot.verify.checks.commands import Checks
from bot.verify.verifier import Verifier
from bot.workflow.run import Run


async def migrate(run: Run, request: MigrateRequest) -> Conclusion:
    """Find the sites, edit and verify them, and deliver the result as branches, pull requests or a shard."""
    verifier = replace(run.create_verifier(request.recipe), regression_tests=request.regression_tests)
    await _check_request(run, request)
    async with open_destination(run, request) as destination:
        if undelivered := destination.find_undelivered():
            return await destination.deliver(undelivered)

        plan = await find_work(run, request, verifier.checks, destination.plans)
        if follow_up := await _follow_up(run, request, plan, destination):
            plan = replace(plan, recipe=follow_up.add_guidance(plan.recipe))
        conclusion = await _carry_out(run, request, plan, verifier, destination)
        return follow_up.add_results(conclusion) if follow_up else conclusion


async def _follow_up(
    run: Run, request: MigrateRequest, plan: Plan, destination: ResultDestination
) -> FollowUp | None:
    """Act on the feedback on the migration's earlier pull requests. A shard only reads it."""
    pulls = destination.final if isinstance(destination, ShardFolder) else destination
    if not isinstance(pulls, PullRequests):
        return None
    follow_up, survey = FollowUp(run, pulls.remote), pulls.survey
    await follow_up.read([each.pull for each in survey.earlier if each.marker])
    if pulls is destination:
        recipe = build_follow_up_recipe(run, plan.recipe)
        await follow_up.mend_all(recipe, plan.recipe.goal, dry_run=request.dry_run)
    if follow_up.results:
        pulls.survey = await fetch_survey(pulls.remote, survey.name, survey.base, reopen=survey.reopen)
    return follow_up


async def _carry_out(
    run: Run, request: MigrateRequest, plan: Plan, verifier: Verifier, destination: ResultDestination
) -> Conclusion:
    plan = await schedule_work(run, request, plan, destination.find_earlier_work(plan))
    run.session.budget.extend_for(estimate(plan.units, run.config.files_per_author))
    if request.dry_run:
        return await _conclude_dry_run(run, request, plan)
    await _approve(run, request, plan, verifier.checks)
    if plan.needs_groundwork:
        plan = await add_groundwork(run, request, verifier, plan)
        plan = await schedule_work(run, request, plan, destination.find_earlier_work(plan))
        run.session.budget.extend_for(estimate(plan.units, run.config.files_per_author))

    migration = Migration(run, plan, verifier, request.lessons)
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
    sweep = Sweep(
        plan.recipe.name,
        plan.recipe.goal,
        tuple(rows),
        skipped=plan.found.skipped,
        near_misses=plan.found.near_misses,
    )
    text = await describe_plan(run, plan, learn=request.learn)
    return Conclusion(text, sweep_to_json(sweep) | {"plan": plan_to_json(plan)}, plan=plan)


async def _approve(run: Run, request: MigrateRequest, plan: Plan, checks: Checks) -> None:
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
