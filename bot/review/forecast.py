"""Estimates what a review or an audit will cost."""

import math
from collections.abc import Sequence
from dataclasses import replace

from bot.agent.setup import read_conventions
from bot.core.data.usage import BYTES_PER_TOKEN, TOKENS_PER_READ, Usage
from bot.core.text.terminal import format_usage
from bot.core.text.wording import counted
from bot.review.tasks import FindTask
from bot.workflow.run import Run

INSTRUCTION_TOKENS = 1250
"""An agent's role, tools and brief, which every request repeats."""
FINDER_REQUESTS, VERIFIER_REQUESTS = 1.4, 1.3
"""An agent makes one request, and another each time that it stops to read more code."""
CLAIMS_PER_FINDER = 0.8
VERIFIERS_PER_FINDER = 0.7
"""Fewer than the claims, since one verifier judges several."""
ANSWER_TOKENS = 200
MAX_HUNK_TOKENS = 800
SAFETY_FACTOR = 1.5
"""Some units take more than their forecast."""


def describe_forecast(run: Run, tasks: Sequence[FindTask], *, prove: bool) -> str:
    """Describe the amount of code to read, its likely cost and the budget."""
    files = len({path for task in tasks for path in task.paths})
    extent = f"{counted(files, 'file')} to read, in {counted(len(tasks), 'part')}."
    if not tasks:
        return extent
    if not run.session.model:
        return f"{extent}\nNo model is configured, so there is no forecast of the cost."
    usage = format_usage(estimate_review_usage(run, tasks, prove=prove))
    return "\n".join(
        [extent, f"Rough forecast for {run.session.model}: {usage}", run.session.budget.describe()]
    )


def count_affordable_units(run: Run, tasks: Sequence[FindTask]) -> int:
    """Return how many units to review at once, so that a small budget still finishes some."""
    widths = [float(run.config.concurrency)]
    if tasks:
        each = estimate_review_usage(run, [max(tasks, key=lambda it: len(it.lenses) * _count_tokens(it))])
        if (tokens := run.session.budget.tokens_left) is not None:
            widths.append(tokens / (SAFETY_FACTOR * each.tokens))
        if (dollars := run.session.budget.dollars_left) is not None and each.cost_usd:
            widths.append(dollars / (SAFETY_FACTOR * each.cost_usd))
    return max(1, int(min(widths)))


def estimate_review_usage(run: Run, tasks: Sequence[FindTask], *, prove: bool = False) -> Usage:
    """Estimate one round of finders and verifiers, from the text that they will be sent."""
    fixed = INSTRUCTION_TOKENS + len(read_conventions(run.library.root)) // BYTES_PER_TOKEN
    requests = tokens = 0.0
    for task in tasks:
        finders, code = len(task.lenses), _count_tokens(task)
        claims = CLAIMS_PER_FINDER * finders
        hunk = fixed + min(code, MAX_HUNK_TOKENS)
        agents = [
            (finders, FINDER_REQUESTS, fixed + code),
            (
                VERIFIERS_PER_FINDER * finders,
                VERIFIER_REQUESTS,
                hunk + TOKENS_PER_READ * (FINDER_REQUESTS - 1),
            ),
            (claims * prove, FINDER_REQUESTS + VERIFIER_REQUESTS, hunk),  # A prover and the proof's verifier.
        ]
        for count, turns, prompt in agents:
            requests += count * turns
            tokens += count * (turns * prompt + turns * (turns - 1) / 2 * TOKENS_PER_READ)
    usage = Usage(math.ceil(requests), int(tokens), int(requests * ANSWER_TOKENS))
    return replace(
        usage, cost_usd=run.session.models.cost(run.session.model, usage) if run.session.model else None
    )


def _count_tokens(task: FindTask) -> int:
    texts = [*(each.text for each in task.passages), *(each.text for each in task.related), *task.facts]
    return sum(map(len, texts)) // BYTES_PER_TOKEN
