"""What all the runs of one command share, whichever repository each works in."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from bot.core.data.usage import Usage
from bot.core.errors import Refused
from bot.core.settings.config import Config
from bot.github.pacing import WriteLimiter
from bot.models.names import ModelName, choose_model, choose_review_model
from bot.models.pool import Models
from bot.workflow.budget import Budget

NO_MODEL = "No model is configured. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or give --model and --base-url."
AskPerson = Callable[[str], Awaitable[str]]


class Session:
    """The models, the budget, the limit on concurrent agents, GitHub's pace and the person at the terminal.

    Several runs may use one session at the same time. Their own settings have no effect on these.
    """

    def __init__(self, config: Config, spent: Usage, ask: AskPerson | None, approved: bool) -> None:
        self.config = config
        self.model, self.review_model = choose_model(config), choose_review_model(config)
        self.models = Models(config)
        self.budget = Budget(config, spent)
        self.slots = asyncio.Semaphore(config.concurrency)
        """Each agent holds one slot while it runs."""
        self.github_pace = WriteLimiter(config.write_seconds)
        self.ask = ask
        """Asks the person at the terminal a question and returns the reply. None without a terminal."""
        self.terminal_lock = asyncio.Lock()
        """Held while a question is open, so that the person is asked one thing at a time."""
        self.approved = approved
        """Whether work may start without asking, as with `--yes`."""

    def require_model(self, model: ModelName | None) -> ModelName:
        """Return the model, or raise Refused if it cannot be used. This spends nothing."""
        if model is None:
            raise Refused(NO_MODEL)
        self.models.require(model)
        if self.config.max_cost is not None and not self.models.has_price(model):
            raise Refused(f"The price of {model} is not known, so --max-cost cannot be kept. Use --budget.")
        return model

    async def confirm(self, question: str) -> bool:
        """Ask the person a yes-or-no question. Return False if there is nobody to ask."""
        if self.ask is None:
            return False
        async with self.terminal_lock:
            return (await self.ask(f"{question} [y/N]")).lower() in ("y", "yes")


@asynccontextmanager
async def open_session(
    config: Config, spent: Usage, *, ask: AskPerson | None = None, approved: bool = False
) -> AsyncIterator[Session]:
    """Open a session and close its connections afterwards. `spent` is what earlier attempts used."""
    session = Session(config, spent, ask, approved)
    try:
        yield session
    finally:
        await session.models.close()
