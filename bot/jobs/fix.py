"""The fix job: makes failing checks pass, with a migration whose sites are the failures."""

from dataclasses import replace

from bot.core.data.sweeps import SINGLE_BATCH_NAME, LedgerRow, SiteStatus, Sweep
from bot.core.errors import Refused, RunError
from bot.core.ids import digest
from bot.core.text.terminal import quote_command
from bot.fix.gates import FixGates
from bot.fix.plan import FixPlan, FixRequest, build_recipe, plan_fix
from bot.fix.sites import merge_sites
from bot.fix.upgrades import find_upgrades
from bot.git.content.diffs import entries_between
from bot.git.refs.branches import require_usable_prefix
from bot.jobs.conclusion import Conclusion
from bot.jobs.destinations import LocalBranches
from bot.jobs.setup.projects import build_setup_command, detect_test_setups
from bot.migrate.combine.batches import BatchPlan
from bot.migrate.editing.edit import edit_units
from bot.migrate.forecast import estimate
from bot.migrate.migration import Migration
from bot.migrate.plan import Plan
from bot.migrate.prepare import Start
from bot.migrate.result import MigrationResult, finish_migration
from bot.migrate.rounds.loop import AtomicMigrationFailed
from bot.report.terminal.fix import describe_fix_plan, describe_flaky, describe_unfinished, fix_to_json
from bot.report.terminal.migration import sweep_to_json
from bot.sites.search import FoundSites
from bot.sites.sources import ListSource, PatternSource
from bot.sites.units import group_into_units
from bot.verify.verifier import Verifier
from bot.workflow.run import Run


async def fix(run: Run, request: FixRequest, for_pull: LocalBranches | None = None) -> Conclusion:
    """Make the checks pass and do the request's sites, as one batch on a local branch.

    `for_pull` takes a fix for an existing pull request, whose comment has no summary of the reviews.
    """
    destination = for_pull or await _open_local_branch(run, request)
    request = await _add_setup(run, request)
    verifier = run.create_verifier(request.recipe)
    if not (verifier.checks.has_suite or request.sites or request.ci_sites):
        raise Refused(
            "Say which command fails, with --check or with `checks` in the settings. It may not hold {files}."
        )
    found = await plan_fix(run, request, verifier.checks)
    if found.diagnosis.failures or not found.diagnosis.flaky:
        request = replace(request, sites=(*request.sites, *request.ci_sites))
    plan = await _plan_migration(run, request, found)
    if not (found.diagnosis.failures or request.sites):
        conclusion = _conclude_without_work(plan, found)
    elif request.dry_run:
        conclusion = await _conclude_dry_run(run, plan, found)
    else:
        result = await _make_fix(run, plan, found, verifier, summarize=for_pull is None)
        conclusion = await destination.deliver(result)
    return replace(conclusion, fields=conclusion.fields | fix_to_json(found))


async def _add_setup(run: Run, request: FixRequest) -> FixRequest:
    """Detect a setup command if the base moves dependencies that nothing else would install.

    What is installed belongs to the checkout, which in the Action is the default branch.
    """
    if request.recipe.setup or not request.recipe.checks:
        return request
    repo, packages = run.repo, run.create_verifier(request.recipe).checks.packages
    checked_out, base = await repo.resolve("HEAD"), await run.base(request.base)
    moved = {each.path for each in await find_upgrades(repo, checked_out, base)}
    entries = await entries_between(repo, checked_out, base)
    missed = [
        entry.path
        for entry in entries
        if entry.path in moved and not await packages.changes_dependencies(checked_out, [entry])
    ]
    setup = missed and build_setup_command(detect_test_setups(repo.root, list(await repo.files(checked_out))))
    if not setup:  # Maven and Gradle install what they need themselves.
        return request
    if not run.commands.sandboxed:
        raise Refused(f"{missed[0]} asks for other versions than the checkout's. Install them with --setup.")
    run.note(f"Installing the versions in {missed[0]} with {quote_command(setup)}")
    return replace(request, recipe=replace(request.recipe, setup=setup))


async def _open_local_branch(run: Run, request: FixRequest) -> LocalBranches:
    await require_usable_prefix(run.repo, request.recipe.name)
    request_id = digest("fix", await run.repo.full_name(request.base), request.recipe.goal)
    return LocalBranches(run, request_id, None, is_fix=True)


async def _plan_migration(run: Run, request: FixRequest, found: FixPlan) -> Plan:
    base, recipe = await run.base(), build_recipe(run, request, found)
    sites = merge_sites([*request.sites, *found.sites])
    units = tuple(group_into_units(sites))
    asked = {site.id for site in request.sites}
    return Plan(
        recipe,
        Start(base, base),
        ListSource(sites, PatternSource(run.repo, recipe)),
        FoundSites(sites, ()),
        units=units,
        batches=(BatchPlan(SINGLE_BATCH_NAME, tuple(unit.path for unit in units), ()),),
        failure_sites=tuple(site for site in found.sites if site.id not in asked),
    )


async def _make_fix(
    run: Run, plan: Plan, found: FixPlan, verifier: Verifier, *, summarize: bool
) -> MigrationResult:
    run.session.require_model(run.session.model)
    run.session.require_model(run.session.review_model)
    verifier.checks.require_sandbox()
    run.session.budget.extend_for(estimate(plan.units, run.config.files_per_author))
    await run.approve(await describe_fix_plan(run, plan, found))
    branch_edits = await entries_between(run.repo, found.since, plan.start.base)
    gates = FixGates(run.repo, found.upgrades, branch_edits, plan.recipe.allow)
    migration = Migration(run, plan, replace(verifier, more_gates=gates.find_failures))
    await edit_units(migration, learn=False)
    result = await finish_migration(migration, summarize=summarize)
    if isinstance(error := result.error, AtomicMigrationFailed):
        dropped = list(dict.fromkeys(migration.ledger.failures.values()))
        commit = error.commit if migration.ledger.edits else None
        return replace(result, error=RunError(describe_unfinished(error.failure, dropped, commit)))
    return result


def _conclude_without_work(plan: Plan, found: FixPlan) -> Conclusion:
    fields = sweep_to_json(Sweep(plan.recipe.name, plan.recipe.goal, ()))
    if flaky := found.diagnosis.flaky:
        return Conclusion("", fields, RunError(describe_flaky(flaky)))
    return Conclusion(f"The checks pass on {plan.start.base[:10]}. Nothing to fix.", fields)


async def _conclude_dry_run(run: Run, plan: Plan, found: FixPlan) -> Conclusion:
    rows = tuple(LedgerRow(site, SiteStatus.PENDING) for site in plan.found.sites)
    fields = sweep_to_json(Sweep(plan.recipe.name, plan.recipe.goal, rows))
    return Conclusion(await describe_fix_plan(run, plan, found), fields)
