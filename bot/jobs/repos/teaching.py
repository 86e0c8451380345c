"""Hands the plan, the rules, the examples and the reviewers' objections from one repository to the next."""

import asyncio
import tempfile
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from bot.core.data.recipes import Recipe
from bot.core.data.repos import ListedRepo
from bot.core.data.sites import Unit
from bot.core.errors import RunError
from bot.core.ids import digest
from bot.core.library import Library
from bot.git.files.disk import erase
from bot.git.scratch import new_repository
from bot.jobs.conclusion import Conclusion
from bot.jobs.repos.visits import Visit, Visitor
from bot.journal.checkpoints import Checkpoint
from bot.journal.records import EventKind
from bot.journal.runs import Runs
from bot.migrate.learn.lessons import Lessons, generalize_plan
from bot.migrate.learn.rules import MIN_UNITS
from bot.migrate.learn.teacher import Teacher
from bot.migrate.planning.planner import identify_plan
from bot.migrate.planning.proposal import SavedPlan
from bot.migrate.request import MigrateRequest
from bot.workflow.run import Run, open_run

_LESSONS = Checkpoint("lessons of {}", Lessons)
"""By the request, in the memory of the folder that the command runs in."""
_PLAN = Checkpoint("plan of {}", SavedPlan)
"""By repository, the plan that the user was shown."""


class Teaching:
    """A repository that instructs agents itself teaches nothing, and is shown no other's code."""

    def __init__(self, run: Run, request: MigrateRequest, visitor: Visitor) -> None:
        self._run, self._request, self._visitor = run, request, visitor
        self._key = _LESSONS.of(digest(request.recipe, request.guide, request.needs_planner))
        self._teacher = Teacher(run.memory.get(self._key) or Lessons())
        self._has_seen_plan = self._teacher.lessons.plan is not None
        self._apart: set[ListedRepo] = set()
        self._public: set[ListedRepo] = set()
        self._learning = asyncio.Lock()

    @property
    def waits_for_plan(self) -> bool:
        """Whether the next repository may write the plan that all the others follow."""
        return self._request.needs_planner and not self._has_seen_plan and bool(self._run.session.model)

    async def offer_published_plan(self, listed: ListedRepo, saved: SavedPlan) -> None:
        """Offer the plan that a repository's pull request records."""
        if self._wants(saved):
            with suppress(RunError, OSError):  # The repository's own run reports it.
                async with self._visitor.open(listed) as visit:
                    self._offer_plan(visit, saved)

    def _wants(self, saved: SavedPlan) -> bool:
        return not self._has_seen_plan and saved.key == identify_plan(self._request)

    def _offer_plan(self, visit: Visit, saved: SavedPlan) -> None:
        """Share the first plan that was written for this request, if it can fit other repositories."""
        if self._wants(saved) and not visit.instructs_agents:
            self._has_seen_plan = True
            self._teacher.lessons = replace(
                self._teacher.lessons, plan=generalize_plan(saved), has_private_plan=not visit.is_public
            )

    def keep_plan(self, visit: Visit, saved: SavedPlan) -> None:
        """Keep a repository's plan for its real run, and offer it to the others."""
        self._run.journal.checkpoints.put(_PLAN.of(visit.listed.name), saved)
        self._offer_plan(visit, saved)

    def select_lessons(self, visit: Visit) -> Lessons:
        lessons = self._teacher.lessons
        if visit.is_public:
            self._public.add(visit.listed)
            lessons = lessons.without_private()
        plan = self._run.journal.checkpoints.get(_PLAN.of(visit.listed.name)) or lessons.plan
        lessons = replace(lessons, plan=plan, rules=lessons.rules if self._request.learn else ())
        if visit.instructs_agents:
            self._apart.add(visit.listed)
            return replace(lessons, examples=(), objections=())
        return lessons

    def remember(self) -> None:
        """Keep the lessons for a resume, and for later runs of the same request from this folder."""
        self._run.memory.put(self._key, self._teacher.lessons)

    async def collect(self, listed: ListedRepo, run: Run, conclusion: Conclusion) -> None:
        # A run that paid for nothing has only replayed what an earlier one learned from.
        if conclusion.sweep and run.journal.record.usage.requests and listed not in self._apart:
            if listed not in self._public:
                self._teacher.lessons = replace(self._teacher.lessons, has_private_examples=True)
            await self._teacher.collect(run, conclusion.sweep)
            self.remember()

    async def learn(self, recipe: Recipe, rest: Sequence[Unit]) -> None:
        """Pay a learner if authors have done enough that is new, and enough is left to gain from it."""
        async with self._learning:
            if not (self._request.learn and self._teacher.has_news and len(rest) >= MIN_UNITS):
                return
            with tempfile.TemporaryDirectory(dir=self._run.repo.scratch) as name, closing(Runs(None)) as runs:
                samples, parent = self._teacher.write_samples(Path(name)), self._run
                with runs.start("learn", {}) as journal:
                    async with (
                        new_repository(Path(name)) as repo,
                        open_run(
                            parent.session,
                            repo,
                            parent.config,
                            Library(parent.repo.root),
                            journal,
                            runs.memory,
                        ) as run,
                    ):
                        await self._teacher.learn(run, recipe, samples, rest)
                    erase(repo.location.cache_dir)
                    self._visitor.copy_calls("all", journal)
                    for event in journal.events():
                        if event.kind is EventKind.NOTE:
                            parent.note(event.text)
            self.remember()
