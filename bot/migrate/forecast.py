"""What a sweep is about to do, and what it will cost: roughly at first, then as its pilot suggests."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from bot.core.changes import By
from bot.core.sites import Site, Unit
from bot.core.sweeps import LedgerRow, SiteStatus
from bot.core.terminal import duration, listed, spending
from bot.core.usage import BYTES_A_TOKEN, TOKENS_A_READ, Usage
from bot.core.wording import counted
from bot.migrate.learn.pilot import PHASE, split
from bot.migrate.plan import SweepPlan
from bot.migrate.search import about_search
from bot.migrate.work import Task
from bot.report.terminal.migration import extent, not_looked_at
from bot.sites.units import CONTEXT_LINES
from bot.workflow.changes.authoring import undone
from bot.workflow.changes.briefs import FEW_SITES
from bot.workflow.run import Run

# Sizes in tokens, from runs in which each agent answered in one reply.
AUTHOR, REVIEWER = 1300, 950
"""A request's instructions and tools."""
REPLY, LINE, EDIT, HUNK, AROUND = 40, 15, 24, 2, 90
SHARED_REVIEW, SHARED_CHANGES = 8000, 15
"""What the changes of rules that go to one reviewer hold at most."""
ASIDE = Usage(1, 1500, 100)
"""A learner, or the summary for the pull requests."""
WAIT = 300
"""The output that takes as long to write as a request takes to start."""


def unstarted(plan: SweepPlan) -> tuple[LedgerRow, ...]:
    return tuple(
        plan.settled.get(site.id) or LedgerRow(site, SiteStatus.PENDING) for site in plan.found.sites
    )


async def preview(run: Run, plan: SweepPlan, *, learn: bool = True) -> str:
    sites = [site for unit in plan.units for site in unit.sites]
    lines = [f"Migration {run.recipe.name}, from {plan.base[:10]}: {extent(sites)} to do."]
    if aside := len(plan.found.sites) - len(sites):
        lines.append(f"Done earlier or waiting for a later run: {counted(aside, 'more site')}.")
    lines += about_search(run)
    if run.journal.record.spent.requests and not run.journal.stored:
        lines.append(
            f"  The scout's work is all that this dry run spent: {spending(run.journal.record.spent)}"
        )
    largest = sorted(plan.units, key=lambda unit: -len(unit.sites))
    lines += listed("Files", [f"{unit.path}: {counted(len(unit.sites), 'site')}" for unit in largest], most=5)
    lines += not_looked_at(plan.found.skipped)
    lines += listed("Checks", run.recipe.checks)
    if run.model and sites:
        lines += _rough(run, plan.units, learn)
    elif sites:
        lines.append(
            "No model is configured: " + ("rules do it, unreviewed." if run.recipe.rules else "it needs one.")
        )
    if run.journal.record.job != "review" and await run.repo.dirty():  # A review's fixes build on them.
        lines.append("Your uncommitted changes are not part of it.")
    return "\n".join(lines)


def estimate(units: Sequence[Unit]) -> Usage:
    """Estimates a sweep in which each unit has an author, who stops once to read more code."""
    usage = ASIDE
    for unit in units:
        usage += _authored(unit.sites, unit.sites) + Usage(1, _brief(unit.sites) + TOKENS_A_READ, REPLY)
    return usage


def _rough(run: Run, units: Sequence[Unit], learn: bool) -> list[str]:
    first, rest = split(units)
    cases = {"with an author for each file": estimate(units)}
    if run.recipe.rules:
        cases["if the rules do every site"] = ASIDE + _reviewed_together([unit.sites for unit in units])
    elif first and learn:
        by_rules = ASIDE + _reviewed_together([unit.sites for unit in rest])
        cases["if rules are learned for every site"] = estimate(first) + by_rules
    pilot = (
        [f"A pilot of {len(first)} files goes first. If most of it fails, the run stops."] if first else []
    )
    return [
        f"Forecast for {run.model}, rough:",
        *(f"  {case}: {spending(_priced(run, usage))}" for case, usage in cases.items()),
        run.budget.describe(),
        *pilot,
    ]


