"""A migration's plan and forecast, as the user sees them before approving."""

from collections.abc import Iterable

import msgspec

from bot.core.data.sites import describe_site_count
from bot.core.text.terminal import format_list, format_usage, one_line
from bot.core.text.wording import counted
from bot.migrate.forecast import forecast_cases
from bot.migrate.learn.pilot import split_pilot
from bot.migrate.plan import Plan
from bot.migrate.planning.proposal import Approach, SavedPlan
from bot.report.terminal.migration import format_near_misses, format_skipped_files
from bot.workflow.run import Run


async def describe_plan(run: Run, plan: Plan, *, learn: bool) -> str:
    """Format a migration's sites, checks and cost forecast, for the user to approve."""
    recipe, spent = plan.recipe, run.journal.record.spent
    sites = [site for unit in plan.units for site in unit.sites]
    work = "a first commit" if plan.needs_groundwork and not sites else describe_site_count(sites)
    lines = [f"Migration {recipe.name}, from commit {plan.start.commit[:10]}: {work} to do."]
    closed = sum(site.path in plan.protected.closed for site in plan.found.sites)
    if others := len(plan.found.sites) - len(sites) - closed:
        lines.append(f"Done earlier or waiting for a later run: {counted(others, 'more site')}.")
    if plan.proposal:
        lines += _describe_origin(run, plan.proposal)
    if spent.requests and not run.journal.stored:
        lines.append(f"  The planner's work is all that this dry run spent: {format_usage(spent)}")
    lines += describe_approach(plan)
    largest = sorted(plan.units, key=lambda unit: -len(unit.sites))
    lines += format_list(
        "Sites (places to change), by file",
        [f"{unit.path}: {counted(len(unit.sites), 'site')}" for unit in largest],
        most=5,
    )
    lines += format_skipped_files(plan.found.skipped)
    lines += format_near_misses(plan.found.near_misses)
    lines += _describe_protected(plan)
    lines += ["Fixer:", *_indent(recipe.fixer.splitlines())] if recipe.fixer else []
    lines += format_list("Checks", recipe.checks)
    if run.session.model and (sites or plan.needs_groundwork):
        lines += _describe_forecast(run, plan, learn)
    elif plan.needs_groundwork:
        lines.append("No model is configured: the first commit needs one.")
    elif sites:
        who = "the fixer does" if recipe.fixer else "rules do" if recipe.rules else ""
        lines.append("No model is configured: " + (f"{who} it, unreviewed." if who else "it needs one."))
    if run.journal.record.job != "review" and await run.repo.is_dirty():  # A review's fixes build on them.
        lines.append("Your uncommitted changes are not part of it.")
    return "\n".join(lines)


def plan_to_json(plan: Plan) -> dict[str, object]:
    """Return what was decided for the migration as a whole, for a dry run's JSON."""
    recipe, approach = plan.recipe, plan.proposal.approach if plan.proposal else Approach()
    fields = {
        "search": plan.proposal.search.options if plan.proposal else "",
        "decisions": approach.decisions,
        "groundwork": recipe.groundwork,
        "dependencies": recipe.dependencies,
        "groups": recipe.groups,
        "atomic": recipe.atomic,
        "exceptions": approach.exceptions,
        "protected": list(plan.protected.closed),
    }
    return {name: msgspec.to_builtins(value) for name, value in fields.items()}


def _describe_origin(run: Run, saved: SavedPlan) -> list[str]:
    """Say which run's planner wrote the plan, and show its summary and search."""
    is_new = saved.run == run.journal.record.id
    lines = ["The planner wrote a new plan:" if is_new else f"Following the plan of run {saved.run}:"]
    lines += _indent([saved.approach.summary, saved.search.options and f"Search: {saved.search.options}"])
    if is_new:
        others = "Another clone" if run.journal.stored else "A real run"
        lines.append(f"  {others} may get a different plan. To keep this one, add --save-recipe FILE.")
    return lines


def describe_approach(plan: Plan) -> list[str]:
    """Show all that the user is asked to approve besides the sites. None of it is cut short."""
    recipe, approach = plan.recipe, plan.proposal.approach if plan.proposal else Approach()
    sections = {
        "Decisions": approach.decisions,
        "First commit, which the rest builds on"
        if plan.needs_groundwork
        else "First commit, already made": recipe.groundwork.splitlines(),
        "Dependencies": [str(each) for each in recipe.dependencies],
        "Files that change together": [", ".join(group) for group in recipe.groups],
        "Edits that are normally refused, and that a reviewer may allow": [
            f"{each.path}: {each.reason} (gate {each.gate})" for each in approach.grantable
        ],
    }
    lines = [line for title, items in sections.items() if items for line in (f"{title}:", *_indent(items))]
    if recipe.has_groundwork and not recipe.has_search and recipe.checks:
        lines.append("After the first commit, the errors that the checks report show what else to change.")
    if recipe.atomic:
        lines.append("The changes only work together, so you get one branch with all of them, or none.")
    return lines


def _describe_protected(plan: Plan) -> list[str]:
    lines = []
    if asked := plan.protected.asked:
        lines.append("If you approve, the model may also edit these protected files (--yes leaves them out):")
        lines += _indent(f"{path} (gate {gate})" for path, gate in asked.items())
    if closed := plan.protected.closed:
        options = " ".join(f"--allow {gate}" for gate in dict.fromkeys(closed.values()))
        lines += format_list(
            "Protected files that will be left as they are", [one_line(path) for path in closed]
        )
        lines.append(f"  To include them, give {options}, or approve the plan in a terminal without --yes.")
    return lines


def _indent(items: Iterable[str]) -> list[str]:
    return [f"  {one_line(item, len(item))}" for item in items if item.strip()]


def _describe_forecast(run: Run, plan: Plan, learn: bool) -> list[str]:
    lines = [f"Rough forecast for {run.session.model}:"]
    cases = forecast_cases(run, plan, learn)
    lines += (
        f"  {case}: {format_usage(usage, mention_unknown_price=False)}" for case, usage in cases.items()
    )
    if any(usage.cost_usd is None for usage in cases.values()):
        lines.append("  The model's price is not known, so only tokens are counted.")
    lines.append(run.session.budget.describe())
    if pilot := split_pilot(plan.units)[0]:
        lines.append(f"{len(pilot)} files go first, as a trial. If most of them fail, the run stops.")
    return lines
