"""Estimates what a migration will cost: roughly at first, and then from what its pilot used."""

from collections.abc import Sequence
from dataclasses import replace

from bot.core.data.changes import By
from bot.core.data.sites import Site, Unit
from bot.core.data.usage import TOKENS_PER_READ, Usage
from bot.core.text.terminal import format_duration, format_usage
from bot.migrate.editing.sizing import count_site_tokens, measure_work, share_among_authors
from bot.migrate.editing.tasks import Task
from bot.migrate.learn.pilot import PHASE, split_pilot
from bot.migrate.plan import Plan
from bot.workflow.changes.authoring import list_unfinished_sites
from bot.workflow.changes.rendering import MAX_SITES_IN_SMALL_CHANGE
from bot.workflow.run import Run

# Sizes in tokens, from runs in which each agent answered in one reply.
AUTHOR, REVIEWER = 1300, 950
"""A request's instructions and tools."""
REPLY, HUNK, AROUND = 40, 2, 90
SHARED_REVIEW, SHARED_CHANGES = 8000, 15
"""What the changes of rules that go to one reviewer hold at most."""
EXTRA_REQUEST = Usage(1, 1500, 100)
"""A learner, or the summary for the pull requests."""
GROUNDWORK = Usage(4, 23_000, 2_000)
"""Its author, who reads before it writes, and its reviewer."""
LATENCY_TOKENS = 300
"""The output that takes as long to write as a request takes to start."""


def estimate(units: Sequence[Unit], files_per_author: int) -> Usage:
    """Estimate a migration in which authors do every unit, and each stops once to read more code."""
    usage = EXTRA_REQUEST
    for group in share_among_authors(units, lambda unit: unit.sites, files_per_author):
        sites = [site for unit in group for site in unit.sites]
        reading = Usage(1, AUTHOR + measure_work(sites).read + TOKENS_PER_READ, REPLY)
        usage += _author_and_review(sites, [unit.sites for unit in group]) + reading
    return usage


def forecast_cases(run: Run, plan: Plan, learn: bool) -> dict[str, Usage]:
    """Estimate the plan's cost with authors, and with rules if it may have any. The keys name the cases."""
    pilot, rest = split_pilot(plan.units)
    cases = {"if a model edits every site": estimate(plan.units, run.config.files_per_author)}
    if plan.recipe.rules or plan.recipe.fixer:
        who = "fixer does" if plan.recipe.fixer else "rules do"
        cases[f"if the {who} every site"] = EXTRA_REQUEST + _shared_reviews(
            [unit.sites for unit in plan.units]
        )
    elif pilot and learn:
        by_rules = EXTRA_REQUEST + _shared_reviews([unit.sites for unit in rest])
        cases["if rewrite rules can be learned from the first edits"] = (
            estimate(pilot, run.config.files_per_author) + by_rules
        )
    first = GROUNDWORK if plan.needs_groundwork else Usage()
    return {case: _add_price(run, first + usage) for case, usage in cases.items()}


def forecast_in_one_of_many(run: Run, plan: Plan, files_per_author: int) -> tuple[Usage, Usage]:
    """Estimate one repository's cost if a model edits every site, and if rules from the others do."""
    if not run.session.model:
        return Usage(), Usage()
    first = GROUNDWORK if plan.needs_groundwork else Usage()
    by_rules = _shared_reviews([unit.sites for unit in plan.units])
    return _add_price(run, first + estimate(plan.units, files_per_author)), _add_price(run, first + by_rules)


def forecast_from_pilot(run: Run, pilot: Sequence[Task], rest: Sequence[Task]) -> str:
    """Forecast the rest, assuming that it exceeds the estimate as much as the pilot did."""
    calls = [call for call in run.journal.calls() if call.phase == PHASE]
    used, expected, ahead = (
        sum((call.usage for call in calls), Usage()),
        _estimate_tasks(pilot, run.config.files_per_author),
        _estimate_tasks(rest, run.config.files_per_author),
    )
    turns = max(1, used.requests / expected.requests)
    requests = round(turns * ahead.requests)
    pilots = requests / max(1, used.requests)
    read = turns * ahead.input_tokens + pilots * (used.input_tokens - turns * expected.input_tokens)
    written = ahead.output_tokens + pilots * (used.output_tokens - expected.output_tokens)
    usage = Usage(requests, max(0, round(read)), max(0, round(written)))
    took, needed = (
        format_usage(each, mention_unknown_price=False) for each in (used, _add_price(run, usage))
    )
    words = f"The pilot took {took}. Forecast for the rest: {needed}"
    timed = [call for call in calls if call.started and call.ended and not call.cached]
    if effort := sum(_time_in_tokens(call.usage) for call in timed):
        pace = sum((call.ended or 0) - (call.started or 0) for call in timed) / effort
        width = max(1, min(run.config.concurrency, ahead.requests))
        words += (
            f" · about {format_duration(pace * _time_in_tokens(usage) / width)}, plus the time of the checks"
        )
    if (left := run.session.budget.tokens_left) is not None and usage.tokens > left:
        words += ". That is more than the budget has left"
    return words


def _time_in_tokens(usage: Usage) -> int:
    return LATENCY_TOKENS * usage.requests + usage.output_tokens


def _estimate_tasks(tasks: Sequence[Task], files_per_author: int) -> Usage:
    usage = _shared_reviews([task.start.sites for task in tasks if task.verified])
    shared = [task for task in tasks if task.can_share_author]
    groups = share_among_authors(shared, lambda task: task.start.sites, files_per_author)
    groups += [[task] for task in tasks if not (task.verified or task.can_share_author)]
    for group in groups:
        sites = [site for task in group for site in list_unfinished_sites(task.start)]
        usage += _author_and_review(sites, [task.start.sites for task in group])
    return usage


def _author_and_review(sites: Sequence[Site], changes: Sequence[Sequence[Site]]) -> Usage:
    """Estimate an author's request for `sites`, and a reviewer's for the changes, each given by its sites."""
    work, diffs = measure_work(sites), sum(_diff_tokens(each, By.AGENT) for each in changes)
    return Usage(2, AUTHOR + work.read + REVIEWER + diffs, work.written + REPLY * (1 + len(changes)))


def _shared_reviews(units: Sequence[Sequence[Site]]) -> Usage:
    sizes = [_diff_tokens(sites, By.RULE) for sites in units]
    shares = sum(min(1, max(size / SHARED_REVIEW, 1 / SHARED_CHANGES)) for size in sizes)
    requests = max(round(shares), bool(units))
    return Usage(requests, requests * REVIEWER + sum(sizes), REPLY * len(units))


def _diff_tokens(sites: Sequence[Site], by: By) -> int:
    if len(sites) <= MAX_SITES_IN_SMALL_CHANGE[by]:
        return REPLY + 2 * count_site_tokens(sites) + AROUND * len(sites)
    distinct = {" ".join(site.text.split()) or site.id: site for site in sites}
    # Most edits share a form, and are shown only as they end up.
    return REPLY + round(1.3 * count_site_tokens(list(distinct.values()))) + HUNK * len(distinct)


def _add_price(run: Run, usage: Usage) -> Usage:
    assert run.session.model
    return replace(usage, cost_usd=run.session.models.cost(run.session.model, usage))