def from_pilot(run: Run, pilot: Sequence[Task], rest: Sequence[Task]) -> str:
    """What the pilot took beyond the rough forecast, in turns and in tokens a request, the rest will too."""
    calls = [call for call in run.journal.calls() if call.phase == PHASE]
    used, expected, ahead = sum((call.usage for call in calls), Usage()), _needed(pilot), _needed(rest)
    turns = max(1, used.requests / expected.requests)
    requests = round(turns * ahead.requests)
    pilots = requests / max(1, used.requests)
    read = turns * ahead.input_tokens + pilots * (used.input_tokens - turns * expected.input_tokens)
    written = ahead.output_tokens + pilots * (used.output_tokens - expected.output_tokens)
    usage = Usage(requests, max(0, round(read)), max(0, round(written)))
    words = f"The pilot took {spending(used)}. Forecast for the rest: {spending(_priced(run, usage))}"
    timed = [call for call in calls if call.started and call.ended and not call.cached]
    if effort := sum(_effort(call.usage) for call in timed):
        pace = sum((call.ended or 0) - (call.started or 0) for call in timed) / effort
        width = max(1, min(run.config.concurrency, ahead.requests))
        words += f" · about {duration(pace * _effort(usage) / width)}, besides the suite"
    if (left := run.budget.tokens_left) is not None and usage.tokens > left:
        words += ". That is more than the budget has left"
    return words


def _effort(usage: Usage) -> int:
    return WAIT * usage.requests + usage.output_tokens


def _needed(tasks: Sequence[Task]) -> Usage:
    usage = _reviewed_together([task.start.sites for task in tasks if task.verified])
    for task in (task for task in tasks if not task.verified):
        usage += _authored(undone(task.start), task.start.sites)
    return usage


def _authored(sites: Sequence[Site], reviewed: Sequence[Site]) -> Usage:
    """An author's request for `sites`, and a reviewer's for the whole change."""
    edits = 2 * _text(sites) + _paths(sites) + EDIT * len(sites)
    return Usage(2, _brief(sites) + REVIEWER + _diff(reviewed, By.AGENT), edits + 2 * REPLY)


def _brief(sites: Sequence[Site]) -> int:
    near = {line for s in sites for line in range(s.line - CONTEXT_LINES, s.end_line + CONTEXT_LINES + 1)}
    return AUTHOR + LINE * len(near) + _text(sites) + 2 * _paths(sites)


def _paths(sites: Sequence[Site]) -> int:
    return sum(len(site.path) for site in sites) // BYTES_A_TOKEN


def _reviewed_together(units: Sequence[Sequence[Site]]) -> Usage:
    sizes = [_diff(sites, By.RULE) for sites in units]
    shares = sum(min(1, max(size / SHARED_REVIEW, 1 / SHARED_CHANGES)) for size in sizes)
    requests = max(round(shares), bool(units))
    return Usage(requests, requests * REVIEWER + sum(sizes), REPLY * len(units))


def _diff(sites: Sequence[Site], by: By) -> int:
    if len(sites) <= FEW_SITES[by]:
        return REPLY + 2 * _text(sites) + AROUND * len(sites)
    distinct = {" ".join(site.text.split()) or site.id: site for site in sites}
    # Most edits share a form, and are shown only as they end up.
    return REPLY + round(1.3 * _text(distinct.values())) + HUNK * len(distinct)


def _text(sites: Iterable[Site]) -> int:
    return sum(len(site.text) or LINE * site.end_line for site in sites) // BYTES_A_TOKEN


def _priced(run: Run, usage: Usage) -> Usage:
    assert run.model
    return replace(usage, cost_usd=run.models.cost(run.model, usage))
