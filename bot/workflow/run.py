"""One run in one repository: what its job, its workflows and their agents share."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    asynccontextmanager,
    contextmanager,
    nullcontext,
)
from dataclasses import replace
from typing import Any, TypeVar

from bot.agent.loop import AgentRunner
from bot.core.data.recipes import Recipe
from bot.core.errors import Refused, Stopped
from bot.core.ids import digest
from bot.core.library import Library
from bot.core.settings.config import Config
from bot.core.text.terminal import format_command
from bot.git.files.locks import FileLock
from bot.git.repo import Repo
from bot.github.access import Access
from bot.journal.checkpoints import Checkpoint, CheckpointStore
from bot.journal.journal import Journal
from bot.journal.records import EventKind
from bot.sandbox.commands import CommandRunner
from bot.verify.checks.commands import Checks
from bot.verify.checks.runner import CheckRunner
from bot.verify.reproductions import ReproductionRunner
from bot.verify.verifier import Verifier
from bot.workflow.schedule.state import SchedulerState
from bot.workflow.session import Session
from bot.workspace.checkouts import CheckoutPool
from bot.workspace.worktrees import remove_leftovers

T = TypeVar("T")
BASE_COMMIT = Checkpoint("base", str)
"""The commit that the run's changes start from."""


class Run:
    """A repository with its settings and journal, and the checkouts, commands and agents that work in it."""

    def __init__(
        self,
        session: Session,
        repo: Repo,
        config: Config,
        library: Library,
        journal: Journal,
        memory: CheckpointStore,
    ) -> None:
        self.session = session
        self.repo, self.config, self.library, self.journal = repo, config, library, journal
        self.memory = memory
        """Values that all of this repository's runs share."""
        self.checkouts = CheckoutPool(repo)
        self.commands = CommandRunner(repo, config)
        self.agents = AgentRunner(repo, config, session.models, self.commands, library)
        self.scheduler = SchedulerState(repo, library, journal)
        self.access: Access | None = None
        """Its repository on GitHub, if the command named it. Otherwise `origin` and the environment say."""
        self.stopped: Stopped | None = None
        """Why the run cannot go on, even if a script or a job caught the exception."""
        self._other_base: str | None = None
        self._tasks: dict[str, asyncio.Future[Any]] = {}

    @property
    def resume_command(self) -> str:
        """The command line that resumes this run."""
        return format_command(self.repo.root, "runs", "resume", self.journal.record.id)

    def note(self, text: str) -> None:
        """Add a progress message to the run's log."""
        self.journal.add_event(EventKind.NOTE, text)

    @contextmanager
    def until_stopped(self) -> Iterator[None]:
        """End the block quietly if the run is stopped, so that the job can report what is finished.

        The stop is kept in `stopped`.
        """
        try:
            yield
        except Stopped as stop:
            self.stopped = self.stopped or stop

    def lock_work(self, work: str) -> AbstractAsyncContextManager[None]:
        """Return a lock that makes this repository's other runs wait before they do the same `work`."""
        path = self.repo.location.state_dir / "locks" / f"work-{digest(work)}"
        note = f"Waiting for another run, which is {work} (see `wf-bot runs list`)"
        return FileLock(path, lambda: self.note(note)) if self.journal.stored else nullcontext()

    async def approve(self, plan: str) -> None:
        """Show the plan and, at a terminal, ask whether to go on. Raise Refused if the answer is no."""
        self.note(plan)
        if self.session.ask and not self.session.approved and not await self.session.confirm("Go on?"):
            raise Refused("Not approved.")

    async def once(self, name: str, work: Callable[[], Awaitable[T]]) -> T:
        """Do the named work for the first caller only, and return its result to every caller."""
        if name not in self._tasks:
            self._tasks[name] = asyncio.ensure_future(work())
        result: T = await asyncio.shield(self._tasks[name])
        return result

    async def load_or_compute(self, checkpoint: Checkpoint[T], work: Callable[[], Awaitable[T]]) -> T:
        """Return the checkpoint's stored value, or else do the work and store its result for a resume."""
        if (value := self.journal.checkpoints.get(checkpoint)) is None:
            value = await work()
            self.journal.checkpoints.put(checkpoint, value)
        return value

    async def base(self, ref: str = "HEAD") -> str:
        """Return the commit that changes start from. The first caller's `ref` decides it."""
        return self._other_base or await self.once(
            "base", lambda: self.load_or_compute(BASE_COMMIT, lambda: self.repo.resolve(ref))
        )

    @contextmanager
    def based_on(self, commit: str) -> Iterator[None]:
        """Make changes start from another commit within the block, such as a pull request's head."""
        before, self._other_base = self._other_base, commit
        try:
            yield
        finally:
            self._other_base = before

    def create_verifier(self, recipe: Recipe | None = None) -> Verifier:
        """Return a verifier for the recipe, or for the commands in the settings. It runs nothing yet."""
        recipe = recipe or recipe_from_settings(self.config)
        checks = Checks(
            self.repo, self.checkouts, self.commands, recipe, self.note, self.memory, self.journal
        )
        return Verifier(self.repo, self.journal, recipe, checks)

    def create_reproduction_runner(self) -> ReproductionRunner:
        """Return a runner for the reproductions of findings, which uses the `setup` in the settings."""
        recipe = recipe_from_settings(self.config)
        runner = CheckRunner(self.repo, self.checkouts, self.commands, recipe, self.journal)
        return ReproductionRunner(self.repo, runner)


def recipe_from_settings(config: Config, name: str = "", goal: str = "") -> Recipe:
    """Return the recipe for changes that no migration describes, such as a script's."""
    return add_default_commands(Recipe(goal, name), config)


def add_default_commands(recipe: Recipe, config: Config) -> Recipe:
    """Return the recipe with the settings' checks, setup and formatter wherever it has none of its own."""
    return replace(
        recipe,
        checks=recipe.checks or config.checks,
        setup=recipe.setup or config.setup,
        format=recipe.format or config.format,
    )


@asynccontextmanager
async def open_run(
    session: Session, repo: Repo, config: Config, library: Library, journal: Journal, memory: CheckpointStore
) -> AsyncIterator[Run]:
    """Open a run, and close its agents, checkouts and repository afterwards. The session stays open."""
    async with AsyncExitStack() as stack:
        stack.callback(repo.close)
        run = Run(session, repo, config, library, journal, memory)
        for part in run.checkouts, run.agents:
            stack.push_async_callback(part.close)
        if repo.location.common_dir and journal.stored:
            await remove_leftovers(repo)
        yield run
