"""Estimates what a migration will cost: roughly at first, and then from what its pilot used."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from bot.core.data.changes import By
from bot.core.data.sites import Site, Unit
from bot.core.data.usage import BYTES_PER_TOKEN, TOKENS_PER_READ, Usage
from bot.core.text.terminal import format_duration, format_usage
from bot.migrate.learn.pilot import PHASE, split_pilot
from bot.migrate.migration import Task
from bot.migrate.plan import Plan
from bot.sites.units import CONTEXT_LINES
from bot.workflow.changes.authoring import list_unfinished_sites
from bot.workflow.changes.rendering import MAX_SITES_IN_SMALL_CHANGE
from bot.workflow.run import Run

# Sizes in tokens, from runs in which each agent answered in one reply.
AUTHOR, REVIEWER = 1300, 950
"""A request's instructions and tools."""
REPLY, LINE, EDIT, HUNK, AROUND = 40, 15, 24, 2, 90
SHARED_REVIEW, SHARED_CHANGES = 8000, 15
"""What the changes of rules that go to one reviewer hold at most."""
EXTRA_REQUEST = Usage(1, 1500, 100)
"""A learner, or the summary for the pull requests."""
LATENCY_TOKENS = 300
"""The output that takes as long to write as a request takes to start."""


def estimate(units: Sequence[Unit]) -> Usage:
    """Estimates a sweep in which each unit has an author, who stops once to read more code."""
    usage = EXTRA_REQUEST
    for unit in units:
        usage += _author_and_review(unit.sites, unit.sites) + Usage(
            1, _prompt_tokens(unit.sites) + TOKENS_PER_READ, REPLY
        )
    return usage


def forecast_cases(run: Run, plan: Plan, learn: bool) -> dict[str, Usage]:
    """Estimate the plan's cost with authors, and with rules if it may have any. The keys name the cases."""
    pilot, rest = split_pilot(plan.units)
    cases = {"with an author for each file": estimate(plan.units)}
    if plan.recipe.rules:
        cases["if the rules do every site"] = EXTRA_REQUEST + _shared_reviews(
            [unit.sites for unit in plan.units]
        )
    elif pilot and learn:
        by_rules = EXTRA_REQUEST + _shared_reviews([unit.sites for unit in rest])
        cases["if rules are learned for every site"] = estimate(pilot) + by_rules
    return {case: _add_price(run, usage) for case, usage in cases.items()}


def forecast_from_pilot(run: Run, pilot: Sequence[Task], rest: Sequence[Task]) -> str:
    """Forecast the rest, assuming that it exceeds the estimate as much as the pilot did."""
    calls = [call for call in run.journal.calls() if call.phase == PHASE]
    used, expected, ahead = (
        sum((call.usage for call in calls), Usage()),
        _estimate_tasks(pilot),
        _estimate_tasks(rest),
    )
    turns = max(1, used.requests / expected.requests)
    requests = round(turns * ahead.requests)
    pilots = requests / max(1, used.requests)
    read = turns * ahead.input_tokens + pilots * (used.input_tokens - turns * expected.input_tokens)
    written = ahead.output_tokens + pilots * (used.output_tokens - expected.output_tokens)
    usage = Usage(requests, max(0, round(read)), max(0, round(written)))
    words = (
        f"The pilot took {format_usage(used)}. Forecast for the rest: {format_usage(_add_price(run, usage))}"
    )
    timed = [call for call in calls if call.started and call.ended and not call.cached]
    if effort := sum(_time_in_tokens(call.usage) for call in timed):
        pace = sum((call.ended or 0) - (call.started or 0) for call in timed) / effort
        width = max(1, min(run.config.concurrency, ahead.requests))
        words += f" · about {format_duration(pace * _time_in_tokens(usage) / width)}, besides the suite"
    if (left := run.session.budget.tokens_left) is not None and usage.tokens > left:
        words += ". That is more than the budget has left"
    return words


def _time_in_tokens(usage: Usage) -> int:
    return LATENCY_TOKENS * usage.requests + usage.output_tokens


def _estimate_tasks(tasks: Sequence[Task]) -> Usage:
    usage = _shared_reviews([task.start.sites for task in tasks if task.verified])
    for task in (task for task in tasks if not task.verified):
        usage += _author_and_review(list_unfinished_sites(task.start), task.start.sites)
    return usage


def _author_and_review(sites: Sequence[Site], reviewed: Sequence[Site]) -> Usage:
    """Estimate an author's request for `sites`, and a reviewer's for the whole change."""
    edits = 2 * _text_tokens(sites) + _path_tokens(sites) + EDIT * len(sites)
    return Usage(2, _prompt_tokens(sites) + REVIEWER + _diff_tokens(reviewed, By.AGENT), edits + 2 * REPLY)


def _prompt_tokens(sites: Sequence[Site]) -> int:
    near = {line for s in sites for line in range(s.line - CONTEXT_LINES, s.end_line + CONTEXT_LINES + 1)}
    return AUTHOR + LINE * len(near) + _text_tokens(sites) + 2 * _path_tokens(sites)


def _path_tokens(sites: Sequence[Site]) -> int:
    return sum(len(site.path) for site in sites) // BYTES_PER_TOKEN


def _shared_reviews(units: Sequence[Sequence[Site]]) -> Usage:
    sizes = [_diff_tokens(sites, By.RULE) for sites in units]
    shares = sum(min(1, max(size / SHARED_REVIEW, 1 / SHARED_CHANGES)) for size in sizes)
    requests = max(round(shares), bool(units))
    return Usage(requests, requests * REVIEWER + sum(sizes), REPLY * len(units))


def _diff_tokens(sites: Sequence[Site], by: By) -> int:
    if len(sites) <= MAX_SITES_IN_SMALL_CHANGE[by]:
        return REPLY + 2 * _text_tokens(sites) + AROUND * len(sites)
    distinct = {" ".join(site.text.split()) or site.id: site for site in sites}
    # Most edits share a form, and are shown only as they end up.
    return REPLY + round(1.3 * _text_tokens(distinct.values())) + HUNK * len(distinct)


def _text_tokens(sites: Iterable[Site]) -> int:
    return sum(len(site.text) or LINE * site.end_line for site in sites) // BYTES_PER_TOKEN


def _add_price(run: Run, usage: Usage) -> Usage:
    assert run.session.model
    return replace(usage, cost_usd=run.session.models.cost(run.session.model, usage))
