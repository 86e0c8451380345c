"""Estimates what a review or an audit will cost."""

from collections.abc import Sequence
from dataclasses import replace

from bot.core.data.usage import BYTES_PER_TOKEN, TOKENS_PER_READ, Usage
from bot.core.text.terminal import format_usage
from bot.core.text.wording import counted
from bot.review.diff.passages import Passage
from bot.workflow.run import Run

Units = Sequence[Sequence[Passage]]
# Rough figures: three finders and a verifier, and each one's instructions, tools and answer in tokens.
AGENTS_PER_UNIT, REQUEST_TOKENS, ANSWER_TOKENS = 4, 1500, 300
SAFETY_FACTOR = 1.5
"""Some units take more than their forecast."""


def describe_forecast(run: Run, units: Units) -> str:
    """Describe the amount of code to read, its likely cost and the budget."""
    files = len({passage.path for unit in units for passage in unit})
    extent = f"{counted(files, 'file')} to read, in {counted(len(units), 'unit')}."
    if not (units and run.session.model):
        return extent
    cost = f"Forecast for {run.session.model}, rough: {format_usage(estimate_review_usage(run, units))}"
    return "\n".join([extent, cost, run.session.budget.describe()])


def count_affordable_units(run: Run, units: Units) -> int:
    """Return how many units to review at once, so that a small budget still finishes some."""
    widths = [float(run.config.concurrency)]
    if units:
        each = estimate_review_usage(run, [max(units, key=_count_characters)])
        if (tokens := run.session.budget.tokens_left) is not None:
            widths.append(tokens / (SAFETY_FACTOR * each.tokens))
        if (dollars := run.session.budget.dollars_left) is not None and each.cost_usd:
            widths.append(dollars / (SAFETY_FACTOR * each.cost_usd))
    return max(1, int(min(widths)))


def estimate_review_usage(run: Run, units: Units) -> Usage:
    """Estimate one round, in which each agent reads more code once and so makes two requests."""
    agents = AGENTS_PER_UNIT * len(units)
    prompts = (
        agents * REQUEST_TOKENS + AGENTS_PER_UNIT * sum(map(_count_characters, units)) // BYTES_PER_TOKEN
    )
    usage = Usage(2 * agents, 2 * prompts + agents * TOKENS_PER_READ, agents * ANSWER_TOKENS)
    return replace(
        usage, cost_usd=run.session.models.cost(run.session.model, usage) if run.session.model else None
    )


def _count_characters(unit: Sequence[Passage]) -> int:
    return sum(len(passage.text) for passage in unit)
