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
"""What a script or a graph adds to the default budget, since it has no forecast."""


class Budget:
    """The user's limits in tokens and dollars, or with neither, a default that grows with the planned work.

    The user's limits include what `earlier` attempts spent. The default starts again with each resume.
    """

    def __init__(self, config: Config, earlier: Usage) -> None:
        self._max_tokens, self._max_cost = config.budget, config.max_cost
        self._is_default = config.budget is None and config.max_cost is None
        self._spent = earlier
        if self._is_default:
            self._max_tokens, self._spent = BASE_TOKENS, Usage()

    @property
    def tokens_left(self) -> int | None:
        return None if self._max_tokens is None else self._max_tokens - self._spent.tokens

    @property
    def dollars_left(self) -> float | None:
        return None if self._max_cost is None else self._max_cost - (self._spent.cost_usd or 0)

    def extend_for(self, forecast: Usage | None) -> None:
        """Raise the default budget to cover more work, which may have no forecast. A user's limit stays."""
        if self._is_default and self._max_tokens:
            self._max_tokens += WORKFLOW_TOKENS if forecast is None else FORECAST_MULTIPLE * forecast.tokens

    def add(self, usage: Usage) -> None:
        """Count the usage as spent."""
        self._spent += usage

    def check(self) -> None:
        """Raise Stopped if no more may be spent."""
        if self._max_tokens is not None and self._spent.tokens >= self._max_tokens:
            if self._is_default:
                raise Stopped(
                    f"The default budget of {self._max_tokens:,} tokens is spent. "
                    "A resume gets a new one, or set your own with --budget or --max-cost."
                )
            raise Stopped(
                f"The budget of {self._max_tokens:,} tokens is spent. Resume with a larger --budget."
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
        if self._is_default:
            return f"Budget: {self._max_tokens:,} tokens by default. --budget or --max-cost sets your own."
        limits = (
            self._max_tokens and f"{self._max_tokens:,} tokens",
            self._max_cost and f"${self._max_cost:g}",
        )
        return f"Budget: {' or '.join(limit for limit in limits if limit)}."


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
