"""Counts what requests use, and stops them when the budget is spent."""

from dataclasses import dataclass

from bot.core.data.usage import Usage
from bot.core.errors import Stopped
from bot.core.settings.config import Config
from bot.journal.journal import Journal
from bot.journal.records import Call

BASE_TOKENS = 5_000_000
"""What every default budget starts with. It pays for a scout or a planner, and for a few long agents."""
FORECAST_MULTIPLE = 20
"""A forecast allows each agent one read. This leaves room for many more, and for repairs."""
WORKFLOW_TOKENS = 20_000_000
"""The least that a script or a graph adds to the default budget, since it has no forecast."""
AGENT_TOKENS = 200_000
"""What a large graph adds for each agent that it may start."""


class Budget:
    """The user's limits in tokens and dollars, and a default that grows with the planned work.

    The default holds if there is no limit, or under `keep_default_budget`. The limits cover what `earlier`
    attempts spent. The default starts again with each resume.
    """

    def __init__(self, config: Config, earlier: Usage) -> None:
        self._max_tokens, self._max_cost = config.budget, config.max_cost
        has_default = config.keep_default_budget or (config.budget is None and config.max_cost is None)
        self._default = BASE_TOKENS if has_default else None
        self._spent = earlier
        self._earlier_tokens = earlier.tokens
        self.forecast_tokens = 0
        """What the planned work is expected to use. Scripts and graphs have no forecast."""
        self.shared_journal: Journal | None = None
        """The command's own journal, if its work is done in other runs. It records what they all spend."""

    @property
    def tokens_left(self) -> int | None:
        ends = (self._max_tokens, self._default and self._earlier_tokens + self._default)
        return min((end - self._spent.tokens for end in ends if end is not None), default=None)

    @property
    def dollars_left(self) -> float | None:
        return None if self._max_cost is None else self._max_cost - (self._spent.cost_usd or 0)

    @property
    def is_past_forecast(self) -> bool:
        return self._spent.tokens - self._earlier_tokens > self.forecast_tokens

    def extend_for(self, forecast: Usage) -> None:
        """Raise the default budget to cover more work. A user's limit stays."""
        self.forecast_tokens += forecast.tokens
        if self._default:
            self._default += FORECAST_MULTIPLE * forecast.tokens

    def extend_for_workflow(self, agents: int) -> None:
        """Raise the default budget for a workflow that declares this many agents. A script declares none."""
        if self._default:
            self._default += max(WORKFLOW_TOKENS, agents * AGENT_TOKENS)

    def add(self, usage: Usage) -> None:
        """Count the usage as spent."""
        self._spent += usage
        if self.shared_journal:
            self.shared_journal.record.usage += usage
            self.shared_journal.save()

    def check(self) -> None:
        """Raise Stopped if no more may be spent."""
        if self._max_tokens is not None and self._spent.tokens >= self._max_tokens:
            raise Stopped(
                f"The budget of {self._max_tokens:,} tokens is spent. Resume with a larger --budget."
            )
        if self._default and self._spent.tokens - self._earlier_tokens >= self._default:
            raise Stopped(
                f"The default budget of {self._default:,} tokens is spent. "
                "A resume gets a new one, or set your own with --budget or --max-cost."
            )
        if self._max_cost is None:
            return
        if self._spent.cost_usd is None:
            raise Stopped(
                "--max-cost cannot be kept: a price in this run is not known. Resume with --budget."
            )
        if self._spent.cost_usd >= self._max_cost:
            raise Stopped(f"The limit of ${self._max_cost:g} is spent. Resume with a larger --max-cost.")

    def describe(self) -> str:
        """Return the line about the budget that a plan shows."""
        limits = (
            self._max_tokens and f"{self._max_tokens:,} tokens",
            self._max_cost and f"${self._max_cost:g}",
            self._default and f"{self._default:,} tokens by default",
        )
        advice = " --budget or --max-cost sets your own." if self._default else ""
        return f"Budget: {' or '.join(limit for limit in limits if limit)}.{advice}"


@dataclass(frozen=True)
class CallMeter:
    """Charges one call's requests to the budget, and records them in the journal."""

    budget: Budget
    journal: Journal
    call: Call

    def check(self) -> None:
        self.budget.check()

    def add(self, usage: Usage) -> None:
        self.budget.add(usage)
        self.call.usage += usage
        self.journal.record.usage += usage
        self.journal.save()
