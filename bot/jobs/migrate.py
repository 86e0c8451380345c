"""The migrate job."""

from pathlib import Path

from bot.core.errors import Stopped
from bot.core.ids import digest
from bot.core.sweeps import Sweep
from bot.jobs.conclusion import Conclusion
from bot.jobs.delivery import Outlet, deliver, hand_over, outlet_for
from bot.migrate.assembly import Assembled, assemble
from bot.migrate.combine.atomic import try_prepared_alone, try_together
from bot.migrate.forecast import estimate, preview, unstarted
from bot.migrate.learn.saving import save_recipe
from bot.migrate.plan import SweepPlan, moved_up, plan_of
from bot.migrate.prepare import Start, prepare, review_prepared
from bot.migrate.request import MigrateRequest, identify_request
from bot.migrate.scouting import scout
from bot.migrate.search import needs_search
from bot.migrate.shards.files import require_shared_sites, require_writable
from bot.migrate.transform import transform
from bot.migrate.work import Work
from bot.report.terminal.migration import fields_of
from bot.workflow.run import Run


async def migrate(run: Run, request: MigrateRequest) -> Conclusion:
    run.recipe = request.recipe
    if run.model and needs_search(request) and not request.dry_run:
        run.require_sandbox()  # Before the search is paid for.
    base = await run.base(request.base)
    if request.out:
        require_shared_sites(request)
        if not request.dry_run:
            require_writable(Path(request.out))
    async with outlet_for(run, base, request.publishing, writes=not request.out) as outlet:
        if outlet and (sweep := run.journal.facts.get(_finished(request), Sweep)):
            return await _publish(run, request, Assembled(sweep), outlet)
        start = await prepare(run, base)
        found = await scout(run, request, start.commit, outlet.survey.searches if outlet else ())
        if run.recipe.prepare:
            (await run.verifier()).follow(run.recipe)
            await try_prepared_alone(run, start)
        if outlet and run.recipe.atomic and not request.out:
            outlet = outlet.for_whole(found.sites)
        plan = await plan_of(run, request, start, found, outlet.survey if outlet else None)
        run.budget.extend_for(estimate(plan.units))
        if request.dry_run:
            sweep = Sweep(run.recipe.name, run.recipe.goal, unstarted(plan), skipped=found.skipped)
            return Conclusion(await preview(run, plan, learn=request.learn), fields_of(sweep))
        await _approve(run, request, start, plan)
        assembled = await _carry_out(run, request, start, plan)
        if request.out:
            return await hand_over(run, assembled, start, request.shard or (1, 1), Path(request.out))
        if outlet:
            return await _publish(run, request, assembled, outlet)
        return await deliver(run, assembled, None, await identify_request(run.repo, request))


async def _approve(run: Run, request: MigrateRequest, start: Start, plan: SweepPlan) -> None:
    """What must be settled before an author is paid."""
    if plan.units or plan.owes_prepared:
        if run.model or (plan.units and not run.recipe.rules):
            run.require(run.model)
            run.require(run.review_model)
        # The user's own rules run anywhere. What they leave is refused when its author would start.
        if plan.units and not run.recipe.rules:
            run.require_sandbox()
        await run.approve(await preview(run, plan, learn=request.learn))
    if start.prepared and (plan.units or plan.kept or plan.owes_prepared):
        await review_prepared(run, start.prepared)


async def _publish(run: Run, request: MigrateRequest, assembled: Assembled, outlet: Outlet) -> Conclusion:
    """A finished sweep is journaled until it is out. Planned anew around the pull requests that it has
    opened so far, it would get another pilot, and a resume would pay for the rest again."""
    if not (assembled.error or run.stopped or outlet.survey.outgrown):
        run.journal.facts.put(_finished(request), assembled.sweep)
    conclusion = await deliver(run, assembled, outlet, await identify_request(run.repo, request))
    if not isinstance(conclusion.error, Stopped):
        run.journal.facts.drop(_finished(request))  # A resume now means another try at what failed.
    return conclusion


def _finished(request: MigrateRequest) -> str:
    return f"finished {digest(request)}"


async def _carry_out(run: Run, request: MigrateRequest, start: Start, plan: SweepPlan) -> Assembled:
    """Goes on until as many batches hold an edit as can be opened. The suite, too, may empty one."""
    work = await transform(run, plan, request)
    plan = await _fill_batches(work, plan, request)
    await try_together(work)
    assembled = None
    while not assembled or (not assembled.error and _further(work, plan)):
        plan = await _fill_batches(work, plan, request)
        assembled = await assemble(work, start, plan)
    if request.save_recipe and not (assembled.error or run.stopped):
        with run.until_stopped():
            await save_recipe(work, request.save_recipe, request.learn)
    return assembled


async def _fill_batches(work: Work, plan: SweepPlan, request: MigrateRequest) -> SweepPlan:
    while further := _further(work, plan):
        work.run.budget.extend_for(estimate(further.units))
        await transform(work.run, plan := further, request, work)
    return plan


def _further(work: Work, plan: SweepPlan) -> SweepPlan | None:
    run = work.run
    return None if run.stopped or work.halted else moved_up(plan, work.edits, atomic=run.recipe.atomic)
