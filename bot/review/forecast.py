"""Roughly what reading some units will cost."""

from collections.abc import Sequence
from dataclasses import replace

from bot.core.terminal import format_usage
from bot.core.usage import BYTES_PER_TOKEN, TOKENS_PER_READ, Usage
from bot.core.wording import counted
from bot.review.diff.passages import Passage
from bot.workflow.run import Run

Units = Sequence[Sequence[Passage]]
# Rough figures: three finders and a verifier, and each one's instructions, tools and answer in tokens.
AGENTS_A_UNIT, REQUEST, ANSWER = 4, 1500, 300
CAUTION = 1.5
"""Some units take more than their forecast."""


def describe_forecast(run: Run, units: Units) -> str:
    """Describes the work, its likely cost and the budget."""
    files = len({passage.path for unit in units for passage in unit})
    extent = f"{counted(files, 'file')} to read, in {counted(len(units), 'unit')}."
    if not (units and run.session.model):
        return extent
    cost = f"Forecast for {run.session.model}, rough: {format_usage(estimate_review_usage(run, units))}"
    return "\n".join([extent, cost, run.session.budget.describe()])


def count_affordable_units(run: Run, units: Units) -> int:
    """How many units to have open at once, lest a small budget be spread over many and finish none."""
    widths = [float(run.config.concurrency)]
    if units:
        each = estimate_review_usage(run, [max(units, key=_characters)])
        if (tokens := run.session.budget.tokens_left) is not None:
            widths.append(tokens / (CAUTION * each.tokens))
        if (dollars := run.session.budget.dollars_left) is not None and each.cost_usd:
            widths.append(dollars / (CAUTION * each.cost_usd))
    return max(1, int(min(widths)))


def estimate_review_usage(run: Run, units: Units) -> Usage:
    """Estimates one round, in which each agent stops once to read more code and so makes two requests."""
    agents = AGENTS_A_UNIT * len(units)
    prompts = agents * REQUEST + AGENTS_A_UNIT * sum(map(_characters, units)) // BYTES_PER_TOKEN
    usage = Usage(2 * agents, 2 * prompts + agents * TOKENS_PER_READ, agents * ANSWER)
    return replace(
        usage, cost_usd=run.session.models.cost(run.session.model, usage) if run.session.model else None
    )


def _characters(unit: Sequence[Passage]) -> int:
    return sum(len(passage.text) for passage in unit)
