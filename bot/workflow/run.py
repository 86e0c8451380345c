"""One command's execution: what its workflows and their agents share."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    asynccontextmanager,
    contextmanager,
    nullcontext,
)
from itertools import count
from typing import Any, TypeVar

from bot.agent.loop import AgentRunner
from bot.agent.roles import Role, load_role
from bot.core.errors import Refused, Stopped
from bot.core.ids import digest
from bot.core.library import REPOSITORY_FOLDERS, Library
from bot.core.recipes import Recipe
from bot.core.settings.config import Config
from bot.git.content.diffs import entries_between
from bot.git.errors import GitError
from bot.git.files.locks import FileLock
from bot.git.repo import Repo
from bot.journal.journal import Facts, Journal
from bot.journal.records import EventKind
from bot.models.names import ModelName, choose_model, choose_review_model
from bot.models.pool import Models
from bot.sandbox.commands import CommandRunner
from bot.verify.checks.commands import Checks
from bot.verify.verifier import Verifier
from bot.workflow.budget import Budget
from bot.workflow.questions.waits import STEERED
from bot.workflow.schedule.places import Places
from bot.workspace.checkouts import CheckoutPool
from bot.workspace.worktrees import remove_leftovers

T = TypeVar("T")
NO_MODEL = "No model is configured. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or give --model and --base-url."


class Run:
    def __init__(self, repo: Repo, config: Config, library: Library, journal: Journal, memory: Facts) -> None:
        self.repo, self.config, self.library = repo, config, library
        self.journal, self.memory = journal, memory
        self.model, self.review_model = choose_model(config), choose_review_model(config)
        self.models = Models(config)
        self.budget = Budget(config, journal.record.spent)
        self.checkouts = CheckoutPool(repo)
        self.commands = CommandRunner(repo, config)
        self.agents = AgentRunner(repo, config, self.models, self.commands, library)
        self.places = Places(repo)
        self.slots = asyncio.Semaphore(config.concurrency)
        self.numbers = count(1)
        self.identical: Counter[str] = Counter()
        self.heard = 0
        """The tokens of the calls that scripts have heard back from, which a replay counts alike."""
        self.stopped: Stopped | None = None
        """Why the run cannot go on, even if a script or a job caught that."""
        self.ask: Callable[[str], Awaitable[str]] | None = None
        """Puts a question to the person at the terminal, if there is one."""
        self.asking = asyncio.Lock()
        self.approved = False
        """Nobody need be asked before work starts."""
        self.roles: dict[str, Role] = {}
        self._tasks: dict[str, asyncio.Future[Any]] = {}

    def role(self, name: str) -> Role:
        if name not in self.roles:
            self.roles[name] = load_role(self.library, name)
        return self.roles[name]

    def require(self, model: ModelName | None) -> ModelName:
        """Refuses a model that cannot be used, before anything is spent on it."""
        if model is None:
            raise Refused(NO_MODEL)
        self.models.require(model)
        if self.config.max_cost is not None and not self.models.has_price(model):
            raise Refused(f"The price of {model} is not known, so --max-cost cannot be kept. Use --budget.")
        return model

    def note(self, text: str) -> None:
        self.journal.add_event(EventKind.NOTE, text)

    @contextmanager
    def until_stopped(self) -> Iterator[None]:
        """For a job that reports what is finished. A stop ends the block, and is how the run will end."""
        try:
            yield
        except Stopped as stop:
            self.stopped = self.stopped or stop

    def alone(self, work: str) -> AbstractAsyncContextManager[None]:
        """Keeps this repository's other runs from doing the same `work` meanwhile."""
        path = self.repo.location.state_dir / "locks" / f"work-{digest(work)}"
        note = f"Waiting for another run, which is {work} (see `wf-bot runs list`)"
        return FileLock(path, lambda: self.note(note)) if self.journal.stored else nullcontext()

    async def approve(self, plan: str) -> None:
        """Shows the plan, and asks if there is someone to ask."""
        self.note(plan)
        if self.ask and not self.approved and not await self.confirmed("Go on?"):
            raise Refused("Not approved.")

    async def confirmed(self, question: str) -> bool:
        """False when there is nobody to ask."""
        return self.ask is not None and (await self.ask(f"{question} [y/N]")).lower() in ("y", "yes")

    async def once(self, name: str, work: Callable[[], Awaitable[T]]) -> T:
        """Does the work for the first caller; the others share its result."""
        if name not in self._tasks:
            self._tasks[name] = asyncio.ensure_future(work())
        result: T = await asyncio.shield(self._tasks[name])
        return result

    async def decided(self, name: str, type_: type[T], work: Callable[[], Awaitable[T]]) -> T:
        """Does the work in the run's first attempt; a resume gets the same result."""
        if (value := self.journal.facts.get(name, type_)) is None:
            value = await work()
            self.journal.facts.put(name, value)
        return value

    async def base(self, ref: str = "HEAD") -> str:
        """The commit that changes start from. The first caller names it."""
        return await self.once("base", lambda: self.decided("base", str, lambda: self.repo.resolve(ref)))

    def create_verifier(self, recipe: Recipe | None = None) -> Verifier:
        """Return a verifier for the recipe, or for the commands in the settings. It runs nothing yet."""
        recipe = recipe or recipe_from_settings(self.config)
        checks = Checks(self.repo, self.checkouts, self.commands, recipe, self.note)
        return Verifier(self.repo, self.journal, recipe, checks)

    async def head_tree(self) -> str:
        """For resume keys. Once a person steers the run, their commits do not undo what they decided."""

        async def find() -> str:
            facts, now = self.journal.facts, await self.repo.head_tree()
            if (before := facts.get("head tree", str)) and before != now:
                if await self._same_code(before, now):
                    return before
                if facts.get(STEERED, bool):
                    self.note(
                        "HEAD has moved. Finished agents stand, and others see the files as they are now."
                    )
                    return before
                self.note(
                    "HEAD has moved since the last attempt, so the agents that started from it run again."
                )
            facts.put("head tree", now)
            return now

        return await self.once("head tree", find)

    async def _same_code(self, before: str, now: str) -> bool:
        """The trees differ only in scripts, roles and settings, which a key holds in its own way."""
        try:
            edited = await entries_between(self.repo, before, now)
        except GitError:  # The earlier tree is gone.
            return False
        return all(entry.path.partition("/")[0] in REPOSITORY_FOLDERS for entry in edited)


def recipe_from_settings(config: Config, name: str = "", goal: str = "") -> Recipe:
    """Return the recipe for changes that no migration describes, such as a script's."""
    return Recipe(goal, name, checks=config.checks, setup=config.setup, format=config.format)


@asynccontextmanager
async def open_run(
    repo: Repo, config: Config, library: Library, journal: Journal, memory: Facts
) -> AsyncIterator[Run]:
    async with AsyncExitStack() as stack:
        stack.callback(repo.close)
        run = Run(repo, config, library, journal, memory)
        for part in run.checkouts, run.models, run.agents:
            stack.push_async_callback(part.close)
        if repo.location.common_dir and journal.stored:
            await remove_leftovers(repo)
        yield run
