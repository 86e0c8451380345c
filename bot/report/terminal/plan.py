"""A migration's plan and forecast, as the user sees them before approving."""

from bot.core.data.sites import describe_site_count
from bot.core.text.terminal import format_list, format_usage
from bot.core.text.wording import counted
from bot.migrate.forecast import forecast_cases
from bot.migrate.learn.pilot import split_pilot
from bot.migrate.plan import Plan
from bot.migrate.search import describe_search
from bot.report.terminal.migration import format_skipped_files
from bot.workflow.run import Run


async def describe_plan(run: Run, plan: Plan, *, learn: bool) -> str:
    """Format a migration's sites, checks and cost forecast, for the user to approve."""
    recipe, spent = plan.recipe, run.journal.record.spent
    sites = [site for unit in plan.units for site in unit.sites]
    lines = [f"Migration {recipe.name}, from {plan.start.commit[:10]}: {describe_site_count(sites)} to do."]
    if others := len(plan.found.sites) - len(sites):
        lines.append(f"Done earlier or waiting for a later run: {counted(others, 'more site')}.")
    if plan.search:
        lines += describe_search(run, plan.search)
    if spent.requests and not run.journal.stored:
        lines.append(f"  The scout's work is all that this dry run spent: {format_usage(spent)}")
    largest = sorted(plan.units, key=lambda unit: -len(unit.sites))
    lines += format_list(
        "Files", [f"{unit.path}: {counted(len(unit.sites), 'site')}" for unit in largest], most=5
    )
    lines += format_skipped_files(plan.found.skipped)
    lines += format_list("Checks", recipe.checks)
    if run.session.model and sites:
        lines += _describe_forecast(run, plan, learn)
    elif sites:
        lines.append(
            "No model is configured: " + ("rules do it, unreviewed." if recipe.rules else "it needs one.")
        )
    if run.journal.record.job != "review" and await run.repo.is_dirty():  # A review's fixes build on them.
        lines.append("Your uncommitted changes are not part of it.")
    return "\n".join(lines)


def _describe_forecast(run: Run, plan: Plan, learn: bool) -> list[str]:
    lines = [f"Forecast for {run.session.model}, rough:"]
    lines += (f"  {case}: {format_usage(usage)}" for case, usage in forecast_cases(run, plan, learn).items())
    lines.append(run.session.budget.describe())
    if pilot := split_pilot(plan.units)[0]:
        lines.append(f"A pilot of {len(pilot)} files goes first. If most of it fails, the run stops.")
    return lines
