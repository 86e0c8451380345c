"""What `wf-bot fix` says of the failures that it finds, and of those that remain."""

from collections.abc import Sequence

from bot.core.data.sites import describe_site_count
from bot.core.text.terminal import format_list, one_line
from bot.fix.plan import FixPlan
from bot.migrate.plan import Plan
from bot.workflow.run import Run

REMAINING_LINES = 30


async def describe_fix_plan(run: Run, plan: Plan, found: FixPlan) -> str:
    """Format the failures, their sites and the branch's upgrades, for the user to approve."""
    diagnosis, sites = found.diagnosis, plan.found.sites
    work = (
        describe_site_count(sites) if sites else "the output names no file, so one agent looks for the cause"
    )
    lines = [f"Fixing commit {plan.start.base[:10]}: {work}."]
    lines += format_list(
        "Failing", [f"{one_line(each.command)}: {each.detail}" for each in diagnosis.failures]
    )
    lines += format_list(
        "Sites (places to change)",
        [f"{site.id}: {one_line(site.note.splitlines()[0])}" for site in sites if site.note],
        most=5,
    )
    lines += format_list("Upgraded", [str(each) for each in found.upgrades], most=5)
    lines += format_list("Flaky", diagnosis.flaky, most=5)
    if diagnosis.last_green:
        lines.append(
            f"The checks pass on {diagnosis.last_green[:10]}. No fewer tests may pass after the fix."
        )
    elif diagnosis.failures:
        lines.append("No earlier commit was found that passes here. Every test that runs now must pass.")
    if run.session.model:
        lines.append(run.session.budget.describe())
    if await run.repo.is_dirty():
        lines.append("Your uncommitted changes are not part of it.")
    return "\n".join(lines)


def describe_flaky(names: Sequence[str]) -> str:
    """Say that the checks failed only at times."""
    headline = "The checks failed and then passed, with no change. They are flaky, so no fix was tried."
    return "\n".join([headline, *format_list("Failed once", names)])


def describe_unfinished(failure: str, dropped: Sequence[str], commit: str | None) -> str:
    """Say what still fails, why edits were `dropped`, and which commit has the approved ones."""
    names, _, _ = failure.partition("\n\n")  # If tests fail, their names come first, and then their output.
    shown = names if "\nFAILED " in names else failure
    lines = ["The checks still fail, so there is no branch.", *shown.splitlines()[:REMAINING_LINES]]
    lines += format_list("Edits that were not accepted", list(map(one_line, dropped)), most=5)
    if commit:
        lines.append(f"To go on by hand from the edits so far: git switch -c NAME {commit[:12]}")
    return "\n".join(lines)


def fix_to_json(found: FixPlan) -> dict[str, object]:
    """Return the `--json` keys that a fix has beside those of a migration."""
    return {
        "upgrades": [{"name": each.name, "from": each.old, "to": each.new} for each in found.upgrades],
        "flaky": found.diagnosis.flaky,
        "last_green": found.diagnosis.last_green,
    }
